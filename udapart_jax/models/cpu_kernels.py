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
    if stride == 1 or len(kernel) == 1:
        return _convolved(x[:, ::stride, ::stride], kernel, rate, dtype)
    return native(x.astype(jnp.float32), kernel, stride, rate)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _convolved(
    x: Float[Array, "b h w c"], kernel: Float[Array, "k k c n"], rate: int, dtype: DTypeLike
) -> Float[Array, "b h w n"]:
    if _suits_native(kernel, rate):
        return native(x.astype(jnp.float32), kernel, 1, rate)
    x, kernel, taps = stored(x.astype(dtype)), kernel.astype(dtype), []
    _, height, width, _ = x.shape
    for place, (down, across) in _offsets(len(kernel), rate).items():
        if abs(down) >= height or abs(across) >= width:
            continue
        # Where much of a tap falls in the padding, it pays to copy out the rest.
        y, z = (down, across) if 4 * rate > height else (0, 0)
        top, bottom, left, right = (max(n, 0) for n in (y, -y, z, -z))
        window = stored(x[:, top : height - bottom, left : width - right]) if y or z else x
        tap = _dot(_rows(window), kernel[place]).reshape(*window.shape[:3], -1)
        taps.append(_padded(tap, (top - down, bottom + down), (left - across, right + across)))
    return stored(sum(taps[1:], taps[0]))


def _forward(x: Array, kernel: Array, rate: int, dtype: DTypeLike) -> tuple[Array, tuple]:
    return _convolved(x, kernel, rate, dtype), (x, kernel)


def _backward(rate: int, dtype: DTypeLike, inputs: tuple, g: Array) -> tuple[Array, Array]:
    x, kernel = inputs
    size, _, channels, width = kernel.shape
    low_x, low_g = stored(x.astype(dtype)), stored(g.astype(dtype))
    gathered_g = _gathered(low_g, size, -rate)
    # The side with fewer channels is the one to gather or, with a single tap, to transpose.
    if channels < width if size > 1 else channels > width:
        crossed = stored(_dot(_transposed(_rows(low_g)), _gathered(low_x, size, rate)))
        for_kernel = _transposed(crossed).reshape(kernel.shape)
    else:
        crossed = stored(_dot(_transposed(_rows(low_x)), gathered_g))
        for_kernel = jnp.moveaxis(crossed.reshape(channels, size, size, width), 0, 2)
    if _suits_native(kernel, rate):
        for_x = native(low_g.astype(jnp.float32), kernel[::-1, ::-1].mT, 1, rate)
    else:
        for_x = _dot(gathered_g, _rows(laid_out(stored(kernel.astype(dtype)).mT)))
    return for_x.reshape(x.shape).astype(x.dtype), for_kernel.astype(kernel.dtype)


_convolved.defvjp(_forward, _backward)


def _suits_native(kernel: Array, rate: int) -> bool:
    return len(kernel) > 1 and rate == 1 and kernel.shape[2] <= NARROW


def _offsets(size: int, rate: int) -> dict[tuple[int, int], tuple[int, int]]:
    """How far down and across from an output cell each tap reads."""
    reach = [(tap - size // 2) * rate for tap in range(size)]
    return {(i, j): (reach[i], reach[j]) for i, j in product(range(size), range(size))}


def _gathered(x: Float[Array, "b h w c"], size: int, rate: int) -> Float[Array, "cells k*k*c"]:
    """Each cell's neighbours, side by side. As integers, or XLA would widen them to copy them."""
    if size == 1:
        return _rows(x)
    bits = x.view(f"uint{8 * x.dtype.itemsize}")
    taps = [_padded(bits, (-y, y), (-z, z)) for y, z in _offsets(size, rate).values()]
    return _rows(jnp.concatenate(taps, axis=-1).view(x.dtype))


def _padded(x: Float[Array, "b h w c"], rows: tuple[int, int], columns: tuple[int, int]) -> Array:
    """A negative amount cuts."""
    return jax.lax.pad(x, x.dtype.type(0), [(0, 0, 0), (*rows, 0), (*columns, 0), (0, 0, 0)])


def _transposed(x: Float[Array, "m n"]) -> Float[Array, "n m"]:
    """In strips: XLA goes cell by cell, which for long rows misses the cache every time."""
    if x.shape[1] > 128 and x.shape[1] % 16 == 0:
        x = laid_out(x.reshape(len(x), -1, 16).swapaxes(0, 1))
    return _rows(laid_out(x.mT))


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])
