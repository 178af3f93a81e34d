"""Azimuths in degrees, fine views, and what is known of a photo's before it is estimated.

Fine view v of V is centred on 360·v/V.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from udapart_jax.data.collection import Viewpoint
from udapart_jax.data.viewpoints import VIEWS, turn

Angles = Float[np.ndarray, " n"]
Rows = Float[np.ndarray, "n d"]  # a descriptor for each picture
Scores = Float[np.ndarray, "n views"]  # about 1 for a sure yes, and 0 for a sure no
Classifier = Callable[[Rows], Scores]

EXACT, COARSE, ANY = 0.0, 45.0, 180.0
_SLACK = 1e-6


class Examples(NamedTuple):
    rows: Rows
    azimuths: Angles


class Known(NamedTuple):
    """Each azimuth lies within `reach` of `middle`."""

    middle: Angles
    reach: Angles

    @classmethod
    def of(cls, viewpoints: Sequence[Viewpoint | None]) -> "Known":
        def span(known: Viewpoint) -> tuple[float, float]:
            if known.azimuth is not None:
                return known.azimuth, EXACT
            return (VIEWS[known.view], COARSE) if known.view else (0, ANY)

        return cls(*np.array([span(known or Viewpoint()) for known in viewpoints], float).T)

    def take(self, some: np.ndarray) -> "Known":
        return Known(self.middle[some], self.reach[some])

    def allowed(self, views: int) -> Bool[np.ndarray, "n views"]:
        """A fine view on the border of two coarse views belongs to both."""
        apart = turn(self.middle[:, None], centres(views)[None])
        return apart <= np.maximum(self.reach, apart.min(axis=1))[:, None] + _SLACK


def centres(views: int) -> Float[np.ndarray, " views"]:
    return 360 * np.arange(views) / views


def nearest(azimuths: Angles, views: int) -> Int[np.ndarray, " n"]:
    return np.rint(azimuths * views / 360).astype(int) % views


def coarsened(azimuths: Angles) -> Angles:
    """The middle of each one's coarse view. A border counts as the front or the back."""
    return 90.0 * nearest(azimuths, 4)  # NumPy rounds halves to even


def chosen(scores: Scores, known: Known) -> tuple[Angles, Float[np.ndarray, " n"]]:
    """The best view that is allowed, and its score as a confidence. An exact angle stays."""
    allowed = np.where(known.allowed(scores.shape[1]), scores, -np.inf)
    best, exact = centres(scores.shape[1])[allowed.argmax(axis=1)], known.reach == EXACT
    return np.where(exact, known.middle, best), np.where(exact, 1, allowed.max(axis=1).clip(0, 1))


def accuracy(found: Angles, true: Angles, views: int) -> dict[str, float]:
    """Percentages, and the mean error in degrees. On a border, both neighbours are right."""
    errors, own = turn(found, true), nearest(true, views)
    right = errors <= 180 / views + _SLACK
    return {
        "right": 100 * float(right.mean()),
        "right_by_view": 100 * float(np.mean([right[own == v].mean() for v in np.unique(own)])),
        "within_22.5": 100 * float((errors <= 22.5 + _SLACK).mean()),
        "error": float(errors.mean()),
    }
