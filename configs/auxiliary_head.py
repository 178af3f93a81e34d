"""A loss with parameters and state of its own, and a pseudo-labeller.

A linear head must find, from each cell's features, where in its matched render that cell lands.

udapart run --config configs/auxiliary_head.py --photos DIR --out runs/auxiliary
"""

import jax
import jax.numpy as jnp

from udapart_jax import Term, Total

FEATURES = 32


def configure(config):
    config.model.head.decoder_width = FEATURES


def geometry(context):
    photos, features = context.batch["photos"], context.outputs["photos"].features
    weights = photos["confidence"] * (jnp.abs(photos["warp"]).max(axis=-1) <= 1)
    errors = weights * jnp.abs(features @ context.params - photos["warp"]).sum(axis=-1)
    # The state is the error's running mean, by which the loss keeps its size as the error falls.
    now = context.summed(errors.sum()) / (context.summed(weights.sum()) + 1e-6)
    state = 0.9 * context.state + 0.1 * now
    return Total(errors.sum() / context.state, weights.sum(), {"scale": context.state}, state)


def agreement(evidence):
    """The source model's label, as sure as the warped renders are of it."""
    labels = evidence.beliefs.argmax(axis=-1)
    return labels, (evidence.votes * jax.nn.one_hot(labels, evidence.votes.shape[-1])).sum(axis=-1)


LOSSES = {
    "geometry": Term(
        geometry,
        weight=0.1,
        params=lambda key, parts: 0.01 * jax.random.normal(key, (FEATURES, 2)),
        state=lambda key, parts: jnp.ones(()),
    )
}
PSEUDO_LABELLER = agreement
