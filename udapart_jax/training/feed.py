"""A phase's batches, brought to the devices."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import jax
import numpy as np

from udapart_jax import parallel
from udapart_jax.data.loader import Columns, Source, in_order, shuffled
from udapart_jax.parallel import Tree
from udapart_jax.training.step import Prepare
from udapart_jax.training.terms import Batch

# Examples may stay on each accelerator if they take no more than this share of it, and these bytes.
RESIDENT_SHARE, RESIDENT_BYTES = 1 / 8, 2**33


@dataclass(frozen=True)
class Domain:
    sources: Sequence[Source]
    batch: int
    prepare: Prepare

    def __len__(self) -> int:
        return sum(map(len, self.sources))


def batches(domains: Mapping[str, Domain], seed: int, steps: range) -> Iterator[Batch]:
    """Each domain's batch is rounded up to a multiple of the devices."""
    tables = parallel.replicated(_resident(domains, len(steps)))
    streams = {
        name: (
            [Columns({"row": np.arange(len(domain))})] if name in tables else domain.sources,
            parallel.even_batch(domain.batch),
        )
        for name, domain in domains.items()
    }
    look_up = parallel.mapped(_looked_up, updates=False)
    for share in shuffled(streams, seed, steps, jax.process_index(), jax.process_count()):
        batch = parallel.shared(share)
        yield batch | look_up(tables, {name: batch[name] for name in tables}) if tables else batch


def _resident(domains: Mapping[str, Domain], steps: int) -> dict[str, Tree]:
    """All the examples of the domains that fit and are read often: they are decoded only once."""
    room, tables = min(RESIDENT_SHARE * parallel.memory(), RESIDENT_BYTES), {}
    for name, domain in domains.items():
        size = len(domain) * sum(x.nbytes for x in domain.sources[0][0].values())
        if size <= room and steps * domain.batch >= 2 * len(domain) * jax.process_count():
            room -= size
            examples = (example for source in domain.sources for example in in_order(source, 1))
            tables[name] = parallel.unbatched(examples, len(domain))
    return tables


def _looked_up(tables: Batch, batch: Batch) -> Batch:
    return {
        name: {field: column[batch[name]["row"]] for field, column in table.items()}
        for name, table in tables.items()
    }
