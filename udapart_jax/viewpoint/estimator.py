"""The viewpoint methods that learn from descriptors, by name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ml_collections import ConfigDict

from udapart_jax.viewpoint import baselines, clusters
from udapart_jax.viewpoint.angles import (
    ANY,
    Classifier,
    Examples,
    Known,
    Rows,
    chosen,
    coarsened,
)
from udapart_jax.viewpoint.classifiers import harmonic_regression, linear_svms
from udapart_jax.viewpoint.clusters import Map

# These standardise each domain, adapt, and train SVMs.
ADAPTATIONS = {
    "unadapted": lambda *_: (np.asarray, np.asarray),
    "published": clusters.adapt,
    "gfk": baselines.geodesic_flow,
    "mmdt": baselines.max_margin,
}
# A few photos' mean and variance are their own, not their domain's: lean on the renders'.
PRIOR_PHOTOS = 10


@dataclass(frozen=True)
class Estimator:
    method: str  # regression, or one of ADAPTATIONS
    renders: Examples
    photos: Rows
    known: Known  # of the photos
    views: int
    settings: ConfigDict

    def classifier(self, trained_on: str) -> Classifier:
        """For photos. It is trained on `syn`, on the refined `real` photos, or on both: `joint`."""
        renders, into = self._adapted
        classify = self._on_renders
        if trained_on != "syn":
            rows = into(self.photos)
            examples = Examples(rows, chosen(classify(rows), self.known)[0])
            if trained_on == "joint":
                examples = Examples(*map(np.concatenate, zip(renders, examples, strict=True)))
            classify = self._trained(examples)
        return lambda rows: classify(into(rows))

    @cached_property
    def _on_renders(self) -> Classifier:
        return self._trained(self._adapted[0])

    @cached_property
    def _adapted(self) -> tuple[Examples, Map]:
        """The renders as they are trained on, and the map that takes photos there."""
        if self.method not in ADAPTATIONS:
            return self.renders, np.asarray
        rows, azimuths = self.renders
        rows, standard = standardiser(rows, rows)(rows), standardiser(self.photos, rows)
        labelled = self.known.reach < ANY
        coarse = Examples(standard(self.photos[labelled]), coarsened(self.known.middle[labelled]))
        adapt = ADAPTATIONS[self.method]
        of_renders, of_photos = adapt(Examples(rows, azimuths), coarse, self.views, self.settings)
        return Examples(of_renders(rows), azimuths), lambda new: of_photos(standard(new))

    def _trained(self, examples: Examples) -> Classifier:
        if self.method in ADAPTATIONS:
            return linear_svms(examples, self.views, self.settings.cost)
        return harmonic_regression(examples, self.views, self.settings.penalty)


def standardiser(own: Rows, renders: Rows) -> Map:
    """To a mean of 0 and a variance of 1 in each column of `own`."""
    share = len(own) / (len(own) + PRIOR_PHOTOS)
    mean, variance = (share * f(own, 0) + (1 - share) * f(renders, 0) for f in (np.mean, np.var))
    return lambda rows: (rows - mean) / np.sqrt(variance + 1e-12)
