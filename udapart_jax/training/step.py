"""The one training step, as a pure function of one device's share of a batch."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from udapart_jax.models.deeplab import DeepLab, Outputs
from udapart_jax.parallel import AXIS, Tree
from udapart_jax.training.terms import Batch, Context, Examples, Term, Total, mean

Prepare = Callable[[Array, Examples], Examples]  # one example's augmentation


class Student(Protocol):
    """A frozen `encode`, and the `model` that is trained."""

    @property
    def model(self) -> DeepLab: ...

    @property
    def parts(self) -> tuple[str, ...]: ...

    def encode(self, frozen: Tree, pixels: Array) -> Array | None: ...


class State(NamedTuple):
    step: Any
    params: Tree
    statistics: Tree  # of batch norms
    optimiser: Tree
    extras: Tree  # the `teacher`, and by term: its own `params`, their `optimiser`, its `state`
    fixed: Tree  # never changed, so never saved


@dataclass(frozen=True)
class Objective:
    terms: Mapping[str, Term]
    optimiser: optax.GradientTransformation
    span: range  # the steps of all the rounds that share the optimiser
    unseen: tuple[str, ...] = ()  # domains that only the terms' own passes look at
    teacher_decay: float = 0.99


def initial_state(
    variables: Tree, objective: Objective, parts: tuple[str, ...], seed: int, fixed: Tree = None
) -> State:
    def made(variables: Tree) -> tuple[Tree, Tree]:
        extras: dict[str, dict[str, Tree]] = {"params": {}, "optimiser": {}, "state": {}}
        for name, term in objective.terms.items():
            key = _key_of(jax.random.key(seed), name)
            if term.params:
                extras["params"][name] = term.params(key, parts)
                extras["optimiser"][name] = term.optimiser.init(extras["params"][name])
            if term.state:
                extras["state"][name] = term.state(key, parts)
        if any(term.teacher for term in objective.terms.values()):
            extras["teacher"] = variables
        return objective.optimiser.init(variables["params"]), {k: v for k, v in extras.items() if v}

    start, statistics = np.array(objective.span.start, np.int32), variables.get("batch_stats", {})
    optimiser, extras = jax.jit(made)(variables)
    return State(start, variables["params"], statistics, optimiser, extras, fixed or {})


def variables_of(state: State) -> Tree:
    return {"params": state.params} | (
        {"batch_stats": state.statistics} if state.statistics else {}
    )


def make_step(
    student: Student, objective: Objective, prepare: Mapping[str, Prepare], seed: int
) -> Callable[[State, Batch], tuple[State, dict[str, Array]]]:
    """The result does not depend on how many devices share the batch."""
    terms = objective.terms

    def step(state: State, raw: Batch) -> tuple[State, dict[str, Array]]:
        key, since = jax.random.fold_in(jax.random.key(seed), state.step), objective.span.start
        batch = _prepared(raw, prepare, key)
        seen = {name: batch[name] for name in batch if name not in objective.unseen}

        def total_loss(params: Tree, own_params: Tree) -> tuple[Array, Any]:
            variables = variables_of(state._replace(params=params))
            outputs, statistics = _first_pass(student.model, variables, seen)
            context = partial(
                Context,
                batch=batch,
                outputs=outputs,
                model=partial(_another_pass, student, state.fixed, variables),
                teacher=partial(_another_pass, student, state.fixed, state.extras.get("teacher")),
                step=state.step - since,
                steps=len(objective.span),
                fixed=state.fixed,
                parts=student.parts,
            )
            totals = {}
            for name, term in terms.items():
                own = own_params.get(name), state.extras.get("state", {}).get(name)
                totals[name] = term.loss(
                    context(key=_key_of(key, name), params=own[0], state=own[1])
                )
            loss = jnp.stack([terms[name].weight * mean(totals[name]) for name in terms]).sum()
            states = {
                name: total.state for name, total in totals.items() if total.state is not None
            }
            return loss, (_metrics(totals) | {"loss": loss}, statistics, states)

        trained = state.params, state.extras.get("params", {})
        gradients, (metrics, statistics, states) = jax.grad(total_loss, (0, 1), has_aux=True)(
            *trained
        )
        (gradients, own_gradients), metrics = jax.lax.psum((gradients, metrics), AXIS)
        params, optimiser = _updated(objective.optimiser, gradients, state.optimiser, state.params)
        state = state._replace(params=params, statistics=statistics, optimiser=optimiser)
        extras = _next_extras(state, objective, own_gradients, states)
        return state._replace(step=state.step + 1, extras=extras), metrics

    return step


def _prepared(raw: Batch, prepare: Mapping[str, Prepare], key: Array) -> Batch:
    """An example's keys come from its place in the whole batch."""
    batch = {}
    for number, name in enumerate(sorted(raw)):
        count, own = len(raw[name]["pixels"]), jax.random.fold_in(key, number)
        places = jax.lax.axis_index(AXIS) * count + jnp.arange(count)
        keys = jax.vmap(jax.random.split)(jax.vmap(partial(jax.random.fold_in, own))(places))
        batch[name] = jax.vmap(prepare[name])(keys[:, 0], raw[name]) | {"keys": keys[:, 1]}
    return batch


