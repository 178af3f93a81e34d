"""Geometric matching guided adaptation (Liu et al., 2022, section 4).

Each photo takes the labels of its best matches, warped onto it. Those that the source model
believes are trained on, together with the renders.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from udapart_jax.data.augment import Augment
from udapart_jax.data.loader import Columns, in_order
from udapart_jax.data.views import WHOLE, Views, pasted
from udapart_jax.features import Draw, batch_size, fill
from udapart_jax.inference.network import Network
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
from udapart_jax.progress import progress
from udapart_jax.training.loop import Domain, Phase
from udapart_jax.training.losses import Term, cross_entropy

BALANCE_PHOTOS = 128  # enough to measure the parts' areas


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
    """For each of `material.matched.crops`."""
    settings, count = material.config.pseudo, len(material.matched.crops)
    factors = np.ones(len(network.parts), np.float32)
    if settings.balance:
        some = islice(_evidence(material, network, source_model), BALANCE_PHOTOS // batch_size())
        cells = [
            np.array(seen[:2])[:, :, ::3, ::3].reshape(2, -1, len(factors)) for _, seen in some
        ]
        factors = np.asarray(gains(*np.concatenate(cells, axis=1))) ** (
            settings.balance * _trust(material)
        )

    side = -(-network.size // STRIDE)
    labels = np.empty((count, side, side), np.uint8)
    confidence = np.empty(labels.shape, np.float32)
    with progress(None, "pseudo-labelling", count) as bar:
        for place, seen in _evidence(material, network, source_model):
            found = _label(seen, factors, settings.snap, settings.fuse)
            fill(labels, place, found[0])
            fill(confidence, place, found[1])
            bar.update(place.stop - place.start)
    return confident(labels, confidence, settings.percentile, settings.per_part)


def _trust(material: Material) -> float:
    """A few photos' mistakes do not average out, so they must not overrule the renders."""
    count = len(material.matched.crops)
    return count / (count + material.config.pseudo.few_photos)


def _evidence(
    material: Material, network: Network, source_model: Tree
) -> Iterator[tuple[slice, Evidence]]:
    matched, size = material.matched, material.config.pseudo.second_look
    looks = [(network, False)]
    if size:
        # Mirrored and larger, it makes other mistakes than the first, and sees small parts better.
        looks.append((network.at(size), can_mirror(network.parts)))
    inputs = [
        network_inputs(
            net,
            Draw(matched.crops.at(net.size), net.framing.plain(mirror)),
            "encoding the subjects",
        )
        for net, mirror in looks
    ]
    fits = Columns({"best": matched.best, "warps": matched.warps, "scores": matched.scores})
    source_model, pool_labels = jax.device_put((source_model, matched.pool_labels))
    for (place, fit), *seen in zip(in_order(fits, batch_size()), *inputs, strict=True):
        batches = [batch for _, batch in seen]
        yield place, _weigh(source_model, batches, pool_labels, fit, tuple(looks))


@partial(jax.jit, static_argnums=4)
def _weigh(
    source_model: Tree,
    batches: list[dict[str, Array]],
    pool_labels: UInt8[Array, "candidates s s"],
    fit: dict[str, Array],
    looks: tuple[tuple[Network, bool], ...],
) -> Evidence:
    network, first = looks[0][0], batches[0]
    side, parts = -(-network.size // STRIDE), len(network.parts)
    beliefs = jnp.zeros(())
    for (net, mirrored), batch in zip(looks, batches, strict=True):
        seen = net.probabilities(
            source_model, batch["pixels"], batch.get("encoded"), batch["aspect"]
        )
        if mirrored:
            seen = seen[:, :, ::-1, mirror_table(network.parts)[:parts]]
        beliefs += resized(seen, side, side) / len(looks)
    votes = jax.vmap(partial(vote, side=side, parts=parts))(
        pool_labels[fit["best"]], fit["warps"], fit["scores"]
    )
    pictures = network.unframed(resized(first["pixels"] / 255, side, side), first["aspect"])
    return Evidence(beliefs, votes, pictures)


@partial(jax.jit, static_argnums=(2, 3))
def _label(
    seen: Evidence, factors: Float[Array, " parts"], snap: int, fuse: float
) -> tuple[UInt8[Array, "b g g"], Float[Array, "b g g"]]:
    def one(beliefs: Array, votes: Array, picture: Array) -> tuple[Array, Array]:
        return label_and_confidence(
            votes, snapped(reweighted(beliefs, factors), picture, snap), fuse
        )

    return jax.vmap(one)(*seen)


def _photo_domain(material: Material, network: Network, labels: np.ndarray) -> Domain:
    config, matched = material.config, material.matched
    crops = replace(matched.crops, labels=labels, side=network.size)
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
