"""From warped labels to pseudo-labels: a vote, a confidence, a threshold."""

from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from udapart_jax.matching import spline
from udapart_jax.parts import IGNORE

# A candidate that scores this much less than the best has 1/e of its say.
VOTE_TEMPERATURE = 0.03
# The chance that a part is right although no candidate votes for it.
DOUBT = 0.02
MOST_GAIN = 20


def vote(
    labels: UInt8[Array, "keep rows columns"],
    warps: Float[Array, "keep 25 2"],
    scores: Float[Array, " keep"],
    side: int,
    parts: int,
    warp: spline.Warp = spline.warp_grid,
) -> Float[Array, "side side parts"]:
    """Each part's share of the candidates' warped labels."""
    warped, say = _ballots(labels, warps, scores, side, warp)
    return (say[:, None, None, None] * jax.nn.one_hot(warped, parts)).sum(axis=0)


def elected(
    labels: UInt8[Array, "keep rows columns"],
    warps: Float[Array, "keep 25 2"],
    scores: Float[Array, " keep"],
    side: int,
    warp: spline.Warp = spline.warp_grid,
) -> UInt8[Array, "side side"]:
    """The part that wins `vote`, found among the few candidates instead of the many parts."""
    warped, say = _ballots(labels, warps, scores, side, warp)
    winner, most = warped[0], jnp.zeros((side, side))
    for own in warped:
        support = sum(weight * (other == own) for other, weight in zip(warped, say, strict=True))
        winner, most = jnp.where(support > most, own, winner), jnp.maximum(support, most)
    return winner


def _ballots(
    labels: Array, warps: Array, scores: Array, side: int, warp: spline.Warp
) -> tuple[Array, Array]:
    warped = jax.vmap(partial(spline.warp_labels, height=side, width=side, warp=warp))(
        labels, warps
    )
    return warped, jax.nn.softmax(scores / VOTE_TEMPERATURE)


@jax.jit
def gains(
    beliefs: Float[Array, "n parts"], votes: Float[Array, "n parts"]
) -> Float[Array, " parts"]:
    """Factors on a model's beliefs that give each part the area it has in the warped renders.

    Warps place an edge roughly but get a part's size right, and a model that has seen only renders
    draws some parts too large on photos and others too small.
    """

    def improve(_: int, factors: Array) -> Array:
        areas = reweighted(beliefs, factors).sum(axis=0)
        return (factors * (votes.sum(axis=0) + 1) / (areas + 1)).clip(1 / MOST_GAIN, MOST_GAIN)

    return jax.lax.fori_loop(0, 15, improve, jnp.ones(beliefs.shape[-1]))


def reweighted(beliefs: Float[Array, "... parts"], factors: Float[Array, " parts"]) -> Array:
    weighted = beliefs * jnp.broadcast_to(factors, beliefs.shape)
    return weighted / weighted.sum(axis=-1, keepdims=True)


def snapped(
    beliefs: Float[Array, "h w parts"], picture: Float[Array, "h w 3"], rounds: int
) -> Float[Array, "h w parts"]:
    """Each cell takes the beliefs of the neighbours nearest to it in colour.

    This moves borders onto the photo's edges (Araslanov and Roth, 2020).
    """

    def neighbours(x: Array) -> list[Array]:
        padded, (rows, columns, _) = jnp.pad(x, ((1, 1), (1, 1), (0, 0)), mode="edge"), x.shape
        places = [place for place in product(range(3), repeat=2) if place != (1, 1)]
        return [padded[i : i + rows, j : j + columns] for i, j in places]

    around = jnp.stack(neighbours(picture))
    unlike = jnp.abs(around - picture[None]) / (1e-3 + around.std(axis=0, keepdims=True) / 2)
    say = jax.nn.softmax(-unlike.mean(axis=-1, keepdims=True), axis=0)
    spread = beliefs
    for _ in range(rounds):
        spread = (say * jnp.stack(neighbours(spread))).sum(axis=0)
    # The geometric mean with what was believed before keeps thin parts from being washed away.
    return jax.nn.softmax(jnp.log(spread * beliefs + 1e-30) / 2)


def label_and_confidence(
    votes: Float[Array, "h w parts"], probabilities: Float[Array, "h w parts"], fuse: float
) -> tuple[UInt8[Array, "h w"], Float[Array, "h w"]]:
    """With `fuse` 0, as published: the warped label, and the source model's belief in it.

    Otherwise that model has a say in the label too, as the power `fuse` of its probabilities.
    """
    if fuse:
        # Leave the fine borders to the model: a warp knows nothing smaller than a feature's cell.
        coarse = max(1, votes.shape[0] // 4), max(1, votes.shape[1] // 4), votes.shape[2]
        votes = jax.image.resize(jax.image.resize(votes, coarse, "linear"), votes.shape, "linear")
    support = (1 - fuse) * jnp.log(votes + DOUBT) + fuse * jnp.log(probabilities + 1e-12)
    labels = support.argmax(axis=-1)
    confidence = jnp.take_along_axis(probabilities, labels[..., None], axis=-1)[..., 0]
    return labels.astype(jnp.uint8), confidence


def without_misses(
    labels: UInt8[Array, "g g"], vehicle: Bool[Array, "g g"], most: float
) -> UInt8[Array, "g g"]:
    """A model that misses much of the matched `vehicle` must not learn that as background.

    Where it misses little, the fault is more likely the warp's.
    """
    missed = vehicle & (labels == 0)
    return jnp.where(missed & (missed.sum() > most * vehicle.sum()), jnp.uint8(IGNORE), labels)


def confident(
    labels: UInt8[np.ndarray, "n h w"],
    confidence: Float[np.ndarray, "n h w"],
    percentile: float,
    per_part: bool,
) -> UInt8[np.ndarray, "n h w"]:
    """The labels, with IGNORE where the confidence is below its percentile over the whole set.

    One threshold for all parts keeps almost nothing of the small ones.
    """
    return above(labels, confidence, thresholds(labels, confidence, percentile, per_part))


def thresholds(
    labels: UInt8[np.ndarray, "n h w"],
    confidence: Float[np.ndarray, "n h w"],
    percentile: float,
    per_part: bool = True,
) -> Float[np.ndarray, " 256"]:
    """A part that no pixel has gets 1."""
    least = np.ones(256, confidence.dtype)
    if per_part:
        for part in np.unique(labels):
            least[part] = np.percentile(confidence[labels == part], percentile, method="lower")
    else:
        least[:] = np.percentile(confidence, percentile, method="lower")
    return least


def above(
    labels: UInt8[np.ndarray, "n h w"],
    confidence: Float[np.ndarray, "n h w"],
    least: Float[np.ndarray, " 256"],
) -> UInt8[np.ndarray, "n h w"]:
    return np.where(confidence >= least[labels], labels, np.uint8(IGNORE))
