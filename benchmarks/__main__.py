"""udapart beside PyTorch, on the same work. docs/performance.md describes each row.

python -m benchmarks [ROW ...]
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.inputs import Setup
from udapart_jax.threads import CORES

OURS = "udapart"
MODES = {"eager": {"compiled": False}, "compiled": {"compiled": True}}
SAME = {f"PyTorch, {mode}": options for mode, options in MODES.items()}
SMP = {f"smp, {mode}": options | {"installed": True} for mode, options in MODES.items()}
WARPING, CORRELATING = (
    {f"{title}, {mode}": options | {"formulation": name} for mode, options in MODES.items()}
    for title, name in (("the paper's way", "warping"), ("correlation volume", "correlating"))
)


class Row(NamedTuple):
    function: str  # in ours.py, and in peers/sides.py
    options: dict[str, Any]
    peers: dict[str, dict[str, Any]]  # each one's further options


ROWS = {
    "search": Row("search", {"pool": "quick"}, WARPING),
    "exhaustive": Row("search", {"pool": "paper"}, CORRELATING | WARPING),
    "match": Row("match", {}, {}),
    "joint": Row("joint", {}, SAME | SMP),
    "step": Row("step", {}, SAME | SMP),
    "predict": Row("predict", {"network": "quick"}, SAME),
    "predict-resnet": Row("predict", {"network": "resnet50"}, SAME | SMP),
}


class Side:
    def __init__(self, process: subprocess.Popen) -> None:
        self._process, self.passes = process, []
        self._first: float | None = None

    def ready(self) -> "Side":
        if self._first is None:
            self._first = self._answer()["first"]
        return self

    def timed(self) -> float:
        """Pictures a second, in one more pass."""
        print(file=self._process.stdin, flush=True)
        self.passes.append(self._answer())
        return self.passes[-1]["pictures"] / self.passes[-1]["seconds"]

    def cells(self) -> tuple[str, str, str]:
        speeds = [one["pictures"] / one["seconds"] for one in self.passes]
        compiling = max(self._first - median(one["seconds"] for one in self.passes), 0)
        memory = " + ".join(f"{size / 1e9:.1f}" for size in self.passes[-1]["memory"].values())
        return spread(speeds), f"{compiling:.0f}", memory

    def _answer(self) -> dict[str, Any]:
        if not (line := self._process.stdout.readline()):
            raise ChildProcessError
        return json.loads(line)


Start = Callable[[str, str], AbstractContextManager[Side]]  # by row and side


@contextmanager
def started(setup: Setup, name: str, title: str) -> Iterator[Side]:
    row, ours = ROWS[name], title == OURS
    options = row.options | row.peers.get(title, {})
    fields = asdict(setup) | {"folder": str(setup.folder)}
    order = {"setup": fields, "function": row.function, "options": options, "ours": ours}
    # Compilers start cold; and both sides share the accelerator.
    with tempfile.TemporaryDirectory(dir=setup.folder) as cache:
        settings = {"UDAPART_CACHE": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
        settings |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if ours else {"JAX_PLATFORMS": "cpu"}
        with subprocess.Popen(
            [sys.executable, "-m", "benchmarks.worker", json.dumps(order)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[1],
            env=os.environ | settings,
        ) as process:
            yield Side(process)


def measure(name: str, start: Start, peers: list[str], repeats: int) -> None:
    """Passes alternate between the two sides, and each ratio is that of one such pair."""
    with start(name, OURS) as ours:
        ours.ready()
        for title in peers:
            try:
                with start(name, title) as peer:
                    peer.ready()
                    ratios = [ours.timed() / peer.timed() for _ in range(repeats)]
                show(name, title, spread(ratios), *peer.cells())
            except ChildProcessError:  # out of memory, perhaps: the other peers still count
                show(name, title, "failed", "", "", "")
        while len(ours.passes) < repeats:
            ours.timed()
    show(name, OURS, "", *ours.cells())


@contextmanager
def all_started(start: Start, rows: dict[str, list[str]]) -> Iterator[Start]:
    """Every side compiles at once, and none is timed until all are idle."""
    with ExitStack() as stack:
        wanted = [(name, title) for name, peers in rows.items() for title in (OURS, *peers)]
        sides = {key: stack.enter_context(start(*key)) for key in wanted}
        for side in sides.values():
            with suppress(ChildProcessError):  # `measure` meets it again
                side.ready()
        yield lambda *key: nullcontext(sides[key])


def spread(values: list[float]) -> str:
    def brief(x: float) -> str:
        return f"{x:.0f}" if x >= 100 else f"{x:#.3g}"

    return f"{brief(median(values))} ({brief(min(values))} to {brief(max(values))})"


def show(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def hardware() -> tuple[str, str, str]:
    """The kind of device, its name and its fastest precision. Asked of a process that then ends."""
    ask = (
        "import jax, json, numpy; from udapart_jax.parallel import dtype; d = jax.devices()[0];"
        "print(json.dumps([d.platform, d.device_kind, numpy.dtype(dtype('auto')).name]))"
    )
    kind, name, precision = json.loads(subprocess.check_output([sys.executable, "-c", ask]))
    if kind == "cpu":
        info = Path("/proc/cpuinfo")
        model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
        name = model[1] if model else platform.machine()
    return "cuda" if kind == "gpu" else kind, name, precision


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default all")
    parser.add_argument("--repeats", type=int, default=3, help="paired passes")
    parser.add_argument("--peers", default="", metavar="PATTERN", help="only these, as in 'eager'")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), help="default: the faster")
    parser.add_argument("--together", action="store_true", help="start all sides at once")
    parser.add_argument("--tiny", action="store_true", help="toy sizes, to check that it all runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"unknown row {min(unknown)}")

    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")  # The peers use one.
    device, name, fastest = hardware()
    precision = arguments.precision or fastest
    print(f"{name}, {CORES} cores, {precision}; jax {version('jax')}, torch {version('torch')}\n")
    show("Row", "Side", "udapart's lead", "Pictures a second", "Start-up, s", "Peak GB")
    show(*["---"] * 6)
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder), device, precision, arguments.tiny)
        setup.renders()
        rows = {
            row: [x for x in ROWS[row].peers if re.search(arguments.peers, x) and device != "tpu"]
            for row in arguments.rows or ROWS
        }
        one = partial(started, setup)
        with all_started(one, rows) if arguments.together else nullcontext(one) as start:
            for row, peers in rows.items():
                measure(row, start, peers, arguments.repeats)


if __name__ == "__main__":
    main()
