"""Batches, through Grain. The batch of a step depends on the seed and the step alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import grain
import joblib
import numpy as np

from udapart_jax.data.views import Example

Source = Any  # anything with a length whose items are examples


@dataclass(frozen=True)
class Columns:
    """Arrays of one length, in memory or mapped from disk, as a source of examples."""

    arrays: Mapping[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, index: int) -> Example:
        return {name: np.asarray(array[index]) for name, array in self.arrays.items()}


def in_order(source: Source, batch: int) -> Iterator[tuple[slice, Example]]:
    """Every example once, with each batch's place. The last batch is filled with repeats."""
    count = len(source)
    filled = grain.MapDataset.range(-(-count // batch) * batch)
    batches = filled.map(lambda index: source[min(index, count - 1)]).batch(batch)
    places = (slice(start, min(start + batch, count)) for start in range(0, count, batch))
    return zip(places, _prefetched(batches), strict=True)


def shuffled(
    domains: Mapping[str, tuple[Sequence[Source], int]], seed: int, steps: range
) -> Iterator[dict[str, Example]]:
    """For each step, a batch from each domain, which is given as its sources and batch size."""
    streams = {
        name: grain.MapDataset.concatenate([grain.MapDataset.source(s) for s in sources])
        .shuffle(seed)
        .repeat()
        .batch(batch)
        for name, (sources, batch) in domains.items()
    }
    numbers = grain.MapDataset.range(steps.start, steps.stop)
    return _prefetched(numbers.map(lambda step: {name: s[step] for name, s in streams.items()}))


def _prefetched(batches: grain.MapDataset) -> Iterator[Any]:
    threads = min(joblib.cpu_count(), 16)
    return iter(batches.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=threads)))
