"""Geometric matching guided adaptation (Liu et al., 2022, section 4).

Each photo takes the labels of its best matches, warped onto it. Those that the source model
believes are trained on, together with the renders.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8

from udapart_jax import hosts, parallel, pieces
from udapart_jax.data.views import Example
from udapart_jax.matching.matcher import Matched
from udapart_jax.matching.pseudo_labels import (
    confident,
    gains,
    label_and_confidence,
    reweighted,
    snapped,
    vote,
    without_misses,
)
from udapart_jax.matching.spline import Warp
from udapart_jax.methods import showing, source_only
from udapart_jax.methods.rounds import Round
from udapart_jax.methods.subjects import Looks, Subjects, believed
from udapart_jax.models.deeplab import resized
from udapart_jax.parallel import Tree
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import labelled
from udapart_jax.training.terms import Term


class Evidence(NamedTuple):
    """Over one subject's crop; in batches, with a leading axis."""

    beliefs: Float[Array, "*b g g parts"]  # the source model's
    votes: Float[Array, "*b g g parts"]  # the warped renders'
    picture: Float[Array, "*b g g 3"]


def phase(turn: Round) -> Phase:
    material, config = turn.material, turn.material.config
    subjects = Subjects.of(material, turn.network, material.matched.good)
    matched = material.matched.take(subjects.crops.indices)
    found = _pseudo_labels(subjects, matched, turn.trained)
    labels = confident(
        **found, percentile=config.pseudo.percentile, per_part=config.pseudo.per_part
    )
    shown = subjects.crops, matched, material.pool, found["labels"], labels, material.parts
    turn.show("matches", partial(showing.matches, *shown))
    details = _matches(subjects, matched) if material.plugins.losses else {}
    domains = source_only.domains(turn) | {
        "photos": subjects.domain(labels, confidence=found["confidence"], **details)
    }
    posed = material.with_viewpoints * np.mean(
        [item.viewpoint is not None for item in subjects.crops.items]
    )
    weight = (1 - posed) * config.joint.weight + posed * config.joint.weight_with_viewpoints
    photos = Term(labelled("photos"), float(weight) * subjects.trust)
    return turn.phase(domains, source_only.terms(material) | {"photos": photos})


def _pseudo_labels(subjects: Subjects, matched: Matched, source_model: Tree) -> pieces.Arrays:
    material, looks, count = subjects.material, subjects.looks(), len(subjects.crops)
    settings, warp = material.config.pseudo, material.matcher.search.warp
    models = parallel.kept((source_model, material.matcher.pool_labels))

    def evidence(piece: pieces.Piece) -> Iterator[Evidence]:
        batches = zip(matched.take(piece).fits(), subjects.inputs(piece, looks), strict=True)
        return parallel.spread(_weigh, models, batches, looks=looks, warp=warp)

    def balance() -> np.ndarray:
        """One piece is enough to measure the parts' areas."""
        piece = pieces.cut(count)[0]
        thinned = ([np.asarray(x)[:, ::3, ::3] for x in seen[:2]] for seen in evidence(piece))
        cells = (x.reshape(-1, x.shape[-1]) for x in parallel.unbatched(thinned, len(piece)))
        return np.asarray(gains(*cells)) ** (settings.balance * subjects.trust)

    def label(piece: pieces.Piece) -> pieces.Arrays:
        how = {name: settings[name] for name in ("snap", "fuse", "most_missed")}
        own = material.plugins.labeller
        found = parallel.spread(_label, factors, evidence(piece), own=own, **how)
        return parallel.unbatched(found, len(piece))

    factors = hosts.from_leader(balance) if settings.balance else np.ones(len(material.parts), "f4")
    return pieces.joined(pieces.each(label, count, "pseudo-labelling"))


def _weigh(
    models: tuple[Tree, UInt8[Array, "candidates s s"]],
    batch: tuple[Example, tuple[Example, ...]],
    looks: Looks,
    warp: Warp,
) -> Evidence:
    (source_model, pool_labels), (fits, inputs), (network, _) = models, batch, looks[0]
    side, first = network.grid, inputs[0]
    votes = jax.vmap(partial(vote, side=side, parts=len(network.parts), warp=warp))(
        pool_labels[fits["best"]], fits["warps"], fits["scores"]
    )
    pictures = network.unframed(resized(first["pixels"] / 255, side, side), first["aspect"])
    return Evidence(believed(source_model, inputs, looks), votes, pictures)


def _label(
    factors: Float[Array, " parts"],
    seen: Evidence,
    snap: int,
    fuse: float,
    most_missed: float,
    own: Callable | None,
) -> dict[str, Array]:
    def one(seen: Evidence) -> tuple[Array, Array]:
        beliefs = snapped(reweighted(seen.beliefs, factors), seen.picture, snap)
        labels, confidence = label_and_confidence(seen.votes, beliefs, fuse)
        return without_misses(labels, seen.votes[..., 0] < 0.5, most_missed), confidence

    labels, confidence = jax.vmap(own or one)(seen)
    return {"labels": labels.astype(np.uint8), "confidence": confidence.astype(np.float32)}


@dataclass(frozen=True)
class _Winners:
    """A row for each subject, with no copy of the pool's."""

    of_pool: np.ndarray
    best: np.ndarray

    def __getitem__(self, row: int) -> np.ndarray:
        return self.of_pool[self.best[row]]


def _matches(subjects: Subjects, matched: Matched) -> dict[str, Any]:
    matcher, side = subjects.material.matcher, subjects.network.grid
    pool = matcher.pool.views.at(matcher.encoder.size)
    pixels = np.stack([pool[index]["pixels"] for index in range(len(pool))])
    grids = jax.vmap(lambda anchors: matcher.search.warp(anchors, side, side))(matched.warps[:, 0])
    return {
        "render": _Winners(pixels, matched.best[:, 0]),
        "render_labels": _Winners(matcher.pool_labels, matched.best[:, 0]),
        "warp": np.asarray(grids),
    }
