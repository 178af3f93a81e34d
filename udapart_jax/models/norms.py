"""Batch and group normalisation, as one multiply and add of each cell.

Flax's subtract the mean from the cells first, which costs their gradient two more passes.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from udapart_jax.models.convolution import convolved, gram

GROUP_WIDTH = 8
MOMENTUM = 0.9


class BatchNorm(nn.Module):
    """`axis_name` names the mapped axis over which training shares its statistics."""

    train: bool
    axis_name: str | None = None

    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        return _scaled(x, *self._learnt(x.shape[-1], lambda: _moments(x, (0, 1, 2))))

    def of_product(
        self, x: Float[Array, "b h w c"], kernel: Float[Array, "c n"], dtype: DTypeLike
    ) -> Float[Array, "b h w n"]:
        """`self(x @ kernel)`, with no pass over that product, which pays when it is the wider.

        Its moments follow from the covariance of `x`, and the gain goes into the kernel.
        """

        def moments() -> Float[Array, "2 n"]:
            low = x.astype(dtype)
            mean = low.mean(axis=(0, 1, 2), dtype=jnp.float32)
            covariance = gram(low) / (x.size // len(mean)) - jnp.outer(mean, mean)
            centre = (mean[:, None] * kernel).sum(axis=0)
            return jnp.stack([centre, (kernel * (covariance @ kernel)).sum(axis=0) + centre**2])

        gain, shift = self._learnt(kernel.shape[-1], moments)
        product = convolved(x, (kernel * gain)[None, None], dtype=dtype)
        return product + shift[None, None].astype(product.dtype)

    @nn.compact
    def _learnt(self, channels: int, measure: Callable[[], Array]) -> tuple[Array, Array]:
        means = self.variable("batch_stats", "mean", jnp.zeros, channels)
        variances = self.variable("batch_stats", "var", jnp.ones, channels)
        mean, variance = means.value, variances.value
        if self.train and not self.is_initializing():
            moments = jax.lax.pmean(measure(), self.axis_name) if self.axis_name else measure()
            mean, variance = _mean_and_variance(moments)
            means.value = MOMENTUM * means.value + (1 - MOMENTUM) * mean
            variances.value = MOMENTUM * variances.value + (1 - MOMENTUM) * variance
        return _gain_and_shift(self, mean[None], variance[None] + 1e-5)


class GroupNorm(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        moments = _moments(x, (1, 2)).reshape(2, len(x), -1, GROUP_WIDTH).mean(axis=-1)
        mean, variance = _mean_and_variance(moments.repeat(GROUP_WIDTH, axis=-1))
        return _scaled(x, *_gain_and_shift(self, mean, variance + 1e-6))


def _moments(x: Array, axes: tuple[int, ...]) -> Float[Array, "2 ... c"]:
    x = x.astype(jnp.float32)
    return jnp.stack([x.mean(axis=axes), jnp.square(x).mean(axis=axes)])


def _mean_and_variance(moments: Float[Array, "2 ... c"]) -> tuple[Array, Array]:
    return moments[0], jnp.maximum(moments[1] - moments[0] ** 2, 0)


def _gain_and_shift(
    module: nn.Module, mean: Float[Array, "#b c"], variance: Float[Array, "#b c"]
) -> tuple[Array, Array]:
    scale = module.param("scale", nn.initializers.ones, mean.shape[-1:])[None]
    bias = module.param("bias", nn.initializers.zeros, mean.shape[-1:])[None]
    gain = scale * jax.lax.rsqrt(variance)
    return gain, bias - mean * gain


def _scaled(x: Array, gain: Float[Array, "#b c"], shift: Float[Array, "#b c"]) -> Array:
    return (x * gain[:, None, None] + shift[:, None, None]).astype(x.dtype)
