"""Losses. Each returns a sum and a weight, which the step adds up over devices before dividing."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from udapart_jax.models.deeplab import resized
from udapart_jax.parts import IGNORE


class Total(NamedTuple):
    sum: Float[Array, ""]
    weight: Float[Array, ""]


class Term(NamedTuple):
    """`weight` times the mean of `loss` over one domain's share of the batch."""

    domain: str
    loss: Callable[[Array, Array], Total]
    weight: float = 1.0


def cross_entropy(
    logits: Float[Array, "b gh gw k"],
    labels: UInt8[Array, "b h w"],
    class_of: UInt8[np.ndarray, " k"] | None = None,
    emphasis: Float[np.ndarray, " k"] | None = None,
) -> Total:
    """Over the pixels that are not IGNORE, with the logits enlarged to the labels' size.

    With `class_of`, a label stands for all the parts of its class. `emphasis` weights each part's
    pixels, and offsets its logit by as much: it is learnt sooner, but not drawn larger.
    """
    logits = resized(logits, *labels.shape[1:])
    counted = labels != IGNORE
    known, weights = jnp.where(counted, labels, 0), counted.astype(jnp.float32)
    if emphasis is not None:
        logits += np.log(emphasis)[None, None, None]
        weights *= jnp.asarray(emphasis)[known]
    if class_of is None:
        # A one-hot product, because a gather's gradient is a slow scatter.
        true = (logits * jax.nn.one_hot(known, logits.shape[-1])).sum(axis=-1)
    else:
        true = jax.nn.logsumexp(logits, -1, where=jnp.asarray(class_of[:, None] == class_of)[known])
    return Total((weights * (jax.nn.logsumexp(logits, axis=-1) - true)).sum(), weights.sum())
