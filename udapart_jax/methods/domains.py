"""Labelled views as something to train on.

With a frozen backbone, a few fixed draws of each view are encoded once. Otherwise the step
augments every example afresh.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Array

from udapart_jax import pieces
from udapart_jax.data.augment import Augment, augment_labels, augment_pixels, places
from udapart_jax.data.loader import Columns
from udapart_jax.data.views import Example, Views
from udapart_jax.features import Draw, draw_keys, encoded, stored_pieces
from udapart_jax.inference.network import Network
from udapart_jax.training.feed import Domain
from udapart_jax.training.terms import Examples


def fixed_domain(
    network: Network, draws: Sequence[Draw], batch: int, title: str, placed: bool = False
) -> Domain:
    """If `placed`, examples also have a `picture`, a `window`, and their cells' `places` in it."""
    sources = []
    for draw in draws:
        stored = stored_pieces(network.encoder, draw, title)
        for piece, inputs in zip(pieces.cut(len(draw.views)), stored, strict=True):
            some = draw.take(piece)
            arrays = {name: inputs.arrays[name] for name in ("pixels", "encoded")}
            arrays["labels"] = some.labels(network.size, network.label_side, network.parts)
            if placed:
                keys = draw_keys(draw.seed, {"picture": some.views.indices})
                where = partial(places, settings=draw.augment, size=network.size, side=network.grid)
                arrays["places"] = np.asarray(
                    jax.vmap(where)(keys, jax.device_put(inputs.arrays["aspect"]))[0]
                )
                arrays |= {"picture": some.views.indices, "window": some.views.windows.astype("f4")}
            sources.append(Columns(arrays))
    return Domain(sources, batch, lambda _, example: example)


def fresh_domain(
    network: Network, views: Sequence[Views], augment: Augment, batch: int, placed: bool = False
) -> Domain:
    size, parts = network.size, network.parts

    def prepare(key: Array, example: Examples) -> Examples:
        same = example["aspect"], augment.safe_for(parts), size
        return {
            "pixels": augment_pixels(key, example["pixels"], *same),
            "labels": augment_labels(key, example["labels"], *same, network.label_side, parts),
        } | ({"places": places(key, *same, network.grid)[0]} if placed else {})

    return Domain([some.at(max(size, augment.long_edge)) for some in views], batch, prepare)


def network_inputs(network: Network, draw: Draw) -> Iterator[Example]:
    """One piece in batches, as `Network.seen` takes it."""
    return (
        encoded(network.encoder, draw, keep=True) if network.frozen else draw.batches(network.size)
    )
