"""The viewpoints of some photos, by any method, and the viewpoint paper's tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import softmax

from udapart_jax import pieces
from udapart_jax.data.collection import Collection, Viewpoint, listing
from udapart_jax.data.viewpoints import VIEWS
from udapart_jax.data.views import Views
from udapart_jax.errors import InputError
from udapart_jax.features import Encoder
from udapart_jax.matching import locate
from udapart_jax.matching.pool import vehicle_windows
from udapart_jax.matching.pseudo_labels import VOTE_TEMPERATURE
from udapart_jax.methods.material import Material
from udapart_jax.progress import log
from udapart_jax.viewpoint import angles
from udapart_jax.viewpoint.angles import ANY, Classifier, Examples, Known, Rows, Scores
from udapart_jax.viewpoint.classifiers import voted
from udapart_jax.viewpoint.descriptors import described, flattener
from udapart_jax.viewpoint.estimator import ADAPTATIONS, Estimator
from udapart_jax.viewpoint.output import Estimates

FITTED_PIECES = 16  # A method learns from at most so many pieces of the photos.
LOOSE_MARGINS = 0.02, 0.16  # round the renders: a box that was found is never exact
CONTRADICTED = 0.5  # A label is doubted if its views score less than this share of the best.


@dataclass(frozen=True)
class Photos:
    material: Material

    @cached_property
    def crops(self) -> Views:
        return Views.whole(self.material.photos).within(self.material.located.windows)

    @cached_property
    def known(self) -> Known:
        return Known.of([item.viewpoint for item in self.crops.items])

    @property
    def found(self) -> np.ndarray:
        return self.material.located.found | (self.known.reach < ANY)

    def estimates(self, scores: Scores) -> Estimates:
        return Estimates(self.crops, *angles.chosen(scores, self.known), self.found)


@dataclass(frozen=True)
class Describer:
    encoder: Encoder | None  # None for HOG
    flattened: Callable[[np.ndarray], Rows]
    renders: Examples

    @classmethod
    def of(cls, material: Material, deep: bool) -> "Describer":
        encoder = Encoder.of(material.config, "viewpoint") if deep else None
        pictures, rng = material.turntable, np.random.default_rng(0)
        margins = rng.uniform(*LOOSE_MARGINS, (len(pictures), 4)) if deep else locate.MARGIN
        crops = Views.whole(pictures).within(vehicle_windows(pictures, margins))
        each = pieces.each(
            lambda p: described(crops.take(p), encoder), len(crops), "describing the renders"
        )
        raw, known = pieces.joined(each), Known.of([item.viewpoint for item in pictures.items])
        flattened = flattener(raw)
        return cls(encoder, flattened, Examples(flattened(raw), known.middle))

    def rows(self, photos: Photos, piece: pieces.Piece) -> Rows:
        return self.flattened(described(photos.crops.take(piece), self.encoder))

    def scores(self, classify: Classifier, photos: Photos) -> Scores:
        def work(piece: pieces.Piece) -> Scores:
            return classify(self.rows(photos, piece))

        return pieces.joined(pieces.each(work, len(photos.crops), "estimating"))


@dataclass(frozen=True)
class Learner:
    """Fits any method to the renders and to these photos."""

    photos: Photos
    _describers: dict[bool, Describer] = field(default_factory=dict)

    def fitted(self, method: str, views: int) -> Callable[[Photos, str], Scores]:
        """Scores any photos, given what to train on. See `Estimator.classifier`."""
        if method == "matcher":
            return lambda photos, _: _matched(photos.material, views)
        photos, settings = self.photos, self.photos.material.config.viewpoint
        deep = method not in ADAPTATIONS or settings.features == "deep"
        if deep not in self._describers:
            self._describers[deep] = Describer.of(photos.material, deep)
        describer, count = self._describers[deep], len(photos.crops)
        each = pieces.each(partial(describer.rows, photos), count, "describing the photos")
        rows = np.vstack(list(islice(each, FITTED_PIECES)))
        indices = np.concatenate(pieces.cut(count)[:FITTED_PIECES])
        # With no vehicle anywhere, no estimate is used.
        found = photos.found[indices] | (not photos.found[indices].any())
        known = photos.known.take(indices[found])
        estimator = Estimator(method, describer.renders, rows[found], known, views, settings)
        return lambda new, trained_on: describer.scores(estimator.classifier(trained_on), new)


def point_out_doubts(photos: Photos, scores: Scores, labels_checked: bool) -> None:
    names = np.array([item.name for item in photos.crops.items])
    doubts = {f"no {photos.material.category.name} found, so no azimuth, in": ~photos.found}
    if labels_checked:
        allowed = np.where(photos.known.allowed(scores.shape[1]), scores, 0).max(axis=1)
        doubts["another view than the one given seems to show in"] = (
            allowed < CONTRADICTED * scores.max(axis=1)
        )
    for doubt, some in doubts.items():
        if some.any():
            log.warning("%s %d of the photos: %s", doubt, some.sum(), listing(list(names[some])))


def tables(
    material: Material, sets: Sequence[Collection], methods: Sequence[str], counts: Sequence[int]
) -> Iterator[dict[str, Any]]:
    """Refinement of the first set's coarse views, and estimation on the second with no label.

    The true azimuths give the coarse views. Beyond that, only the rows `gt` learn from them.
    """
    for data in sets:
        if lacking := [i.name for i in data.items if (i.viewpoint or Viewpoint()).azimuth is None]:
            raise InputError(f"{data.place}: no azimuth is given for {listing(lacking)}")

    def told(data: Collection, label: Callable[[Any], Viewpoint | None]) -> Photos:
        items = tuple(replace(item, viewpoint=label(item.viewpoint)) for item in data.items)
        return Photos(
            replace(material, unlabelled=replace(data, items=items), with_viewpoints=True)
        )

    def scored(photos: Photos, scores: Scores, data: Collection) -> dict[str, float]:
        true = {item.name: item.viewpoint for item in data.items}
        azimuths = Known.of([true[item.name] for item in photos.crops.items]).middle
        return angles.accuracy(photos.estimates(scores).azimuths, azimuths, scores.shape[1])

    (train, test), coarse = sets, Learner(told(sets[0], _coarse))
    new, exact = told(test, lambda _: None), replace(coarse, photos=told(train, lambda own: own))
    for method in methods:
        for views in counts:
            log.info("%s, %d views", method, views)
            row, score = {"method": method, "views": views}, coarse.fitted(method, views)
            refined = scored(coarse.photos, score(coarse.photos, "syn"), train)
            yield row | {"task": "refine", "trained_on": "syn"} | refined
            sources = ("syn",) if method == "matcher" else ("syn", "real", "joint")
            results = {trained_on: score(new, trained_on) for trained_on in sources}
            if method in ("unadapted", "regression"):
                results["gt"] = exact.fitted(method, views)(new, "real")
            for trained_on, scores in results.items():
                yield (
                    row | {"task": "estimate", "trained_on": trained_on} | scored(new, scores, test)
                )


def _coarse(true: Viewpoint) -> Viewpoint:
    [middle] = angles.coarsened(np.array([true.azimuth]))
    return Viewpoint(view=next(name for name in VIEWS if VIEWS[name] == middle))


def _matched(material: Material, views: int) -> Scores:
    """The best candidates vote. The sum is as high as the winner's score."""
    matched = material.matched
    says = softmax(matched.scores / VOTE_TEMPERATURE, axis=1) * matched.scores[:, :1].clip(1e-3)
    return voted(material.pool.azimuths.ravel()[matched.best], says, views)
