"""Batches. The batch of a training step depends on the seed and the step alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from udapart_jax.data.views import Example
from udapart_jax.threads import CORES, in_threads

Source = Any  # anything with a length whose items are examples


@dataclass(frozen=True)
class Columns:
    """Arrays of one length, in memory or mapped from disk, as a source of examples."""

    arrays: Mapping[str, np.ndarray]

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, index: int) -> Example:
        return {name: np.asarray(array[index]) for name, array in self.arrays.items()}


def in_order(source: Source, batch: int) -> Iterator[Example]:
    """Every example once."""
    read = map if isinstance(source, Columns) else in_threads
    return batched(read(source.__getitem__, range(len(source))), batch)


def batched(examples: Iterable[Example], size: int) -> Iterator[Example]:
    """The last batch is filled with repeats, so that nothing is compiled twice."""
    examples = iter(examples)
    while some := list(islice(examples, size)):
        some += some[-1:] * (size - len(some))
        yield {name: np.stack([example[name] for example in some]) for name in some[0]}


def shuffled(
    domains: Mapping[str, tuple[Sequence[Source], int]],
    seed: int,
    steps: range,
    process: int = 0,
    processes: int = 1,
) -> Iterator[dict[str, Example]]:
    """For each step, one process's share of a batch from each domain: (sources, batch size)."""
    import grain  # Slow to import, and only training needs it.

    streams = {
        name: grain.MapDataset.concatenate([grain.MapDataset.source(s) for s in sources])
        .shuffle(seed)
        .repeat()
        .batch(batch // processes)
        for name, (sources, batch) in domains.items()
    }
    batches = grain.MapDataset.range(steps.start, steps.stop).map(
        lambda step: {name: s[step * processes + process] for name, s in streams.items()}
    )
    return iter(batches.to_iter_dataset(grain.ReadOptions(CORES, prefetch_buffer_size=CORES)))
