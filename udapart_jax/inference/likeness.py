"""Whether what was segmented is a vehicle at all.

The network has seen no other kind of object, so it finds parts on a cat too. The backbone's last
layer has seen many, and there a cat's cells are nothing like the mean cell of any part.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from udapart_jax.matching.similarity import unit
from udapart_jax.models.deeplab import resized


def likeness(
    deep: Float[Array, "b h w c"],
    probabilities: Float[Array, "b g g parts"],
    templates: Float[Array, "parts c"],
) -> Float[Array, " b"]:
    """The mean cosine of the vehicle's cells with their parts' templates; 0 if there are none."""
    cells = resized(probabilities, *deep.shape[1:3])
    shares = cells[..., 1:] * (cells[..., :1] < 0.5)
    cosines = unit(deep) @ templates[1:].T
    return (shares * cosines).sum(axis=(1, 2, 3)) / jnp.maximum(shares.sum(axis=(1, 2, 3)), 1e-3)
