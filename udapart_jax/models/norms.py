"""Batch and group normalisation, as one multiply and add of each cell.

Flax's subtract the mean from the cells first, which costs their gradient two more passes.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

GROUP_WIDTH = 8
MOMENTUM = 0.9


class BatchNorm(nn.Module):
    """`axis_name` names the mapped axis over which training shares its statistics."""

    train: bool
    axis_name: str | None = None

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        means = self.variable("batch_stats", "mean", jnp.zeros, x.shape[-1])
        variances = self.variable("batch_stats", "var", jnp.ones, x.shape[-1])
        mean, variance = means.value, variances.value
        if self.train and not self.is_initializing():
            moments = _moments(x, (0, 1, 2))
            if self.axis_name:
                moments = jax.lax.pmean(moments, self.axis_name)
            mean, variance = _mean_and_variance(moments)
            means.value = MOMENTUM * means.value + (1 - MOMENTUM) * mean
            variances.value = MOMENTUM * variances.value + (1 - MOMENTUM) * variance
        return _normalised(self, x, mean[None], variance[None] + 1e-5)


class GroupNorm(nn.Module):
    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        moments = _moments(x, (1, 2)).reshape(2, len(x), -1, GROUP_WIDTH).mean(axis=-1)
        mean, variance = _mean_and_variance(moments.repeat(GROUP_WIDTH, axis=-1))
        return _normalised(self, x, mean, variance + 1e-6)


def _moments(x: Array, axes: tuple[int, ...]) -> Float[Array, "2 ... c"]:
    x = x.astype(jnp.float32)
    return jnp.stack([x.mean(axis=axes), jnp.square(x).mean(axis=axes)])


def _mean_and_variance(moments: Float[Array, "2 ... c"]) -> tuple[Array, Array]:
    return moments[0], jnp.maximum(moments[1] - moments[0] ** 2, 0)


def _normalised(
    module: nn.Module, x: Array, mean: Float[Array, "#b c"], variance: Float[Array, "#b c"]
) -> Array:
    scale = module.param("scale", nn.initializers.ones, x.shape[-1:])[None]
    bias = module.param("bias", nn.initializers.zeros, x.shape[-1:])[None]
    gain = scale * jax.lax.rsqrt(variance)
    return (x * gain[:, None, None] + (bias - mean * gain)[:, None, None]).astype(x.dtype)
