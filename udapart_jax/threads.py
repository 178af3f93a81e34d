"""`map` on threads, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import joblib

A = TypeVar("A")
B = TypeVar("B")

# Past this, decoded photos cost more memory than the threads save time.
CORES = min(joblib.cpu_count(), 16)


def in_threads(
    work: Callable[[A], B], inputs: Iterable[A], threads: int = CORES, ahead: int = 3
) -> Iterator[B]:
    """The results in order. At most `ahead` inputs a thread are taken before they are wanted."""
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[B]] = deque()
    try:
        for value in inputs:
            waiting.append(pool.submit(work, value))
            if len(waiting) > ahead * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
