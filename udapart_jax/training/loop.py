"""The one training loop. Steps are numbered through the whole run, across its phases."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from udapart_jax import hosts, parallel, stopping
from udapart_jax.errors import InputError
from udapart_jax.parallel import Tree
from udapart_jax.progress import log, progress
from udapart_jax.training import feed
from udapart_jax.training.checkpoints import Checkpoints
from udapart_jax.training.journal import Journal, traced
from udapart_jax.training.losses import Term
from udapart_jax.training.optimisers import make_optimiser
from udapart_jax.training.step import initial_state, make_step, variables_of

POLL_EVERY = 10  # steps between asking the other hosts whether one was told to stop


@dataclass(frozen=True)
class Phase:
    name: str  # of its group of settings
    steps: range
    domains: Mapping[str, feed.Domain]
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
    if checkpoints.step() > phase.steps.start:
        state = checkpoints.restore(state)
    start, stop = int(state.step), phase.steps.stop
    since = start - phase.steps.start

    prepare = {name: domain.prepare for name, domain in phase.domains.items()}
    step = parallel.mapped(make_step(model, optimiser, phase.terms, prepare, config.seed))
    batches = feed.batches(phase.domains, config.seed, range(since, len(phase.steps)))
    pictures = sum(_even(domain.batch) for domain in phase.domains.values())
    journal = Journal(metrics_file, phase.name, start, pictures)
    trace = metrics_file.with_name("traces") / phase.name
    poll_every = POLL_EVERY if jax.process_count() > 1 else 1

    state, metrics = parallel.replicated(state), None
    bar = progress(None, f"{phase.name} training", len(phase.steps), since)
    with bar, stopping.when_ready() as asked:
        for done in traced(range(start + 1, stop + 1), config.profile_steps, trace):
            with journal.fetching(metrics):
                batch = next(batches)
            before, (state, metrics) = metrics, step(state, batch)
            parallel.keep_pace(before, metrics)
            bar.update()
            stopped = done % poll_every == 0 and hosts.anyone(asked.is_set())
            saving = stopped or done % config.checkpoint_every == 0 or done == stop
            if saving or done % config.log_every == 0:
                values = {name: float(x) for name, x in _finite(metrics, phase, done).items()}
                bar.set_postfix_str(journal.write(done, values), refresh=False)
            if saving:
                checkpoints.save(_finite(state, phase, done))
            if stopped:
                break
    if hosts.anyone(asked.is_set()):
        raise stopping.Terminated
    return variables_of(jax.device_get(state))


def _finite(tree: Tree, phase: Phase, step: int) -> Tree:
    """As NumPy arrays."""
    tree = jax.device_get(tree)
    if not all(np.isfinite(x).all() for x in jax.tree.leaves(tree)):
        raise InputError(
            f"training diverged: by step {step} the loss or the weights were not finite. Any "
            f"earlier checkpoint is intact; try a lower {phase.name}.rate, with another --out"
        )
    return tree


def _even(batch: int) -> int:
    even = parallel.even_batch(batch)
    if even != batch:
        log.info("a batch of %d becomes %d, to give each device the same share", batch, even)
    return even
