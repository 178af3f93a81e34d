"""Training on renders alone. Every other method starts from its result."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from ml_collections import ConfigDict

from udapart_jax.data.augment import Augment
from udapart_jax.data.views import Views
from udapart_jax.features import Draw
from udapart_jax.inference.network import Network
from udapart_jax.methods.domains import fixed_domain, fresh_domain
from udapart_jax.methods.material import Material
from udapart_jax.methods.rounds import Round
from udapart_jax.training.feed import Domain
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import labelled
from udapart_jax.training.optimisers import make_optimiser
from udapart_jax.training.step import Objective
from udapart_jax.training.terms import Term

# Parts that cover less of the renders than this are otherwise learnt late, or never.
RARE = 0.01
MOST_EMPHASIS = 20


def phase(material: Material, network: Network) -> Phase:
    settings, span = material.config.source, range(steps(material))
    domain = _domain(network, draws(material, network, settings.augment), settings.batch)
    objective = Objective(terms(material), make_optimiser(settings, len(span)), span)
    return Phase("source", span, {"renders": domain}, objective)


def continued(turn: Round) -> Phase:
    """As many more steps and pictures as the other methods get."""
    joint = turn.material.config.joint
    domain = replace(domains(turn)["renders"], batch=joint.batch + joint.photo_batch)
    return turn.phase({"renders": domain}, terms(turn.material))


def terms(material: Material) -> dict[str, Term]:
    views, count = material.renders.at(128), len(material.parts)
    some = views.take(np.arange(0, len(views), len(views) // 256 + 1)).all_labels()
    shares = np.bincount(some.ravel(), minlength=count)[:count] / some.size
    rarity = np.maximum(RARE / (shares + 1e-6), 1)
    emphasis = np.minimum(rarity**material.config.source.rare_parts, MOST_EMPHASIS)
    return {"renders": Term(labelled("renders", emphasis=emphasis.astype("f4")))}


def steps(material: Material) -> int:
    settings = material.config.source
    return settings.steps or int(np.ceil(settings.epochs * len(material.renders) / settings.batch))


def domains(
    turn: Round, augment: ConfigDict | None = None, repaint: Callable[[Views], Views] | None = None
) -> dict[str, Domain]:
    """The renders' share of an adapting step."""
    joint = turn.material.config.joint
    some = draws(turn.material, turn.network, augment or joint.render_augment)
    if repaint:
        views = repaint(some[0].views)
        some = [replace(draw, views=views) for draw in some]
    return {"renders": _domain(turn.network, some, joint.batch)}


def draws(material: Material, network: Network, augment: ConfigDict) -> list[Draw]:
    config, settings = material.config, Augment(**augment).safe_for(network.parts)
    views = material.renders.at(max(network.size, settings.long_edge))
    return [Draw(views, settings, config.seed + n) for n in range(max(1, config.source.draws))]


def _domain(network: Network, some: list[Draw], batch: int) -> Domain:
    if network.frozen:
        return fixed_domain(network, some, batch, "encoding the renders")
    return fresh_domain(network, [some[0].views], some[0].augment, batch)
