"""The one training step, as a pure function of one device's share of a batch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from udapart_jax.parallel import AXIS, Tree
from udapart_jax.training.losses import Term

Examples = dict[str, Array]  # pixels, labels and, from a frozen backbone, encoded
Batch = dict[str, Examples]  # by domain
Prepare = Callable[[Array, Examples], Examples]  # one example's augmentation


class State(NamedTuple):
    step: Any
    params: Tree
    statistics: Tree  # of batch norms
    optimiser: Tree


def initial_state(variables: Tree, optimiser: optax.GradientTransformation, step: int) -> State:
    params = variables["params"]
    statistics = variables.get("batch_stats", {})
    return State(np.array(step, np.int32), params, statistics, jax.jit(optimiser.init)(params))


def variables_of(state: State) -> Tree:
    return {"params": state.params} | (
        {"batch_stats": state.statistics} if state.statistics else {}
    )


def make_step(
    model: nn.Module,
    optimiser: optax.GradientTransformation,
    terms: Mapping[str, Term],
    prepare: Mapping[str, Prepare],
    seed: int,
) -> Callable[[State, Batch], tuple[State, dict[str, Array]]]:
    """The result does not depend on how many devices share the batch."""

    def step(state: State, batch: Batch) -> tuple[State, dict[str, Array]]:
        key = jax.random.fold_in(jax.random.key(seed), state.step)
        domains = {}
        for number, name in enumerate(sorted(batch)):
            keys = _example_keys(jax.random.fold_in(key, number), len(batch[name]["labels"]))
            domains[name] = jax.vmap(prepare[name])(keys[:, 0], batch[name]) | {"keys": keys[:, 1]}
        joined = jax.tree.map(lambda *x: jnp.concatenate(x), *domains.values())
        ends = np.cumsum([len(examples["keys"]) for examples in domains.values()])

        def objective(params: Tree) -> tuple[Array, Any]:
            all_logits, changed = model.apply(
                variables_of(state._replace(params=params)),
                joined["pixels"] / 255,
                joined.get("encoded"),
                joined["keys"],
                mutable=["batch_stats"],
            )
            logits = dict(zip(domains, jnp.split(all_logits, ends[:-1]), strict=True))
            shares = {}
            for name, term in terms.items():
                total = term.loss(logits[term.domain], domains[term.domain]["labels"])
                shares[name] = total.sum / jnp.maximum(jax.lax.psum(total.weight, AXIS), 1e-6)
            loss = jnp.stack([terms[name].weight * share for name, share in shares.items()]).sum()
            return loss, (shares | {"loss": loss}, changed.get("batch_stats", {}))

        gradients, (metrics, statistics) = jax.grad(objective, has_aux=True)(state.params)
        gradients, metrics = jax.lax.psum((gradients, metrics), AXIS)
        updates, optimiser_state = optimiser.update(gradients, state.optimiser, state.params)
        params = optax.apply_updates(state.params, updates)
        return State(state.step + 1, params, statistics, optimiser_state), metrics

    return step


def _example_keys(key: Array, count: int) -> Array:
    """Two keys an example, from its place in the whole batch."""
    places = jax.lax.axis_index(AXIS) * count + jnp.arange(count)
    return jax.vmap(lambda place: jax.random.split(jax.random.fold_in(key, place)))(places)
