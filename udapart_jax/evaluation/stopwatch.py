"""The time that each stage of a run took, summed over the commands that worked on it."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from udapart_jax import hosts
from udapart_jax.data.files import read_json, write_json
from udapart_jax.inference.run_folder import RunFolder


class Stopwatch:
    def __init__(self, run: RunFolder) -> None:
        self._run, self._unsaved = run, Counter[str]()

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self._unsaved[stage] += round(time.monotonic() - start)
            # Until the run is recorded, its folder must stay empty.
            if hosts.leads() and self._run.record_file.exists():
                with suppress(OSError):  # A full disk is for the stage itself to report.
                    self._save()

    def _save(self) -> None:
        file = self._run.times_file
        seconds = Counter(read_json(file) if file.exists() else {})
        seconds.update(self._unsaved)
        write_json(file, seconds)
        self._unsaved.clear()
