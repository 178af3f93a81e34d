"""A mean teacher with class mixing (Tranheden et al., 2021) and masked consistency (Hoyer et al.,
2023): the modern yardstick.

With a frozen backbone, mixing and masking act on its features as well as on the pixels.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt8
from ml_collections import ConfigDict

from udapart_jax.methods import source_only
from udapart_jax.methods.rounds import Round
from udapart_jax.methods.subjects import Subjects
from udapart_jax.parts import IGNORE
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import at_cells, cross_entropy
from udapart_jax.training.terms import Context, Examples, Term, Total, combined

GREY = 128


def phase(turn: Round) -> Phase:
    subjects = Subjects.of(turn.material, turn.network)
    loss = partial(teach, settings=turn.material.config.self_training)
    terms = source_only.terms(turn.material) | {"teacher": Term(loss, subjects.trust, teacher=True)}
    domains = source_only.domains(turn) | {"photos": subjects.domain()}
    return turn.phase(domains, terms, unseen=("photos",))


def teach(context: Context, settings: ConfigDict) -> Total:
    renders, photos = context.batch["renders"], context.batch["photos"]
    beliefs = jax.nn.softmax(context.teacher(photos["pixels"], photos.get("encoded")).logits)
    shown = at_cells(photos["labels"], beliefs.shape[1]) != IGNORE
    labels, quality = taught(beliefs, shown, settings.threshold)
    photos = photos | {"labels": labels, "weights": quality[:, None, None] * jnp.ones(labels.shape)}
    renders = renders | {"labels": at_cells(renders["labels"], len(labels[0]))}
    renders["weights"] = jnp.ones(labels.shape)
    grid = photos.get("encoded", labels).shape[1]
    keys = jax.vmap(partial(jax.random.split, num=4))(photos["keys"])

    pasted = jax.vmap(half_the_parts)(keys[:, 0], at_cells(renders["labels"], grid))
    mixed = overlaid(pasted, renders, photos)
    blocks = partial(jax.random.bernoulli, p=settings.mask, shape=(settings.blocks,) * 2)
    blank = {"pixels": jnp.uint8(GREY), "encoded": 0}
    masked = overlaid(at_cells(jax.vmap(blocks)(keys[:, 1]), grid), blank, photos)

    def learnt(some: Examples, keys: Array) -> Total:
        logits = context.model(some["pixels"], some.get("encoded"), keys).logits
        total = cross_entropy(logits, some["labels"], weights=some["weights"])
        # Doubt lowers the loss; it does not just shift it among the pixels.
        return total._replace(weight=(some["labels"] != IGNORE).sum())

    return combined(
        mixed=(settings.mixed, learnt(mixed, keys[:, 2])),
        masked=(settings.masked, learnt(masked, keys[:, 3])),
        quality=(0, Total(quality.sum(), len(quality))),
    )


def taught(
    beliefs: Float[Array, "b g g parts"], shown: Bool[Array, "b g g"], threshold: float
) -> tuple[UInt8[Array, "b g g"], Float[Array, " b"]]:
    """The labels, and the share of each picture's vehicle that the teacher is sure of."""
    labels = jnp.where(shown, beliefs.argmax(axis=-1), IGNORE).astype(jnp.uint8)
    vehicle = shown & (labels > 0)
    sure = vehicle & (beliefs.max(axis=-1) >= threshold)
    return labels, sure.sum(axis=(1, 2)) / jnp.maximum(vehicle.sum(axis=(1, 2)), 1)


def half_the_parts(key: Array, labels: UInt8[Array, "g g"]) -> Bool[Array, "g g"]:
    """Where a random half of the labels that show lie."""
    shows = jnp.zeros(256, bool).at[labels].set(True).at[IGNORE].set(False)
    draws = jnp.where(shows, jax.random.uniform(key, (256,)), jnp.inf)
    return (draws.argsort().argsort() < (shows.sum() + 1) // 2)[labels]


def overlaid(where: Bool[Array, "b g g"], top: Examples, below: Examples) -> Examples:
    """`below`, with what `top` also has in its place `where`, each on its own grid."""
    result = dict(below)
    for name in sorted({"pixels", "encoded", "labels", "weights"} & top.keys() & below.keys()):
        mask = at_cells(where, below[name].shape[1])
        mask = mask[..., None] if below[name].ndim == 4 else mask
        result[name] = jnp.where(mask, top[name], below[name])
    return result
