"""A large set of pictures is worked on in pieces: they bound the memory, are cached one by one, and
are shared out among processes. How a set is cut depends on its size alone.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Int

from udapart_jax import hosts
from udapart_jax.progress import progress

T = TypeVar("T")
Piece = Int[np.ndarray, " n"]  # indices into the set
Arrays = dict[str, Any]  # of NumPy arrays

LARGEST = 128


def cut(count: int) -> list[Piece]:
    """Dealt out in turn, so that each piece is a fair sample of the set."""
    pieces = -(-count // LARGEST)
    return [np.arange(first, count, pieces) for first in range(pieces)]


def each(work: Callable[[Piece], T], count: int, title: str, threads: int = 0) -> Iterator[T]:
    """The result for each piece, on every process. See `hosts.shared_out`."""
    pieces = cut(count)
    with progress(None, title, count) as bar:
        for piece, result in zip(pieces, hosts.shared_out(work, pieces, threads), strict=True):
            bar.update(len(piece))
            yield result


def cached(work: Callable[[Piece], T], count: int, title: str) -> list[T]:
    """For work whose results are too large to send: it must keep them in the cache.

    A process that does not share its cache with the others ends up doing all of it.
    """

    def ahead(piece: Piece) -> None:
        work(piece)

    for _ in each(ahead, count, title):
        pass
    return [work(piece) for piece in cut(count)]


def joined(results: Iterable[Arrays]) -> Arrays:
    """One array of each name, in the set's own order."""
    results, whole = list(results), {}
    for name, like in results[0].items():
        count = sum(len(result[name]) for result in results)
        whole[name] = np.empty((count, *like.shape[1:]), like.dtype)
        for first, result in enumerate(results):
            whole[name][first :: len(results)] = result[name]
    return whole
