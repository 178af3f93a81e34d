"""What every backbone takes and gives: RGB pictures in 0..1, channels last, and `Features`."""

from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Features(NamedTuple):
    deep: Float[Array, "b gh gw c"]
    fine: Float[Array, "b fh fw f"] | None  # At stride 4, where the backbone has such a stage.


def standardise(pictures: Float[Array, "b h w 3"], dtype: DTypeLike) -> Float[Array, "b h w 3"]:
    """The colour scale that all the pretrained weights expect."""
    mean, std = jnp.array([IMAGENET_MEAN, IMAGENET_STD]).reshape(2, 1, 1, 1, 3)
    return ((pictures - mean) / std).astype(dtype)
