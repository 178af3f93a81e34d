"""The paper's Φ, the cosine between a photo's cells and a render's warped ones, without warping.

A bilinear sample is a weighted sum of four cells. Its dot product with a photo's cell is therefore
the same sum of four entries of the correlation volume, and its length follows from the dot products
among those four cells. Once both are known, a warp costs the same whatever the number of channels.

Features are scaled to unit length before they are sampled, and are zero outside the render.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from udapart_jax import parallel

TINY = 1e-12  # Keeps a zero vector's cosine, and its gradient, finite.


class Pool(NamedTuple):
    """What the search needs of the renders, whatever the photo."""

    cells: Float[Array, "k rows columns c"]  # Of unit length.
    products: Float[Array, "k rows-1 columns-1 9"]  # Within each square of four cells.


def unit(features: Float[Array, "*cells c"]) -> Float[Array, "*cells c"]:
    features = features.astype(jnp.float32)
    return features * jax.lax.rsqrt(jnp.sum(features**2, axis=-1, keepdims=True) + TINY)


def cosine(photo: Float[Array, "n c"], warped: Float[Array, "n c"]) -> Float[Array, " n"]:
    return (unit(photo) * unit(warped)).sum(axis=-1)


def prepare(renders: Float[Array, "k rows columns c"]) -> Pool:
    """Bfloat16 features stay so; others become float32."""
    cells = unit(renders)
    # A CPU takes one render at a time, to stay within its caches.
    chunk = len(renders) if parallel.has_accelerator() else None
    products = jax.lax.map(_neighbours, cells, batch_size=chunk)
    return Pool(cells.astype(renders.dtype) if renders.dtype == jnp.bfloat16 else cells, products)


def correlation(photo: Float[Array, "n c"], pool: Pool) -> Float[Array, "n k rows columns"]:
    """The dot product of every cell of the photo with every cell of every render."""
    photo, cells = unit(photo).astype(pool.cells.dtype), pool.cells.reshape(-1, photo.shape[-1])
    volume = jnp.einsum("nc,mc->nm", photo, cells, preferred_element_type=jnp.float32)
    return volume.reshape(len(photo), *pool.cells.shape[:-1])


def cosines(
    volume: Float[Array, "n k rows columns"],
    products: Float[Array, "k rows-1 columns-1 9"],
    render: Int[Array, ""],
    x: Float[Array, " n"],
    y: Float[Array, " n"],
) -> Float[Array, " n"]:
    """The cosine of each of the photo's cells with one render, sampled at that cell's (x, y).

    Flat indices, and x apart from y, let XLA make a single loop of all this.
    """
    count, renders, rows, columns = volume.shape
    left, u, within_x = _locate(x, columns)
    top, v, within_y = _locate(y, rows)

    first = ((jnp.arange(count) * renders + render) * rows + top) * columns + left
    a, b, c, d = (_take(volume, first + step) for step in (0, 1, columns, columns + 1))
    dot = (1 - v) * ((1 - u) * a + u * b) + v * ((1 - u) * c + u * d)

    first = ((render * (rows - 1) + top) * (columns - 1) + left) * 9
    p = [_take(products, first + step) for step in range(9)]
    square = _quadratic(v, _quadratic(u, *p[:3]), _quadratic(u, *p[3:6]), _quadratic(u, *p[6:]))
    return jnp.where(within_x & within_y, dot * jax.lax.rsqrt(jnp.maximum(square, TINY)), 0)


def _neighbours(cells: Float[Array, "rows columns c"]) -> Float[Array, "rows-1 columns-1 9"]:
    a, b, c, d = cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]
    pairs = [a * a, a * b, b * b, a * c, (a * d + b * c) / 2, b * d, c * c, c * d, d * d]
    return jnp.stack([pair.sum(axis=-1) for pair in pairs], axis=-1)


def _locate(position: Float[Array, " n"], size: int) -> tuple[Array, Array, Array]:
    """The cell before each position, the share of the next, and whether either is in the render.

    Blending an edge cell with the zeros outside changes only its length, which a cosine ignores.
    """
    index = ((position + 1) * size - 1) / 2
    before = jnp.clip(jnp.floor(index), 0, size - 2)
    return before.astype(jnp.int32), jnp.clip(index - before, 0, 1), (index > -1) & (index < size)


def _take(values: Array, indices: Array) -> Array:
    return values.ravel().at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _quadratic(t: Array, first: Array, between: Array, second: Array) -> Array:
    """The squared length of (1 - t) p + t q, given p·p, p·q and q·q."""
    return (1 - t) ** 2 * first + 2 * t * (1 - t) * between + t**2 * second
