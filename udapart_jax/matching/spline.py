"""A thin-plate spline with 25 anchors.

Positions are (x, y), with ±1 at a picture's outer edges. The warp is backward: it takes a position
in the photo to one in the render. Anchor i is where the i-th point of a regular 5×5 grid lands,
counted row by row. The spline is linear in its anchors, so every warp is one matrix product.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, ArrayLike, Float, Int

SIDE = 5
ANCHORS = SIDE**2
# Like `warp_grid`. It must move nothing at `identity()`.
Warp = Callable[[Any, int, int], Float[Array, "height width 2"]]


def identity() -> Float[Array, "25 2"]:
    """The anchors of the warp that moves nothing."""
    return jnp.asarray(_controls(), jnp.float32)


def basis(height: int, width: int) -> Float[np.ndarray, "height width 25"]:
    """Each anchor's weight at the centre of each cell of a grid."""
    xs, ys = ((2 * np.arange(size) + 1) / size - 1 for size in (width, height))
    weights = _terms(_lattice(xs, ys)) @ _coefficients()
    return weights.reshape(height, width, ANCHORS).astype(np.float32)


def bending(anchors: Float[ArrayLike, "25 2"]) -> Float[Array, ""]:
    """The bending energy, zero for any affine warp. One inner anchor moved by 0.1 costs 0.026."""
    energy = _coefficients()[:ANCHORS].astype(np.float32)
    moves = jnp.asarray(anchors) - identity()  # The same energy, with less rounding error.
    return jnp.sum(moves * jnp.matmul(energy, moves, precision="highest"))


def warp_grid(
    anchors: Float[ArrayLike, "25 2"], height: int, width: int
) -> Float[Array, "height width 2"]:
    """Where the centre of each of the photo's cells lands in the render."""
    return jnp.matmul(basis(height, width), anchors, precision="highest")


def warp_features(
    features: Float[ArrayLike, "rows columns c"],
    anchors: Float[ArrayLike, "25 2"],
    height: int,
    width: int,
    warp: Warp = warp_grid,
) -> Float[Array, "height width c"]:
    """The render's features or pixels in the photo's frame: bilinear, and zero outside.

    Gradients reach both the features and the anchors.
    """
    features, grid = jnp.asarray(features, jnp.float32), (warp(anchors, height, width) + 1) / 2
    indices = [grid[..., 1] * features.shape[0] - 0.5, grid[..., 0] * features.shape[1] - 0.5]
    return jax.vmap(lambda plane: map_coordinates(plane, indices, 1), 2, 2)(features)


def warp_labels(
    labels: Int[ArrayLike, "rows columns"],
    anchors: Float[ArrayLike, "25 2"],
    height: int,
    width: int,
    outside: int = 0,
    warp: Warp = warp_grid,
) -> Int[Array, "height width"]:
    """The render's labels in the photo's frame, by nearest neighbour."""
    labels = jnp.asarray(labels)
    rows, columns = labels.shape
    grid = (warp(anchors, height, width) + 1) / 2
    x = jnp.floor(grid[..., 0] * columns).astype(jnp.int32)
    y = jnp.floor(grid[..., 1] * rows).astype(jnp.int32)
    return labels.at[y, x].get(mode="fill", fill_value=outside, wrap_negative_indices=False)


def _lattice(xs: np.ndarray, ys: np.ndarray) -> Float[np.ndarray, "n 2"]:
    return np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)


def _controls() -> Float[np.ndarray, "25 2"]:
    return _lattice(np.linspace(-1, 1, SIDE), np.linspace(-1, 1, SIDE))


def _terms(points: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, "n 28"]:
    """The functions that a spline sums: r² log r² about each control point, then 1, x and y."""
    squares = np.square(points[:, None] - _controls()).sum(axis=-1)
    radial = squares * np.log(np.where(squares > 0, squares, 1))
    return np.column_stack([radial, np.ones(len(points)), points])


@cache
def _coefficients() -> Float[np.ndarray, "28 25"]:
    """From anchors to the weights of `_terms`; in float64, as the system is ill-conditioned."""
    top = _terms(_controls())
    system = np.block([[top], [top[:, ANCHORS:].T, np.zeros((3, 3))]])
    return np.linalg.inv(system)[:, :ANCHORS]
