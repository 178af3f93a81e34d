"""Confidence regularised self-training (Zou et al., 2019).

Each round labels a larger portion of every part's pixels, and a regulariser keeps the model from
becoming too sure of them.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from udapart_jax.matching.pseudo_labels import thresholds
from udapart_jax.methods import source_only
from udapart_jax.methods.rounds import Round
from udapart_jax.methods.subjects import Subjects, likeliest
from udapart_jax.parts import IGNORE
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import at_cells, labelled
from udapart_jax.training.terms import Context, Term, Total


def phase(turn: Round) -> Phase:
    settings, subjects = turn.material.config.crst, Subjects.of(turn.material, turn.network)
    portion = min(settings.portion + turn.number * settings.growth, settings.most)
    least = thresholds(**subjects.judged(likeliest, turn.trained), percentile=100 * (1 - portion))
    found = subjects.judged(balanced, turn.trained, least[: len(turn.network.parts)])
    terms = source_only.terms(turn.material) | {
        "photos": Term(labelled("photos"), subjects.trust),
        "regulariser": Term(_regularise, subjects.trust * settings.regulariser),
    }
    return turn.phase(source_only.domains(turn) | {"photos": subjects.domain(**found)}, terms)


def balanced(
    least: Float[Array, " parts"], beliefs: Float[Array, "b g g parts"]
) -> dict[str, Array]:
    """The part that most exceeds its own threshold, if any does."""
    ratios = beliefs / least[None, None, None]
    best = ratios.argmax(axis=-1)
    return {
        "labels": jnp.where(ratios.max(axis=-1) >= 1, best, IGNORE).astype(jnp.uint8),
        "confidence": jnp.take_along_axis(beliefs, best[..., None], axis=-1)[..., 0],
    }


def uniformity(logits: Float[Array, "b g g parts"], labels: UInt8[Array, "b s s"]) -> Total:
    """MRKLD: the cross-entropy from a uniform distribution, over the labelled cells."""
    counted = at_cells(labels, logits.shape[1]) != IGNORE
    return Total(-(counted * jax.nn.log_softmax(logits).mean(axis=-1)).sum(), counted.sum())


def _regularise(context: Context) -> Total:
    return uniformity(context.outputs["photos"].logits, context.batch["photos"]["labels"])
