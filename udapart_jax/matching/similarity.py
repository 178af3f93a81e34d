"""The paper's Φ, the cosine between a photo's cells and a render's warped ones, without warping.

A bilinear sample is a weighted sum of four cells. Its dot product with a photo's cell is therefore
the same sum of four entries of the correlation volume, and its length follows from the dot products
among those four cells. Once both are known, a warp costs the same whatever the number of channels.

Features are scaled to unit length before they are sampled, and are zero outside the render.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

TINY = 1e-12  # Keeps a zero vector's cosine, and its gradient, finite.


def unit(features: Float[ArrayLike, "*cells c"]) -> Float[Array, "*cells c"]:
    features = jnp.asarray(features, jnp.float32)
    return features * jax.lax.rsqrt(jnp.sum(features**2, axis=-1, keepdims=True) + TINY)


def correlation(
    photo: Float[Array, "n c"], render: Float[Array, "rows columns c"]
) -> Float[Array, "rows columns n"]:
    """The dot product of every cell of the render with every cell of the photo."""
    return jnp.einsum("yxc,nc->yxn", render, photo)


def neighbours(render: Float[Array, "rows columns c"]) -> Float[Array, "rows-1 columns-1 9"]:
    """The dot products within each square of four cells, as `cosines` needs them."""
    a, b, c, d = render[:-1, :-1], render[:-1, 1:], render[1:, :-1], render[1:, 1:]
    products = [a * a, a * b, b * b, a * c, (a * d + b * c) / 2, b * d, c * c, c * d, d * d]
    return jnp.stack([product.sum(axis=-1) for product in products], axis=-1)


def cosines(
    volume: Float[Array, "rows columns n"],
    products: Float[Array, "rows-1 columns-1 9"],
    positions: Float[Array, "n 2"],
) -> Float[Array, " n"]:
    """The cosine of each of the photo's cells with the render sampled at that cell's position."""
    rows, columns, count = volume.shape
    left, u, within_x = _locate(positions[:, 0], columns)
    top, v, within_y = _locate(positions[:, 1], rows)

    flat, first = volume.ravel(), (top * columns + left) * count + jnp.arange(count)
    a, b, c, d = (_take(flat, first + step * count) for step in (0, 1, columns, columns + 1))
    dot = (1 - v) * ((1 - u) * a + u * b) + v * ((1 - u) * c + u * d)

    flat, first = products.ravel(), (top * (columns - 1) + left) * 9
    p = [_take(flat, first + index) for index in range(9)]
    square = _quadratic(v, _quadratic(u, *p[:3]), _quadratic(u, *p[3:6]), _quadratic(u, *p[6:]))
    return jnp.where(within_x & within_y, dot * jax.lax.rsqrt(jnp.maximum(square, TINY)), 0)


def _locate(position: Float[Array, " n"], size: int) -> tuple[Array, Array, Array]:
    """The cell before each position, the share of the next, and whether either is in the render.

    Blending an edge cell with the zeros outside changes only its length, which a cosine ignores.
    """
    index = ((position + 1) * size - 1) / 2
    before = jnp.clip(jnp.floor(index), 0, size - 2)
    return before.astype(jnp.int32), jnp.clip(index - before, 0, 1), (index > -1) & (index < size)


def _take(values: Array, indices: Array) -> Array:
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _quadratic(t: Array, first: Array, between: Array, second: Array) -> Array:
    """The squared length of (1 - t) p + t q, given p·p, p·q and q·q."""
    return (1 - t) ** 2 * first + 2 * t * (1 - t) * between + t**2 * second
