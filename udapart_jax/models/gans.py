"""The generator and discriminator of CycleGAN (Zhu et al., 2017)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from udapart_jax.models.convolution import Conv
from udapart_jax.models.deeplab import resized


def instance_normed(x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
    return nn.standardize(x, axis=(1, 2))


class Generator(nn.Module):
    """From pictures in 0..1 to pictures. It adds a change that starts as none."""

    width: int = 64
    blocks: int = 9

    @nn.compact
    def __call__(self, pictures: Float[Array, "b h w 3"]) -> Float[Array, "b h w 3"]:
        def layer(x: Array, width: int, stride: int = 1) -> Array:
            return instance_normed(Conv(width, 3, stride)(x))

        x, sizes = nn.relu(layer(2 * pictures - 1, self.width)), []
        for factor in (2, 4):
            sizes.append(x.shape[1:3])
            x = nn.relu(layer(x, factor * self.width, 2))
        for _ in range(self.blocks):
            x += layer(nn.relu(layer(x, 4 * self.width)), 4 * self.width)
        for factor in (2, 1):
            x = nn.relu(layer(resized(x, *sizes.pop()), factor * self.width))
        return pictures + jnp.tanh(nn.Dense(3, kernel_init=nn.initializers.zeros)(x))


class Discriminator(nn.Module):
    """A logit for each patch, from 4×4 convolutions at stride 2."""

    width: int = 64
    layers: int = 3
    normed: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b ph pw 1"]:
        for depth in range(self.layers):
            x = nn.Conv(self.width * 2**depth, (4, 4), 2)(x)
            x = nn.leaky_relu(instance_normed(x) if self.normed and depth else x, 0.2)
        return nn.Conv(1, (4, 4), 1 if self.normed else 2)(x)
