"""Category anchor-guided adaptation (Zhang et al., 2019).

After an adversarial warm-up, each round takes each part's mean feature in the renders as its
anchor. A frozen copy of the model labels the photos' active pixels, and features are drawn to the
anchors.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, UInt8
from ml_collections import ConfigDict

from udapart_jax import hosts, parallel, pieces
from udapart_jax.data.loader import Columns, in_order
from udapart_jax.data.views import Example
from udapart_jax.inference.network import Network
from udapart_jax.methods import adversarial, source_only
from udapart_jax.methods.domains import network_inputs
from udapart_jax.methods.rounds import Round
from udapart_jax.methods.subjects import Subjects
from udapart_jax.models.deeplab import DeepLab, Outputs
from udapart_jax.parallel import Tree
from udapart_jax.parts import IGNORE
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import at_cells, cross_entropy
from udapart_jax.training.terms import Context, Term, Total, combined

LEAST_CELLS = 10  # for a part's mean in one picture
ANCHOR_RENDERS = 2048  # at most

Anchors = Float[np.ndarray, "parts c"]  # NaN for a part that has none


def phase(turn: Round) -> Phase:
    config, subjects = turn.material.config, Subjects.of(turn.material, turn.network)
    domains = source_only.domains(turn) | {"photos": subjects.domain()}
    terms = source_only.terms(turn.material)
    if turn.number == 0:
        return turn.phase(domains, terms | {"adversarial": adversarial.term(config.adversarial)})
    loss = partial(_guided, anchors=_anchors(turn), settings=config.cag, trust=subjects.trust)
    return turn.phase(domains, terms | {"anchors": Term(loss, teacher=True)}, teacher_decay=1)


def part_means(
    outputs: Outputs, labels: UInt8[Array, "b s s"]
) -> tuple[Float[Array, "b parts c"], Float[Array, "b parts"]]:
    """Each picture's mean feature where label and prediction agree, and that many cells."""
    labels = at_cells(labels, outputs.logits.shape[1])
    agreed = jnp.where(labels == outputs.logits.argmax(axis=-1), labels, IGNORE)
    members = jax.nn.one_hot(agreed, outputs.logits.shape[-1])
    cells, sums = members.sum(axis=(1, 2)), jnp.einsum("bhwk,bhwc->bkc", members, outputs.features)
    return sums / jnp.maximum(cells, 1)[..., None], cells


def active(features: Float[Array, "b g g c"], anchors: Anchors, margin: float) -> Array:
    """The nearest anchor's part, where the next is at least `margin` further; else IGNORE."""
    squares = (features**2).sum(-1, keepdims=True) - 2 * features @ anchors.T + (anchors**2).sum(-1)
    distances = jnp.sqrt(jnp.nan_to_num(squares, nan=jnp.inf).clip(0))
    nearest = distances.argmin(axis=-1)
    others = jnp.where(jax.nn.one_hot(nearest, len(anchors), dtype=bool), jnp.inf, distances)
    clear = others.min(axis=-1) - distances.min(axis=-1) >= margin
    return jnp.where(clear, nearest, IGNORE).astype(jnp.uint8)


def distance(outputs: Outputs, labels: UInt8[Array, "b s s"], anchors: Anchors) -> Total:
    """Smooth L1 from each picture's part means to their anchors."""
    means, cells = part_means(outputs, labels)
    # As in the authors' code, a mean's gradient is scaled by twice its share of the picture.
    fixed, shares = jax.lax.stop_gradient(means), cells / outputs.logits[0, ..., 0].size
    means = fixed + 2 * shares[..., None] * (means - fixed)
    counted = (cells >= LEAST_CELLS) & ~jnp.isnan(anchors[None, :, 0])
    errors = optax.huber_loss(means - jnp.nan_to_num(anchors)[None]).mean(axis=-1)
    return Total((counted * errors).sum(), counted.sum())


def _guided(context: Context, anchors: Anchors, settings: ConfigDict, trust: float) -> Total:
    photos, outputs = context.batch["photos"], context.outputs
    before = context.teacher(photos["pixels"], photos.get("encoded"))
    shown: Bool[Array, "b g g"] = at_cells(photos["labels"], before.logits.shape[1]) != IGNORE
    near = jnp.where(shown, active(before.features, anchors, settings.margin), IGNORE)
    sure = shown & (jax.nn.softmax(before.logits).max(axis=-1) > settings.threshold)
    likely = jnp.where(sure, before.logits.argmax(axis=-1), IGNORE)
    drawn = context.batch["renders"]["labels"]
    return combined(
        near=(trust / 2, cross_entropy(outputs["photos"].logits, near)),
        likely=(trust / 2, cross_entropy(outputs["photos"].logits, likely)),
        renders=(settings.distance, distance(outputs["renders"], drawn, anchors)),
        photos=(trust * settings.distance, distance(outputs["photos"], near, anchors)),
        active=(0, Total((near != IGNORE).sum(), shown.sum())),
    )


def _anchors(turn: Round) -> Anchors:
    network, trained = turn.network, parallel.kept(turn.trained)
    draw = source_only.draws(turn.material, network, turn.material.config.source.augment)[0]
    some = pieces.cut(len(draw.views))[: ANCHOR_RENDERS // pieces.LARGEST]

    def work(piece: pieces.Piece) -> Any:
        own = draw.take(piece)
        labels = Columns({"labels": own.labels(network.size, network.grid, network.parts)})
        inputs = network_inputs(network, own), in_order(labels, parallel.batch_size(len(piece)))
        found = parallel.spread(_means, trained, zip(*inputs, strict=True), network=network)
        return list(parallel.unbatched(found, len(piece)))

    means, cells = map(np.concatenate, zip(*hosts.shared_out(work, some), strict=True))
    counted = (cells >= LEAST_CELLS)[..., None]
    pictures = counted.sum(axis=0)
    return np.where(pictures > 0, (counted * means).sum(axis=0) / np.maximum(pictures, 1), np.nan)


def _means(trained: Tree, batch: tuple[Example, Example], network: Network) -> Any:
    inputs, known = batch
    pictures, encoded = inputs["pixels"] / 255, inputs.get("encoded")
    outputs: Any = network.model.apply(trained, pictures, encoded, method=DeepLab.outputs)
    return part_means(outputs, known["labels"])
