"""What training says of itself: metrics as JSON lines, and a profiler trace."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import jax

from udapart_jax import cache, hosts
from udapart_jax.training.board import Board

WARM_UP_STEPS = 3  # before a trace, which would otherwise show little but compiling


class Journal:
    """One phase's lines in the metrics file. `pictures` are those of one step."""

    def __init__(
        self, file: Path, phase: str, step: int, pictures: int, board: Board | None
    ) -> None:
        self._board = board
        self._file, self._phase, self._pictures = file, phase, pictures
        self._step, self._clock, self._waited = step, time.monotonic(), 0.0
        hosts.from_leader(lambda: self._forget_after(step))

    @contextmanager
    def fetching(self, running: Any) -> Iterator[None]:
        """Time spent on input counts as waiting only if the step `running` ends before it does."""
        start = time.monotonic()
        yield
        if running is None or running["loss"].is_ready():
            self._waited += time.monotonic() - start

    def write(self, step: int, values: dict[str, float]) -> str:
        """Returns the gist, for a progress bar."""
        now = time.monotonic()
        seconds = now - self._clock
        speed, waiting = self._pictures * (step - self._step) / seconds, self._waited / seconds
        self._step, self._clock, self._waited = step, now, 0.0
        timing = {"images_per_second": speed, "input_wait": waiting}
        record = {"step": step, "phase": self._phase, **values, **timing}

        def append() -> None:
            with self._file.open("a") as file:
                print(json.dumps(record), file=file)
            if self._board:
                self._board.numbers(step, values | timing)

        hosts.from_leader(append)
        return f"loss {values['loss']:.3f}, {speed:.1f} images/s, {waiting:.0%} waiting for input"

    def close(self) -> None:
        if self._board:
            self._board.close()

    def _forget_after(self, step: int) -> None:
        """Steps after the last checkpoint are about to be taken again."""
        self._file.parent.mkdir(exist_ok=True)
        if self._file.exists():
            lines = self._file.read_text().splitlines(keepends=True)
            whole = (line for line in lines if line.endswith("\n"))
            with cache.replacing(self._file) as scratch:
                scratch.write_text("".join(x for x in whole if json.loads(x)["step"] <= step))


def traced(steps: range, count: int, folder: Path) -> Iterator[int]:
    """The steps, with the leader's profiler on during `count` of them."""
    with ExitStack() as tracing:
        for index, step in enumerate(steps):
            if index == WARM_UP_STEPS and count and hosts.leads():
                tracing.enter_context(jax.profiler.trace(folder, create_perfetto_trace=True))
            if index == WARM_UP_STEPS + count:
                tracing.close()
            yield step
