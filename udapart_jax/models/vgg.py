"""VGG16 as far as pool4: the features that the paper matches with."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from udapart_jax.models.backbone_io import Features, standardise

BLOCKS = ((64, 64), (128, 128), (256, 256, 256), (512, 512, 512))


class VGG16(nn.Module):
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, pictures: Float[Array, "b h w 3"], train: bool = False) -> Features:
        x = standardise(pictures, self.dtype)
        index = 0  # The published weights are numbered by layer, counting ReLUs and pools.
        for widths in BLOCKS:
            for width in widths:
                conv = nn.Conv(
                    width,
                    (3, 3),
                    padding=1,
                    kernel_init=nn.initializers.he_normal(),
                    dtype=self.dtype,
                    name=f"features_{index}",
                )
                x = nn.relu(conv(x))
                index += 2
            x = nn.max_pool(x, (2, 2), (2, 2))
            index += 1
        return Features(x, None)
