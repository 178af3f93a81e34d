"""From warped labels to pseudo-labels: a vote, a confidence, a threshold."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from udapart_jax.matching import spline
from udapart_jax.parts import IGNORE

# A candidate that scores this much less than the best has 1/e of its say.
VOTE_TEMPERATURE = 0.03
# The chance that a part is right although no candidate votes for it.
DOUBT = 0.02


def vote(
    labels: UInt8[Array, "keep rows columns"],
    warps: Float[Array, "keep 25 2"],
    scores: Float[Array, " keep"],
    side: int,
    parts: int,
) -> Float[Array, "side side parts"]:
    """Each part's share of the candidates' warped labels."""
    warped = jax.vmap(partial(spline.warp_labels, height=side, width=side))(labels, warps)
    say = jax.nn.softmax(scores / VOTE_TEMPERATURE)
    return (say[:, None, None, None] * jax.nn.one_hot(warped, parts)).sum(axis=0)


def label_and_confidence(
    votes: Float[Array, "h w parts"], probabilities: Float[Array, "h w parts"], fuse: float
) -> tuple[UInt8[Array, "h w"], Float[Array, "h w"]]:
    """With `fuse` 0, as published: the warped label, and the source model's belief in it.

    Otherwise that model has a say in the label too, as the power `fuse` of its probabilities.
    """
    support = (1 - fuse) * jnp.log(votes + DOUBT) + fuse * jnp.log(probabilities + 1e-12)
    labels = support.argmax(axis=-1)
    confidence = jnp.take_along_axis(probabilities, labels[..., None], axis=-1)[..., 0]
    return labels.astype(jnp.uint8), confidence


def confident(
    labels: UInt8[np.ndarray, "n h w"],
    confidence: Float[np.ndarray, "n h w"],
    percentile: float,
    per_part: bool,
) -> UInt8[np.ndarray, "n h w"]:
    """The labels, with IGNORE where the confidence is below its percentile over the whole set.

    One threshold for all parts keeps almost nothing of the small ones.
    """
    thresholds = np.zeros(256, confidence.dtype)
    if per_part:
        for part in np.unique(labels):
            thresholds[part] = np.percentile(confidence[labels == part], percentile, method="lower")
    else:
        thresholds[:] = np.percentile(confidence, percentile, method="lower")
    return np.where(confidence >= thresholds[labels], labels, np.uint8(IGNORE))
