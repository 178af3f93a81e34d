"""A large set of pictures is worked on in pieces: they bound the memory, are cached one by one, and
are shared out among processes. How a set is cut depends on its size alone.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import jax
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


def joined(results: Iterable[T]) -> T:
    """Each piece's array, or dict of arrays, as one in the set's own order."""

    def dealt_back(*shares: np.ndarray) -> np.ndarray:
        whole = np.empty((sum(map(len, shares)), *shares[0].shape[1:]), shares[0].dtype)
        for first, share in enumerate(shares):
            whole[first :: len(shares)] = share
        return whole

    return jax.tree.map(dealt_back, *results)
