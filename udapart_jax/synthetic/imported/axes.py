"""Which way a model faces."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from udapart_jax.synthetic.imported.names import words
from udapart_jax.synthetic.imported.pieces import Piece, bounds

AXES = {
    f"{sign}{letter}": factor * row
    for letter, row in zip("xyz", np.eye(3), strict=True)
    for sign, factor in (("+", 1), ("-", -1))
}
_ENDS = {"front", "hood", "head", "nose"}, {"back", "trunk", "tail"}
_SIDES = {"left"}, {"right"}


def rotation(up: str, front: str) -> Float[np.ndarray, "3 3"]:
    """From the file's axes to the vehicle's: x forward, y left, z up."""
    return np.stack([AXES[front], np.cross(AXES[up], AXES[front]), AXES[up]])


def choose_axes(
    pieces: Sequence[Piece], labels: Sequence[str], up: str | None, front: str | None, usual: str
) -> tuple[str, str]:
    """Fill in up and front from where named parts lie; failing that, +y and the `usual` front."""
    ahead = front or _direction(pieces, labels, *_ENDS)
    left = _direction(pieces, labels, *_SIDES)
    level = {axis[1] for axis in (ahead, left) if axis}
    up = up or next(axis for axis in ("+y", "+z", "+x") if axis[1] not in level)
    beside = _name(np.cross(AXES[left], AXES[up])) if left and left[1] != up[1] else None
    return up, next(axis for axis in (ahead, beside, usual, "-y") if axis and axis[1] != up[1])


def sides_are_swapped(pieces: Sequence[Piece], labels: Sequence[str], up: str, front: str) -> bool:
    return _direction(pieces, labels, *_SIDES) == _name(-rotation(up, front)[1])


def _direction(
    pieces: Sequence[Piece], labels: Sequence[str], towards: set[str], away: set[str]
) -> str | None:
    """The axis that leads from parts with one kind of word to those with the other, if clear."""
    meanings = [words(label) for label in labels]
    centres = []
    for wanted, unwanted in ((towards, away), (away, towards)):
        chosen = [
            bounds([piece]).mean(axis=0)
            for piece, meaning in zip(pieces, meanings, strict=True)
            if meaning & wanted and not meaning & unwanted
        ]
        if not chosen:
            return None
        centres.append(np.mean(chosen, axis=0))
    step = centres[0] - centres[1]
    _, second, first = np.sort(np.abs(step))
    size = np.ptp(bounds(pieces), axis=0).max()
    return _name(step) if first > 2 * second and first > 0.05 * size else None


def _name(vector: Float[np.ndarray, " 3"]) -> str:
    return max(AXES, key=lambda name: AXES[name] @ vector)
