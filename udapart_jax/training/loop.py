"""The one training loop. Steps are numbered through the whole run, across its phases."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import flax.linen as nn
import jax
from ml_collections import ConfigDict

from udapart_jax import parallel
from udapart_jax.data.loader import Source, shuffled
from udapart_jax.errors import InputError
from udapart_jax.parallel import Tree
from udapart_jax.progress import log, progress
from udapart_jax.training.checkpoints import Checkpoints
from udapart_jax.training.losses import Term
from udapart_jax.training.optimisers import make_optimiser
from udapart_jax.training.step import Prepare, initial_state, make_step, variables_of


@dataclass(frozen=True)
class Domain:
    sources: Sequence[Source]
    batch: int
    prepare: Prepare


@dataclass(frozen=True)
class Phase:
    name: str  # of its group of settings
    steps: range
    domains: Mapping[str, Domain]
    terms: Mapping[str, Term]


def train(
    model: nn.Module,
    variables: Tree,
    phase: Phase,
    config: ConfigDict,
    checkpoints: Checkpoints,
    metrics_file: Path,
) -> Tree:
    """The trained variables. A checkpoint from within this phase is continued."""
    optimiser = make_optimiser(config[phase.name], len(phase.steps))
    state = jax.device_get(initial_state(variables, optimiser, phase.steps.start))
    if checkpoints.step > phase.steps.start:
        state = checkpoints.restore(state)
    left = range(int(state.step), phase.steps.stop)
    _forget_after(metrics_file, left.start)

    domains = {name: (d.sources, _even(d.batch)) for name, d in phase.domains.items()}
    prepare = {name: domain.prepare for name, domain in phase.domains.items()}
    step = parallel.mapped(make_step(model, optimiser, phase.terms, prepare, config.seed))
    since = left.start - phase.steps.start
    batches = shuffled(domains, config.seed, range(since, len(phase.steps)))
    pictures = sum(batch for _, batch in domains.values())

    state, logged, clock, metrics = parallel.replicated(state), left.start, time.monotonic(), None
    with progress(None, f"{phase.name} training", len(phase.steps), since) as bar:
        for done, batch in enumerate(batches, left.start + 1):
            before, (state, metrics) = metrics, step(state, batch)
            # One step stays queued: the devices are kept busy, and the bar stays honest.
            jax.block_until_ready(before)
            bar.update()
            saving = done % config.checkpoint_every == 0 or done == left.stop
            if saving or done % config.log_every == 0:
                values = {name: float(x) for name, x in parallel.first_copy(metrics).items()}
                if not math.isfinite(values["loss"]):
                    raise InputError(f"training diverged by step {done}: lower {phase.name}.rate")
                speed = pictures * (done - logged) / (time.monotonic() - clock)
                record = {"step": done, "phase": phase.name, **values, "images_per_second": speed}
                with metrics_file.open("a") as file:
                    print(json.dumps(record), file=file)
                bar.set_postfix_str(f"loss {values['loss']:.3f}", refresh=False)
                logged, clock = done, time.monotonic()
            if saving:
                checkpoints.save(parallel.first_copy(state))
    return variables_of(parallel.first_copy(state))


def _even(batch: int) -> int:
    even = parallel.even_batch(batch)
    if even != batch:
        log.info("a batch of %d becomes %d, to give each device the same share", batch, even)
    return even


def _forget_after(metrics_file: Path, step: int) -> None:
    """Steps after the last checkpoint are about to be taken again."""
    if metrics_file.exists():
        lines = metrics_file.read_text().splitlines(keepends=True)
        kept = [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step]
        metrics_file.write_text("".join(kept))
