"""Metrics and pictures for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt8

from udapart_jax import parallel
from udapart_jax.data.loader import batched
from udapart_jax.parallel import Tree
from udapart_jax.parts import palette
from udapart_jax.training.feed import Domain
from udapart_jax.training.step import Student
from udapart_jax.training.terms import Batch

EXAMPLES = 4  # of each domain


class Board:
    """For the leader alone. What was written after `step` is about to be written again."""

    def __init__(self, folder: Path, step: int, student: Student, domains: Mapping[str, Domain]):
        from tensorboardX import SummaryWriter  # Slow to import.

        self._writer = SummaryWriter(str(folder), purge_step=step + 1, filename_suffix=f".{step}")
        self._batch = {name: _some(domain) for name, domain in domains.items()}

        def sheets(variables: Tree, batch: Batch) -> dict[str, Array]:
            keys = jax.random.split(jax.random.key(0), EXAMPLES)
            ready = {name: jax.vmap(domains[name].prepare)(keys, batch[name]) for name in batch}
            return {name: _sheet(student, variables, some) for name, some in ready.items()}

        self._sheets = jax.jit(sheets, compiler_options=parallel.compiler_options())

    def numbers(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)

    def pictures(self, step: int, variables: Tree) -> None:
        """For each domain, rows of pictures, their labels or pseudo-labels, and predictions."""
        for name, sheet in self._sheets(variables, self._batch).items():
            self._writer.add_image(name, np.asarray(sheet), step, dataformats="HWC")
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


def _some(domain: Domain) -> dict[str, np.ndarray]:
    source = domain.sources[0]
    return next(batched((source[n % len(source)] for n in range(EXAMPLES)), EXAMPLES))


def _sheet(student: Student, variables: Tree, some: Any) -> UInt8[Array, "3*s b*s 3"]:
    pixels = some["pixels"]
    logits: Any = student.model.apply(variables, pixels / 255, some.get("encoded"))
    coloured = (jnp.asarray(palette())[x] for x in (some["labels"], logits.argmax(axis=-1)))
    rows = [pixels, *(jax.image.resize(x, pixels.shape, "nearest") for x in coloured)]
    return jnp.concatenate([jnp.hstack(list(row)) for row in rows])
