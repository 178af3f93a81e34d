"""Training on renders alone. Every other method starts from its result."""

from functools import partial

import numpy as np
from ml_collections import ConfigDict

from udapart_jax.data.augment import Augment
from udapart_jax.features import Draw
from udapart_jax.inference.network import Network
from udapart_jax.methods.domains import fixed_domain, fresh_domain
from udapart_jax.methods.material import Material
from udapart_jax.training.feed import Domain
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import Term, cross_entropy

# Parts that cover less of the renders than this are otherwise learnt late, or never.
RARE = 0.01
MOST_EMPHASIS = 20


def phase(material: Material, network: Network) -> Phase:
    settings = material.config.source
    domain = render_domain(material, network, settings.augment, settings.batch)
    return Phase("source", range(steps(material)), {"renders": domain}, terms(material))


def terms(material: Material) -> dict[str, Term]:
    views, count = material.renders.at(128), len(material.parts)
    some = views.take(np.arange(0, len(views), len(views) // 256 + 1)).all_labels()
    shares = np.bincount(some.ravel(), minlength=count)[:count] / some.size
    rarity = np.maximum(RARE / (shares + 1e-6), 1)
    emphasis = np.minimum(rarity**material.config.source.rare_parts, MOST_EMPHASIS)
    return {"renders": Term("renders", partial(cross_entropy, emphasis=emphasis.astype("f4")))}


def steps(material: Material) -> int:
    settings = material.config.source
    return settings.steps or int(np.ceil(settings.epochs * len(material.renders) / settings.batch))


def render_domain(material: Material, network: Network, augment: ConfigDict, batch: int) -> Domain:
    config, settings = material.config, Augment(**augment).safe_for(network.parts)
    if not network.frozen:
        return fresh_domain(network, [material.renders], settings, batch)
    views = material.renders.at(max(network.size, settings.long_edge))
    draws = [Draw(views, settings, config.seed + n) for n in range(max(1, config.source.draws))]
    return fixed_domain(network, draws, batch, "encoding the renders")
