"""The one training loop. Steps are numbered through the whole run, across its phases."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from udapart_jax import hosts, parallel, stopping
from udapart_jax.errors import InputError
from udapart_jax.parallel import Tree
from udapart_jax.progress import log, progress
from udapart_jax.training import feed
from udapart_jax.training.board import Board
from udapart_jax.training.checkpoints import Checkpoints
from udapart_jax.training.journal import Journal, traced
from udapart_jax.training.step import (
    Objective,
    State,
    Student,
    initial_state,
    make_step,
    variables_of,
)

POLL_EVERY = 10  # steps between asking the other hosts whether one was told to stop


@dataclass(frozen=True)
class Phase:
    name: str  # of its group of settings
    steps: range
    domains: Mapping[str, feed.Domain]
    objective: Objective
    fixed: Tree = None


def train(
    student: Student,
    variables: Tree,
    phase: Phase,
    config: ConfigDict,
    checkpoints: Checkpoints,
    metrics_file: Path,
    carried: Mapping[str, np.ndarray] | None = None,
) -> State:
    """A checkpoint from within this phase is continued. `carried` is from the round before."""
    state = _first_state(student, variables, phase, config.seed, carried or {})
    if checkpoints.step() > phase.steps.start:
        state = checkpoints.restore(state)
    start, stop, origin = int(state.step), phase.steps.stop, phase.objective.span.start
    since = start - phase.steps.start

    prepare = {name: domain.prepare for name, domain in phase.domains.items()}
    step = parallel.mapped(make_step(student, phase.objective, prepare, config.seed))
    batches = feed.batches(phase.domains, config.seed, range(start - origin, stop - origin))
    pictures = sum(_even(domain.batch) for domain in phase.domains.values())
    place, board = metrics_file.with_name("tensorboard"), None
    if config.tensorboard and hosts.leads():
        board = Board(place, start, student, phase.domains if state.params else {})
    journal = Journal(metrics_file, phase.name, start, pictures, board)
    trace = metrics_file.with_name("traces") / phase.name
    poll_every = POLL_EVERY if jax.process_count() > 1 else 1

    state, metrics = parallel.replicated(state), None
    bar = progress(None, f"{phase.name} training", len(phase.steps), since)
    with bar, closing(journal), stopping.when_ready() as asked:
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
                saved = _finite(state._replace(fixed={}), phase, done)
                checkpoints.save(saved)
                if board and not stopped:
                    board.pictures(done, variables_of(saved))
            if stopped:
                break
    if hosts.anyone(asked.is_set()):
        raise stopping.Terminated
    return jax.device_get(state._replace(fixed={}))


def carried_over(state: State) -> dict[str, np.ndarray]:
    """For the next round, which takes what it has a place for."""
    leaves = jax.tree.leaves_with_path((state.optimiser, state.extras))
    return {jax.tree_util.keystr(path): x for path, x in leaves}


def _first_state(
    student: Student, variables: Tree, phase: Phase, seed: int, carried: Mapping[str, np.ndarray]
) -> State:
    fresh = jax.device_get(
        initial_state(variables, phase.objective, student.parts, seed, phase.fixed)
    )
    optimiser, extras = jax.tree.map_with_path(
        lambda path, x: carried.get(jax.tree_util.keystr(path), x).reshape(x.shape),
        (fresh.optimiser, fresh.extras),
    )
    if phase.objective.teacher_decay == 1 and "teacher" in extras:  # a frozen copy is made anew
        extras["teacher"] = fresh.extras["teacher"]
    step = np.array(phase.steps.start, np.int32)
    return fresh._replace(step=step, optimiser=optimiser, extras=extras)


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
