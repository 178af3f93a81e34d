"""Geometric matching guided adaptation (Liu et al., 2022, section 4).

Each photo takes the labels of its best matches, warped onto it. Those that the source model
believes are trained on, together with the renders.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from udapart_jax import hosts, parallel, pieces
from udapart_jax.data.augment import Augment
from udapart_jax.data.views import WHOLE, Views, pasted
from udapart_jax.features import Draw
from udapart_jax.inference.network import Network
from udapart_jax.matching.matcher import Matched
from udapart_jax.matching.pseudo_labels import (
    confident,
    gains,
    label_and_confidence,
    reweighted,
    snapped,
    vote,
)
from udapart_jax.methods import source_only
from udapart_jax.methods.domains import fixed_domain, fresh_domain, network_inputs
from udapart_jax.methods.material import Material
from udapart_jax.models.deeplab import STRIDE, resized
from udapart_jax.parallel import Tree
from udapart_jax.parts import IGNORE, can_mirror, mirror_table
from udapart_jax.training.feed import Domain
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import Term, cross_entropy


class Evidence(NamedTuple):
    beliefs: Float[Array, "b g g parts"]  # the source model's
    votes: Float[Array, "b g g parts"]  # the warped renders'
    pictures: Float[Array, "b g g 3"]


def phase(material: Material, network: Network, source_model: Tree, start: int) -> Phase:
    settings = material.config.joint
    labels = pseudo_labels(material, network, source_model)
    domains = {
        "renders": source_only.render_domain(
            material, network, settings.render_augment, settings.batch
        ),
        "photos": _photo_domain(material, network, labels),
    }
    weight = settings.weight_with_viewpoints if material.with_viewpoints else settings.weight
    terms = source_only.terms(material) | {
        "photos": Term("photos", cross_entropy, weight * _trust(material))
    }
    return Phase("joint", range(start, start + settings.steps), domains, terms)


def pseudo_labels(
    material: Material, network: Network, source_model: Tree
) -> UInt8[np.ndarray, "n s s"]:
    """For each photo that has a good match. The thresholds are those of all of them."""
    settings, (crops, matched) = material.config.pseudo, _good(material)
    models = parallel.kept((source_model, material.matcher.pool_labels))
    looks = [(network, False)]
    if settings.second_look:
        # Mirrored and larger, it makes other mistakes than the first, and sees small parts better.
        looks.append((network.at(settings.second_look), can_mirror(network.parts)))

    def evidence(piece: pieces.Piece) -> Iterator[Evidence]:
        inputs = (
            network_inputs(net, Draw(crops.take(piece).at(net.size), net.framing.plain(mirror)))
            for net, mirror in looks
        )
        batches = zip(matched.take(piece).fits(), *inputs, strict=True)
        return parallel.spread(_weigh, models, batches, looks=tuple(looks))

    def balance() -> np.ndarray:
        """One piece is enough to measure the parts' areas."""
        piece = pieces.cut(len(crops))[0]
        thinned = ([np.asarray(x)[:, ::3, ::3] for x in seen[:2]] for seen in evidence(piece))
        cells = (x.reshape(-1, x.shape[-1]) for x in parallel.unbatched(thinned, len(piece)))
        return np.asarray(gains(*cells)) ** (settings.balance * _trust(material))

    def label(piece: pieces.Piece) -> pieces.Arrays:
        how = {"snap": settings.snap, "fuse": settings.fuse}
        found = parallel.spread(_label, factors, evidence(piece), **how)
        return dict(
            zip(("labels", "confidence"), parallel.unbatched(found, len(piece)), strict=True)
        )

    factors = hosts.from_leader(balance) if settings.balance else np.ones(len(network.parts), "f4")
    found = pieces.joined(pieces.each(label, len(crops), "pseudo-labelling"))
    return confident(**found, percentile=settings.percentile, per_part=settings.per_part)


def _good(material: Material) -> tuple[Views, Matched]:
    """The subjects that have a good match, and their matches."""
    matched, good = material.matched, np.flatnonzero(material.matched.good)
    return Views.whole(material.photos).within(matched.windows).take(good), matched.take(good)


def _trust(material: Material) -> float:
    """A few photos' mistakes do not average out, so they must not overrule the renders."""
    count = int(material.matched.good.sum())
    return count / (count + material.config.pseudo.few_photos)


def _weigh(
    models: tuple[Tree, UInt8[Array, "candidates s s"]],
    batch: tuple[dict[str, Array], ...],
    looks: tuple[tuple[Network, bool], ...],
) -> Evidence:
    (source_model, pool_labels), (fits, *batches) = models, batch
    network, first = looks[0][0], batches[0]
    side, parts = -(-network.size // STRIDE), len(network.parts)
    beliefs = jnp.zeros(())
    for (net, mirrored), look in zip(looks, batches, strict=True):
        seen = net.probabilities(source_model, look["pixels"], look.get("encoded"), look["aspect"])
        if mirrored:
            seen = seen[:, :, ::-1, mirror_table(network.parts)[:parts]]
        beliefs += resized(seen, side, side) / len(looks)
    votes = jax.vmap(partial(vote, side=side, parts=parts))(
        pool_labels[fits["best"]], fits["warps"], fits["scores"]
    )
    pictures = network.unframed(resized(first["pixels"] / 255, side, side), first["aspect"])
    return Evidence(beliefs, votes, pictures)


def _label(
    factors: Float[Array, " parts"], seen: Evidence, snap: int, fuse: float
) -> tuple[UInt8[Array, "b g g"], Float[Array, "b g g"]]:
    def one(beliefs: Array, votes: Array, picture: Array) -> tuple[Array, Array]:
        return label_and_confidence(
            votes, snapped(reweighted(beliefs, factors), picture, snap), fuse
        )

    return jax.vmap(one)(*seen)


def _photo_domain(material: Material, network: Network, labels: np.ndarray) -> Domain:
    config, (crops, matched) = material.config, _good(material)
    crops = replace(crops, labels=labels, side=network.size)
    wholes = [_wholes(crops, matched.crowded)] if config.pseudo.whole else []
    augment, batch = (
        Augment(**config.joint.augment).safe_for(network.parts),
        config.joint.photo_batch,
    )
    if not network.frozen:
        return fresh_domain(network, [crops, *wholes], augment, batch)
    draws = [Draw(views, network.framing) for views in (crops, *wholes)]
    draws += [Draw(crops, augment, config.seed + n) for n in range(config.joint.draws)]
    return fixed_domain(network, draws, batch, "encoding the photos")


def _wholes(crops: Views, crowded: np.ndarray) -> Views:
    """The whole photos, which teach that what lies round a subject is background."""
    assert crops.labels is not None
    labels = [
        pasted(inner, window, inner.shape, outside=IGNORE if others else 0)
        for inner, window, others in zip(crops.labels, crops.windows, crowded, strict=True)
    ]
    return replace(crops, windows=np.tile(WHOLE, (len(crops), 1)), labels=np.stack(labels))
