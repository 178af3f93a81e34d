"""One job as several processes, one a host. Process 0, the leader, alone writes results.

Every process must call `from_leader`, `shared_out` and `anyone` at the same points, from its main
thread, and never from within the work given to one of them. What they send may be None, numbers,
text, NumPy arrays, and lists and dicts of these.
"""

import ipaddress
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import jax
import numpy as np
from flax.serialization import msgpack_restore, msgpack_serialize
from jax.experimental import multihost_utils

from udapart_jax.errors import InputError, explained
from udapart_jax.threads import in_threads

A = TypeVar("A")
B = TypeVar("B")

CHUNK_WORDS = 2**24  # sent at once


def join() -> None:
    """Find the other processes, if UDAPART_COORDINATOR says that there are any."""
    if not (coordinator := os.environ.get("UDAPART_COORDINATOR")):
        return
    # That service would swallow SIGTERM.
    jax.config.update("jax_enable_preemption_service", False)
    if coordinator == "auto":
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(f"UDAPART_COORDINATOR=auto found no cluster: {error}") from None
    else:
        jax.distributed.initialize(**_cluster(coordinator, os.environ.get("UDAPART_PROCESS", "")))
    # The first exchange times out soon, so make it while all are here. Gloo announces it on
    # standard output, which is kept for results.
    results = os.dup(1)
    os.dup2(2, 1)
    anyone(False)
    os.dup2(results, 1)
    os.close(results)


def _cluster(coordinator: str, process: str) -> dict[str, Any]:
    address, place = re.fullmatch(r"(.+):\d+", coordinator), re.fullmatch(r"(\d+)/(\d+)", process)
    if not address:
        raise InputError(f"UDAPART_COORDINATOR is {coordinator!r}: give HOST:PORT, or auto")
    if not place or int(place[1]) >= int(place[2]):
        raise InputError(f"UDAPART_PROCESS is {process!r}: give I/N, as in 0/4 for the first of 4")
    # A host's name for itself often leads to loopback, where the others could not reach it.
    listening = coordinator if address[1] == "localhost" else None
    with suppress(ValueError):
        ipaddress.ip_address(address[1].strip("[]"))
        listening = coordinator
    return {
        "coordinator_address": coordinator,
        "coordinator_bind_address": listening,
        "process_id": int(place[1]),
        "num_processes": int(place[2]),
        "cluster_detection_method": "deactivate",
    }


def leads() -> bool:
    return jax.process_index() == 0


def own_share(things: Sequence[A]) -> Sequence[A]:
    return things[jax.process_index() :: jax.process_count()]


def anyone(says: bool) -> bool:
    if jax.process_count() == 1:
        return says
    return bool(multihost_utils.process_allgather(np.int32(says)).any())


def from_leader(work: Callable[[], B]) -> B:
    """The leader alone does the work. All get its result, or its error."""
    [result] = shared_out(lambda _: work(), [None])
    return result


def from_each(work: Callable[[], B]) -> list[B]:
    return list(shared_out(lambda _: work(), range(jax.process_count())))


def shared_out(work: Callable[[A], B], inputs: Sequence[A], threads: int = 0) -> Iterator[B]:
    """`map`, with each input given to one process. All get every result, or the first error.

    With `threads`, a process works on that many inputs at once, ahead of the caller.
    """
    mine, processes = own_share(inputs), jax.process_count()
    results = in_threads(work, mine, threads, ahead=1) if threads else map(work, mine)
    if processes == 1:
        yield from results
        return
    for start in range(0, len(inputs), processes):
        # Before waiting for any other: a wait blocks this host's devices.
        own = _packed(partial(next, results, None))
        for sender in range(min(processes, len(inputs) - start)):
            outcome = msgpack_restore(_sent(own, sender == jax.process_index()))
            if "error" in outcome:
                raise InputError(outcome["error"])
            yield outcome["result"]


def _packed(work: Callable[[], Any]) -> bytes:
    try:
        return msgpack_serialize({"result": work()})
    except Exception as error:
        if (message := explained(error)) is None:
            raise
        return msgpack_serialize({"error": message.encode(errors="backslashreplace").decode()})


def _sent(data: bytes, sends: bool) -> bytes:
    """In a few fixed sizes, as each is compiled."""
    broadcast = partial(multihost_utils.broadcast_one_to_all, is_source=sends)
    high, low = map(int, broadcast(np.array(divmod(len(data), 2**30), np.uint32)))
    length = high * 2**30 + low
    size = min(4 * CHUNK_WORDS, max(2**12, 1 << length.bit_length()))
    pieces = (data[start : start + size].ljust(size) for start in range(0, length, size))
    received = (np.asarray(broadcast(np.frombuffer(piece, np.uint32))) for piece in pieces)
    return b"".join(words.tobytes() for words in received)[:length]
