"""Regions as signed distances, negative inside: they shape solids and outline parts."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from udapart_jax.synthetic.mesh import Values


def within(*distances: Values, rounding: float = 0.0) -> Values:
    """The overlap of regions, its corners rounded over a width of about `rounding`."""

    def pair(a: Values, b: Values) -> Values:
        if not rounding:
            return np.maximum(a, b)
        return np.maximum(a, b) + np.maximum(rounding - np.abs(a - b), 0) ** 2 / (4 * rounding)

    return reduce(pair, distances)


def either(*distances: Values, rounding: float = 0.0) -> Values:
    return -within(*(-distance for distance in distances), rounding=rounding)


def between(value: Values, low: ArrayLike, high: ArrayLike) -> Values:
    return np.maximum(np.asarray(low) - value, value - np.asarray(high))


def disc(u: Values, v: Values, centre: tuple[float, float], radius: float) -> Values:
    return np.sqrt((u - centre[0]) ** 2 + (v - centre[1]) ** 2) - radius


def polygon(u: Values, v: Values, corners: ArrayLike) -> Values:
    ring = np.asarray(corners, float)
    nearest, inside = np.array(np.inf), np.array(False)
    for (u0, v0), (du, dv) in zip(ring, np.roll(ring, -1, axis=0) - ring, strict=True):
        a, b = u - u0, v - v0
        along = np.clip((a * du + b * dv) / (du**2 + dv**2), 0, 1)
        nearest = np.minimum(nearest, (a - along * du) ** 2 + (b - along * dv) ** 2)
        inside = inside ^ (((b < 0) != (b < dv)) & ((a * dv - b * du) * dv < 0))
    return np.where(inside, -1, 1) * np.sqrt(nearest)
