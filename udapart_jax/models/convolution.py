"""Convolutions and pooling, each in the form that its device runs fastest.

All are padded by half the kernel on every side: "SAME" would shift the features at stride 2.
"""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from udapart_jax import parallel
from udapart_jax.models import cpu_kernels


class Conv(nn.Module):
    width: int
    size: int
    stride: int = 1
    rate: int = 1
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b oh ow width"]:
        shape = self.size, self.size, x.shape[-1], self.width
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        return convolved(x, kernel, self.stride, self.rate, self.dtype)


def convolved(
    x: Float[Array, "b h w c"],
    kernel: Float[Array, "k k c n"],
    stride: int = 1,
    rate: int = 1,
    dtype: DTypeLike = jnp.float32,
) -> Float[Array, "b oh ow n"]:
    """Multiplied in `dtype`. The result is in `dtype` on an accelerator, and float32 on a CPU."""
    if parallel.has_accelerator():
        return cpu_kernels.native(x.astype(dtype), kernel.astype(dtype), stride, rate)
    return cpu_kernels.convolved(x, kernel, stride, rate, dtype)


def convolved_enlarged(
    x: Float[Array, "b h w c"],
    kernel: Float[Array, "k k c n"],
    rows: int,
    columns: int,
    dtype: DTypeLike = jnp.float32,
) -> Float[Array, "b rows columns n"]:
    """The convolution of `x` enlarged bilinearly to that size, without enlarging `x`.

    Both are linear, so the channels can be mixed on the small grid, and the taps' results enlarged,
    shifted and summed by one matrix for each axis. At four times the size, that is a seventh of
    the work.
    """
    size, (batch, height, width, channels) = len(kernel), x.shape
    taps = convolved(x, kernel.transpose(2, 0, 1, 3).reshape(1, 1, channels, -1), dtype=dtype)
    taps = taps.reshape(batch, height, width, size, size, -1).transpose(2, 4, 1, 3, 0, 5)
    wide = _enlarged(taps, columns).reshape(columns, height, size, batch, -1)
    full = _enlarged(jnp.moveaxis(wide, 0, 3), rows)
    return full.reshape(rows, batch, columns, -1).swapaxes(0, 1)


def max_pooled(x: Float[Array, "b h w c"]) -> Float[Array, "b h/2 w/2 c"]:
    """Over 3×3 cells, at stride 2."""
    if parallel.has_accelerator():
        return nn.max_pool(x, (3, 3), (2, 2), padding=((1, 1), (1, 1)))
    return cpu_kernels.max_pooled(x)


def enlarging(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """Bilinear enlargement along one axis."""
    centres = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return np.maximum(1 - np.abs(centres[:, None] - np.arange(old)), 0).astype(np.float32)


def _enlarged(taps: Float[Array, "old k *rest"], new: int) -> Float[Array, "new rest"]:
    old, size = taps.shape[:2]
    padded = np.pad(enlarging(old, new), ((size // 2,) * 2, (0, 0)))
    matrix = np.stack([padded[tap : tap + new] for tap in range(size)], -1).reshape(new, -1)
    rows = parallel.laid_out(taps).reshape(old * size, -1)
    return parallel.stored(matrix.astype(taps.dtype) @ rows)
