"""Labelled views as something to train on.

With a frozen backbone, a few fixed draws of each view are encoded once. Otherwise the step
augments every example afresh.
"""

from collections.abc import Iterator, Sequence

from jaxtyping import Array

from udapart_jax import pieces
from udapart_jax.data.augment import Augment, augment_labels, augment_pixels
from udapart_jax.data.loader import Columns
from udapart_jax.data.views import Example, Views
from udapart_jax.features import Draw, encoded, stored_pieces
from udapart_jax.inference.network import Network
from udapart_jax.training.feed import Domain
from udapart_jax.training.step import Examples


def fixed_domain(network: Network, draws: Sequence[Draw], batch: int, title: str) -> Domain:
    sources = []
    for draw in draws:
        stored = stored_pieces(network.encoder, draw, title)
        for piece, inputs in zip(pieces.cut(len(draw.views)), stored, strict=True):
            labels = draw.take(piece).labels(network.size, network.label_side, network.parts)
            arrays = {name: inputs.arrays[name] for name in ("pixels", "encoded")}
            sources.append(Columns(arrays | {"labels": labels}))
    return Domain(sources, batch, lambda _, example: example)


def fresh_domain(network: Network, views: Sequence[Views], augment: Augment, batch: int) -> Domain:
    size, parts = network.size, network.parts

    def prepare(key: Array, example: Examples) -> Examples:
        same = example["aspect"], augment.safe_for(parts), size
        return {
            "pixels": augment_pixels(key, example["pixels"], *same),
            "labels": augment_labels(key, example["labels"], *same, network.label_side, parts),
        }

    return Domain([some.at(max(size, augment.long_edge)) for some in views], batch, prepare)


def network_inputs(network: Network, draw: Draw) -> Iterator[Example]:
    """One piece in batches, as `Network.probabilities` takes it."""
    return (
        encoded(network.encoder, draw, keep=True) if network.frozen else draw.batches(network.size)
    )
