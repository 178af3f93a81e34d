"""The backbones by name. Each maps RGB pictures in 0..1, channels last, to `Features`."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike

from udapart_jax.errors import InputError
from udapart_jax.models.backbone_io import Features
from udapart_jax.models.dinov2 import PATCH, DINOv2
from udapart_jax.models.resnet import ResNet
from udapart_jax.models.vgg import VGG16

__all__ = ["BACKBONES", "Features", "build", "stride"]

BACKBONES: dict[str, ResNet | VGG16 | DINOv2] = {
    "resnet18": ResNet((2, 2, 2, 2), bottleneck=False),
    "resnet50": ResNet((3, 4, 6, 3), bottleneck=True),
    "resnet101": ResNet((3, 4, 23, 3), bottleneck=True),
    "vgg16": VGG16(),
    "dinov2-small": DINOv2(width=384, depth=12, heads=6, layers=(9, 12)),
    "dinov2-base": DINOv2(width=768, depth=12, heads=12, layers=(9, 12)),
    "tiny": DINOv2(width=32, depth=2, heads=2, layers=(1, 2)),
}


def build(
    name: str,
    *,
    dtype: DTypeLike = jnp.float32,
    axis_name: str | None = None,
    layers: Sequence[int] | None = None,
) -> nn.Module:
    """A backbone that computes in `dtype`; its parameters stay in float32.

    `axis_name` matters only to ResNets and `layers` only to transformers: the rest ignore them.
    """
    if name not in BACKBONES:
        raise InputError(f"unknown backbone {name!r}: choose from {', '.join(BACKBONES)}")
    model = BACKBONES[name]
    if isinstance(model, ResNet):
        return model.clone(dtype=dtype, axis_name=axis_name)
    if isinstance(model, DINOv2) and layers:
        if not all(1 <= layer <= model.depth for layer in layers):
            raise InputError(f"{name} has layers 1 to {model.depth}, not {list(layers)}")
        return model.clone(dtype=dtype, layers=tuple(layers))
    return model.clone(dtype=dtype)


def stride(name: str) -> int:
    """Pixels to a cell of `Features.deep`. Pictures' sides should be multiples of it."""
    return PATCH if isinstance(build(name), DINOv2) else 16
