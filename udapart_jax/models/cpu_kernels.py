"""Convolutions written so that XLA runs them well on a CPU.

Its own never use the bfloat16 units, and their gradients are slow. Its matmuls are fast, given a
float32 result and operands that are not transposed. So here each tap of a kernel is a matmul.
"""

from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from udapart_jax.parallel import laid_out, stored

# With this few channels, shifting the taps takes longer than multiplying them.
NARROW = 64

_dot = partial(jnp.matmul, preferred_element_type=jnp.float32)


def native(x: Array, kernel: Array, stride: int = 1, rate: int = 1) -> Array:
    """XLA's own."""
    padding, layout = [(rate * (len(kernel) // 2),) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, kernel.astype(x.dtype), (stride, stride), padding, None, (rate, rate), layout
    )


def convolved(x: Array, kernel: Array, stride: int, rate: int, dtype: DTypeLike) -> Array:
    size = len(kernel)
    if stride == 1:
        return _convolved(x, kernel, rate, dtype)
    if (stride, rate) != (2, 1) or size > 3:
        return native(x.astype(jnp.float32), kernel, stride, rate)
    reach = slice(1 - size // 2, 2 + size // 2)
    taps = [tap for rows in _halved(x, 1, 0)[reach] for tap in _halved(rows, 2, 0)[reach]]
    return _convolved(jnp.concatenate(taps, axis=-1), _rows(kernel)[None, None], 1, dtype)


def max_pooled(x: Float[Array, "b h w c"]) -> Float[Array, "b h/2 w/2 c"]:
    for axis in (1, 2):
        x, *others = _halved(x, axis, -jnp.inf)
        for other in others:
            x = jnp.where(x >= other, x, other)
    return x


def _halved(x: Array, axis: int, fill: float) -> list[Array]:
    """Every second cell along an axis, from -1, 0 and 1. A strided slice has a slow gradient."""
    half = -(-x.shape[axis] // 2)
    ends = [(1, 2 * half + 1 - side) if n == axis else (0, 0) for n, side in enumerate(x.shape)]
    padded = stored(jnp.pad(x, ends, constant_values=fill))
    pairs = padded.reshape(*x.shape[:axis], half + 1, 2, *x.shape[axis + 1 :])
    starts = (0, 0), (0, 1), (1, 0)
    return [pairs[*[slice(None)] * axis, pair : pair + half, cell] for pair, cell in starts]


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _convolved(
    x: Float[Array, "b h w c"], kernel: Float[Array, "k k c n"], rate: int, dtype: DTypeLike
) -> Float[Array, "b h w n"]:
    if len(kernel) > 1 and rate == 1 and kernel.shape[2] <= NARROW:
        return native(x.astype(jnp.float32), kernel, 1, rate)
    x, kernel, taps = stored(x.astype(dtype)), kernel.astype(dtype), []
    for place, (down, across) in _offsets(len(kernel), rate).items():
        if abs(down) < x.shape[1] and abs(across) < x.shape[2]:
            y, z = (down, across) if _is_wide(rate, x) else (0, 0)
            window = _window(x, y, z)
            tap = _dot(_rows(window), kernel[place]).reshape(*window.shape[:3], -1)
            rows, columns = ((max(n, 0) - d, max(-n, 0) + d) for n, d in ((y, down), (z, across)))
            taps.append(_padded(tap, rows, columns))
    return stored(sum(taps[1:], taps[0]))


def _forward(x: Array, kernel: Array, rate: int, dtype: DTypeLike) -> tuple[Array, tuple]:
    return _convolved(x, kernel, rate, dtype), (x, kernel)


def _backward(rate: int, dtype: DTypeLike, inputs: tuple, g: Array) -> tuple[Array, Array]:
    (x, kernel), g = inputs, stored(g.astype(dtype))
    low_x, offsets = stored(x.astype(dtype)), _offsets(len(kernel), rate).values()
    turned = laid_out(stored(kernel.astype(dtype)).mT)
    if len(kernel) > 1 and x.shape[-1] > 2 * g.shape[-1]:
        # One product, rather than a wide result for every tap.
        taps = jnp.concatenate([_shifted(_bits(g), *offset) for offset in offsets], axis=-1)
        for_x = _dot(_rows(taps.view(dtype)), _rows(turned)).reshape(x.shape)
    else:
        for_x = _convolved(g, turned[::-1, ::-1], rate, dtype)
    for_kernel = jnp.stack([_for_tap(low_x, g, *offset, rate) for offset in offsets])
    return for_x.astype(x.dtype), for_kernel.reshape(kernel.shape).astype(kernel.dtype)


_convolved.defvjp(_forward, _backward)


def _for_tap(x: Array, g: Array, down: int, across: int, rate: int) -> Float[Array, "c n"]:
    """The gradient of one tap. XLA shares a transposition among all the taps that ask for it."""
    if abs(down) >= x.shape[1] or abs(across) >= x.shape[2]:
        return jnp.zeros((x.shape[-1], g.shape[-1]))
    fewer_in = x.shape[-1] < g.shape[-1]
    if _is_wide(rate, x):
        x, g = _window(x, down, across), _window(g, -down, -across)
    elif down or across:  # The side with fewer channels is shifted, so the other is transposed.
        x, g = (_shifted(x, -down, -across), g) if fewer_in else (x, _shifted(g, down, across))
        fewer_in = not fewer_in
    if fewer_in:
        return _dot(_transposed(_rows(x)), _rows(g))
    return _transposed(stored(_dot(_transposed(_rows(g)), _rows(x))))


def _is_wide(rate: int, x: Array) -> bool:
    """Whether so much of each tap falls in the padding that it pays to copy out the rest."""
    return 4 * rate > x.shape[1]


def _offsets(size: int, rate: int) -> dict[tuple[int, int], tuple[int, int]]:
    """How far down and across from an output cell each tap reads."""
    reach = [(tap - size // 2) * rate for tap in range(size)]
    return {(i, j): (reach[i], reach[j]) for i, j in product(range(size), range(size))}


def _window(x: Float[Array, "b h w c"], down: int, across: int) -> Array:
    """The cells that a tap reads."""
    cuts = ((-max(n, 0), min(n, 0)) for n in (down, across))
    return stored(_padded(x, *cuts)) if down or across else x


def _shifted(x: Float[Array, "b h w c"], down: int, across: int) -> Float[Array, "b h w c"]:
    return _padded(_bits(x), (down, -down), (across, -across)).view(x.dtype)


def _bits(x: Array) -> Array:
    """XLA copies integers as they are, but widens bfloat16 first."""
    return x.view(f"uint{8 * x.dtype.itemsize}")


def _padded(x: Float[Array, "b h w c"], rows: tuple[int, int], columns: tuple[int, int]) -> Array:
    """A negative amount cuts."""
    return jax.lax.pad(x, x.dtype.type(0), [(0, 0, 0), (*rows, 0), (*columns, 0), (0, 0, 0)])


def _transposed(x: Float[Array, "m n"]) -> Float[Array, "n m"]:
    """In strips: XLA goes cell by cell, which for long rows misses the cache every time."""
    if x.shape[1] >= 64 and x.shape[1] % 16 == 0:
        x = laid_out(x.reshape(len(x), -1, 16).swapaxes(0, 1))
    return _rows(laid_out(x.mT))


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])
