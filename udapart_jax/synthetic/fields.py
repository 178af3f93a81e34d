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
