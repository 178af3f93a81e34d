"""ResNet at output stride 16: the last stage is dilated instead of strided.

Layers carry the names of the published weights.
"""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from udapart_jax.models.backbone_io import Features, standardise
from udapart_jax.models.convolution import Conv, max_pooled
from udapart_jax.models.norms import BatchNorm
from udapart_jax.parallel import stored

MULTI_GRID = (1, 2, 4)


class Block(nn.Module):
    width: int
    bottleneck: bool
    stride: int
    rates: tuple[int, int]  # Of the first 3×3 convolution, and of the second if there is one.
    norm: Callable[..., nn.Module]
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b oh ow oc"]:
        layers = [(self.width, 3, self.stride, self.rates[0]), (self.width, 3, 1, self.rates[1])]
        if self.bottleneck:
            layers = [(self.width, 1, 1, 1), layers[0], (4 * self.width, 1, 1, 1)]
        y = x
        for number, layer in enumerate(layers, 1):
            y = Conv(*layer, dtype=self.dtype, name=f"conv{number}")(y)
            y = self.norm(name=f"bn{number}")(y)
            if number < len(layers):
                y = nn.relu(y)
        if self.stride > 1 or x.shape[-1] != y.shape[-1]:
            x = Conv(y.shape[-1], 1, self.stride, dtype=self.dtype, name="downsample_0")(x)
            x = self.norm(name="downsample_1")(x)
        return stored(nn.relu(x + y).astype(self.dtype))


class ResNet(nn.Module):
    """`axis_name` names the mapped axis over which training shares its batch statistics.

    With `multi_grid`, the last stage's blocks are dilated by 2, 4 and 8, as in DeepLabv3. Without
    it, that stage computes the strided original's features at twice the density.
    """

    depths: tuple[int, int, int, int]
    bottleneck: bool
    multi_grid: bool = True
    axis_name: str | None = None
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, pictures: Float[Array, "b h w 3"], train: bool = False) -> Features:
        norm = partial(BatchNorm, train, self.axis_name)
        x = Conv(64, 7, 2, dtype=self.dtype, name="conv1")(standardise(pictures, self.dtype))
        x = nn.relu(max_pooled(norm(name="bn1")(x)))
        stages = []
        for stage, (depth, stride) in enumerate(zip(self.depths, (1, 2, 2, 1), strict=True)):
            for index in range(depth):
                x = Block(
                    width=64 * 2**stage,
                    bottleneck=self.bottleneck,
                    stride=stride if index == 0 else 1,
                    rates=self.last_stage_rates(index) if stage == 3 else (1, 1),
                    norm=norm,
                    dtype=self.dtype,
                    name=f"layer{stage + 1}_{index}",
                )(x)
            stages.append(x)
        return Features(deep=stages[-1], fine=stages[0])

    def last_stage_rates(self, index: int) -> tuple[int, int]:
        if self.multi_grid:
            return 2 * MULTI_GRID[index], 2 * MULTI_GRID[index]
        return (1 if index == 0 else 2), 2
