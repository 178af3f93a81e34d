"""Optimisers and their schedules, from a phase's settings."""

import jax
import optax
from ml_collections import ConfigDict

WARM_UP = 0.05  # the share of a cosine schedule


def make_optimiser(settings: ConfigDict, steps: int) -> optax.GradientTransformation:
    whole = _at_one_rate(settings, steps)
    if settings.backbone_rate == 1:
        return whole
    slower = optax.masked(
        optax.scale(settings.backbone_rate),
        lambda params: jax.tree.map_with_path(
            lambda path, _: "'backbone'" in jax.tree_util.keystr(path), params
        ),
    )
    return optax.chain(whole, slower)


def _at_one_rate(settings: ConfigDict, steps: int) -> optax.GradientTransformation:
    rate, steps = settings.rate, max(steps, 1)
    schedule = {
        "cosine": optax.warmup_cosine_decay_schedule(0.1 * rate, rate, int(WARM_UP * steps), steps),
        "poly": optax.polynomial_schedule(rate, 0, 0.9, steps),
        "constant": optax.constant_schedule(rate),
    }[settings.schedule]
    if settings.optimiser == "sgd":
        return optax.chain(
            optax.add_decayed_weights(settings.weight_decay), optax.sgd(schedule, 0.9)
        )
    return optax.adamw(
        schedule,
        b2=0.99,
        weight_decay=settings.weight_decay,
        mask=lambda params: jax.tree.map(lambda x: x.ndim > 1, params),
    )
