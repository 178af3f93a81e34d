"""Labelled views as something to train on.

With a frozen backbone, a few fixed draws of each view are encoded once. Otherwise the step
augments every example afresh.
"""

from collections.abc import Iterator, Sequence

from jaxtyping import Array

from udapart_jax.data.augment import Augment, augment_labels, augment_pixels
from udapart_jax.data.loader import Columns, in_order
from udapart_jax.data.views import Example, Views
from udapart_jax.features import Draw, batch_size, encoded
from udapart_jax.inference.network import Network
from udapart_jax.training.loop import Domain
from udapart_jax.training.step import Examples


def fixed_domain(network: Network, draws: Sequence[Draw], batch: int, title: str) -> Domain:
    sources = []
    for draw in draws:
        stored = encoded(network.encoder, draw, title)
        labels = draw.labels(network.size, network.label_side, network.parts)
        sources.append(Columns({k: stored[k] for k in ("pixels", "encoded")} | {"labels": labels}))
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


def network_inputs(network: Network, draw: Draw, title: str) -> Iterator[tuple[slice, Example]]:
    """A draw in batches, as `Network.probabilities` takes it."""
    if network.frozen:
        return in_order(Columns(encoded(network.encoder, draw, title)), batch_size())
    return draw.pixels(network.size)
