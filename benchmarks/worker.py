"""One side of a benchmark, in a process of its own so that its memory can be told apart.

It warms up, then times one pass for each line on standard input, and answers in JSON lines.
"""

import json
import resource
import sys
import time
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import psutil

from benchmarks.inputs import Setup
from udapart_jax import parallel

WARM_UP_PASSES = 2


def peak_memory(ours: bool, device: str) -> dict[str, float]:
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    host = own + sum(child.memory_full_info().uss for child in psutil.Process().children())
    if device == "cpu":
        return {"host": host}
    if ours:
        stats = import_module("jax").local_devices()[0].memory_stats()
        return {"host": host, "device": stats["peak_bytes_in_use"]}
    return {"host": host, "device": import_module("torch").cuda.max_memory_allocated()}


def main(order: dict) -> None:
    setup, answers = (
        Setup(**order["setup"] | {"folder": Path(order["setup"]["folder"])}),
        sys.stdout,
    )
    module = import_module("benchmarks.ours" if order["ours"] else "benchmarks.peers.sides")
    parallel.reuse_freed_memory()  # PyTorch gains from it too.
    with redirect_stdout(sys.stderr):
        start = time.perf_counter()
        work = getattr(module, order["function"])(setup, **order["options"])
        work()
        first = time.perf_counter() - start
        for _ in range(WARM_UP_PASSES - 1):
            work()
        print(json.dumps({"first": first}), file=answers, flush=True)
        for _ in sys.stdin:
            start = time.perf_counter()
            pictures = work()
            answer = {"seconds": time.perf_counter() - start, "pictures": pictures}
            answer["memory"] = peak_memory(order["ours"], setup.device)
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
