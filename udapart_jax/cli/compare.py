import re
import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import astuple, replace
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import jax

from udapart_jax import cache, hosts
from udapart_jax.api import options
from udapart_jax.api.job import Job
from udapart_jax.api.places import shown
from udapart_jax.api.request import Request
from udapart_jax.data.files import read_json, write_json
from udapart_jax.data.tables import write_csv
from udapart_jax.errors import InputError
from udapart_jax.evaluation import comparison
from udapart_jax.evaluation.comparison import Result
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.methods import METHODS
from udapart_jax.progress import log

ENTRY = "compared.json"  # in each run's folder


def main(arguments: Namespace) -> None:
    # A mistake in the last is found before the first is trained.
    jobs, out = [(variant, Job.of(own)) for variant, own in _runs(arguments)], arguments.out
    data, label_map = jobs[0][1].scoring  # type: ignore[misc]
    scored_on = cache.digest(data.fingerprint(labels=True), astuple(label_map), arguments.protocol)
    hosts.from_leader(lambda: _refuse_other_scoring(out, scored_on))
    while jobs:  # Each lets go of its memory when it is done.
        _complete(*jobs.pop(0), scored_on, arguments.protocol)
        jax.clear_caches()
    hosts.from_leader(lambda: _write_results(out))


def _complete(variant: str, job: Job, scored_on: str, protocol: str) -> None:
    file, start = job.folder.path / ENTRY, time.monotonic()
    if hosts.from_leader(file.exists):
        return
    log.info("%s, into %s", variant, shown(job.folder.path))
    job.train()
    entry = {"variant": variant, "scored_on": scored_on, "seconds": time.monotonic() - start}
    entry |= job.score(Segmenter.load(job.folder.path), protocol) or {}

    def record() -> None:
        write_json(file, entry | {"finished": time.time()})
        job.request.publish()

    hosts.from_leader(record)


def _runs(arguments: Namespace) -> Iterator[tuple[str, Request]]:
    """Each variant's name and, for each seed, the request of its `udapart run`."""
    for entry, sweep in product(arguments.variants, product(*map(_swept, arguments.sweep))):
        own = Request.among(arguments)
        if entry in METHODS:
            own.method = entry
        elif Path(entry).is_file() and arguments.config is None:
            own.config = Path(entry)
        else:
            files = "; a config file cannot go with --config" if arguments.config else ", or a file"
            raise InputError(f"{entry}: choose from {', '.join(METHODS)}{files}")
        own.set = [*arguments.set, *sweep]
        config = options.settings(own, method=own.method)
        if config.method in METHODS and not METHODS[config.method].labels:
            own.labels = None
        variant = " ".join([Path(entry).stem, *sweep])
        out = arguments.out / "runs" / quote_plus(variant, safe="=,", errors="replace")
        for seed in dict.fromkeys(arguments.seeds or [config.seed]):
            yield variant, replace(own, out=out / f"seed-{seed}", set=[*own.set, f"seed={seed}"])


def _swept(sweep: str) -> list[str]:
    key, equals, values = sweep.partition("=")
    # A comma within brackets belongs to its value.
    found = re.findall(r"\s*([\[(].*?[\])]+|[^,]+)", values)
    if not equals or not found:
        raise InputError(f"--sweep {sweep}: write it as KEY=A,B,C")
    return [f"{key.strip()}={value.strip()}" for value in found]


def _entries(out: Path) -> list[dict[str, Any]]:
    entries = map(read_json, out.glob(f"runs/*/*/{ENTRY}"))
    return sorted(entries, key=lambda entry: entry["finished"])


def _refuse_other_scoring(out: Path, scored_on: str) -> None:
    entries = _entries(out)
    if any(entry["scored_on"] != scored_on for entry in entries):
        raise InputError(f"{out}: its runs were scored on other labels; choose another --out")
    if not entries and (taken := next(out.glob("results.*"), None)):
        raise InputError(f"{taken}: would be overwritten; choose another --out")


def _write_results(out: Path) -> None:
    results = [Result(*(entry[name] for name in Result._fields)) for entry in _entries(out)]
    table = comparison.rows(results)
    columns = list(dict.fromkeys(name for row in table for name in row))
    write_csv(out / "results.csv", table, columns)
    with cache.replacing(out / "results.md") as scratch:
        scratch.write_text(comparison.markdown(table, columns), "utf-8", "replace")
    with cache.replacing(out / "results.png") as scratch:
        comparison.plot(results).savefig(scratch, dpi=130)
    print(comparison.markdown(table, comparison.FIRST))
    print(shown(f"Each part's IoU is in {out / 'results.md'} and .csv, and a plot in .png"))
