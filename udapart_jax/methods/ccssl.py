"""Consistency-constrained semi-supervised learning (Mu et al., 2020).

A pixel is trusted as far as its prediction survives changes of colour (invariance), and moves with
changes of geometry (equivariance). Each round trains on more of them, under strong augmentation.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from udapart_jax import parallel, pieces
from udapart_jax.data.augment import Augment, undone
from udapart_jax.data.views import Example
from udapart_jax.features import Draw, draw_keys
from udapart_jax.inference.network import Network
from udapart_jax.matching.pseudo_labels import confident
from udapart_jax.methods import source_only
from udapart_jax.methods.domains import network_inputs
from udapart_jax.methods.rounds import Round
from udapart_jax.methods.subjects import Subjects, likeliest
from udapart_jax.parallel import Tree
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import labelled
from udapart_jax.training.terms import Term


def phase(turn: Round) -> Phase:
    config, subjects = turn.material.config, Subjects.of(turn.material, turn.network)
    settings, found = config.ccssl, _consistent(subjects, turn.trained)
    portion = min(settings.portion + turn.number * settings.growth, settings.most)
    found["labels"] = confident(**found, percentile=100 * (1 - portion), per_part=True)
    framing = {name: config.joint.augment[name] for name in ("short_edge", "long_edge")}
    strong = Augment(**{**settings.augment, **framing}), config.seed + 1000 * turn.number
    domains = source_only.domains(turn, settings.augment) | {
        "photos": subjects.domain(harder=strong, **found)
    }
    photos = Term(labelled("photos"), settings.weight * subjects.trust)
    return turn.phase(domains, source_only.terms(turn.material) | {"photos": photos})


def agreed(views: Float[Array, "views b g g parts"]) -> Float[Array, "b g g parts"]:
    """The mean over the views that show each cell; the others hold zeros there."""
    total = views.sum(axis=0)
    return total / total.sum(axis=-1, keepdims=True)


def _consistent(subjects: Subjects, trained: Tree) -> pieces.Arrays:
    config, network, whole = subjects.material.config, subjects.network, parallel.kept(trained)
    changed = replace(network.framing, **config.ccssl.checks)
    views = (network.framing, 0), *((changed, config.seed + n) for n in range(config.ccssl.views))

    def work(piece: pieces.Piece) -> pieces.Arrays:
        each = (network_inputs(network, Draw(subjects.crops.take(piece), *view)) for view in views)
        inputs = zip(*each, strict=True)
        found = parallel.spread(_checked, whole, inputs, network=network, views=views)
        return parallel.unbatched(found, len(piece))

    return pieces.joined(pieces.each(work, len(subjects.crops), "checking consistency"))


def _checked(
    trained: Tree, inputs: tuple[Example, ...], network: Network, views: tuple[Any, ...]
) -> dict[str, Array]:
    seen = []
    for batch, (augment, seed) in zip(inputs, views, strict=True):
        logits: Any = network.model.apply(trained, batch["pixels"] / 255, batch.get("encoded"))
        back = jax.vmap(partial(undone, settings=augment, size=network.size))
        seen.append(back(draw_keys(seed, batch), jax.nn.softmax(logits), batch["aspect"]))
    return likeliest(None, agreed(jnp.stack(seen)))