def _first_pass(model: DeepLab, variables: Tree, batch: Batch) -> tuple[dict[str, Outputs], Tree]:
    """All domains at once, so that batch norm sees them together."""
    if not batch:
        return {}, variables.get("batch_stats", {})
    inputs = ([some["pixels"], some.get("encoded"), some["keys"]] for some in batch.values())
    pixels, encoded, keys = jax.tree.map(lambda *x: jnp.concatenate(x), *inputs)
    outputs, changed = model.apply(
        variables, pixels / 255, encoded, keys, method=DeepLab.outputs, mutable=["batch_stats"]
    )
    ends = np.cumsum([len(some["keys"]) for some in batch.values()])[:-1]
    shares = map(Outputs, *(jnp.split(x, ends) for x in outputs))
    return dict(zip(batch, shares, strict=True)), changed.get("batch_stats", {})


def _another_pass(
    student: Student,
    fixed: Tree,
    variables: Tree | None,
    pixels: Array,
    encoded: Array | None = None,
    keys: Array | None = None,
) -> Outputs:
    if variables is None:
        raise ValueError("a loss that asks the teacher needs Term(..., teacher=True)")
    if encoded is None:
        encoded = student.encode(fixed.get("frozen"), pixels)
    outputs: Any = student.model.apply(
        variables, pixels / 255, encoded, keys, method=DeepLab.outputs, mutable=["batch_stats"]
    )[0]
    return outputs


def _metrics(totals: Mapping[str, Total]) -> dict[str, Array]:
    """This device's share of each."""
    metrics = {name: mean(total) for name, total in totals.items()}
    for name, total in totals.items():
        for title, x in total.metrics.items():
            metrics[f"{name}/{title}"] = mean(x if isinstance(x, Total) else Total(x, 1.0))
    return metrics


def _updated(
    optimiser: optax.GradientTransformation, gradients: Tree, state: Tree, params: Tree
) -> tuple[Tree, Tree]:
    updates, state = optimiser.update(gradients, state, params)
    return optax.apply_updates(params, updates), state


def _next_extras(state: State, objective: Objective, gradients: Tree, states: Tree) -> Tree:
    extras = {kind: dict(by_name) for kind, by_name in state.extras.items()}
    for name, own in gradients.items():
        before = extras["optimiser"][name], extras["params"][name]
        after = _updated(objective.terms[name].optimiser, own, *before)
        extras["params"][name], extras["optimiser"][name] = after
    for name, own in states.items():
        if name not in extras.get("state", {}):
            raise ValueError(f"{name} returns a state, so it needs Term(..., state=...)")
        extras["state"][name] = jax.tree.map(lambda x: jax.lax.pmean(x, AXIS).astype(x.dtype), own)
    if "teacher" in extras and objective.teacher_decay < 1:
        # Until the decay takes over, the plain mean of every student so far.
        pull = jnp.maximum(1 - objective.teacher_decay, 1 / (state.step - objective.span.start + 2))
        extras["teacher"] = optax.incremental_update(variables_of(state), extras["teacher"], pull)
    return extras


def _key_of(key: Array, name: str) -> Array:
    """By name, so that adding a term changes no other's draws."""
    return jax.random.fold_in(key, zlib.crc32(name.encode()))
