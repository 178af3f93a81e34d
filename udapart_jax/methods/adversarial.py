"""Output-space adversarial training (Tsai et al., 2018), which BDL and CAG both use.

A discriminator learns to tell the predictions on renders from those on photos, and the segmenter to
make those on photos pass for the former.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from udapart_jax.models.gans import Discriminator
from udapart_jax.parallel import Tree
from udapart_jax.training.terms import Context, Term, Total, combined

RENDER, PHOTO = 0.0, 1.0


def term(settings: ConfigDict) -> Term:
    discriminator = Discriminator(settings.width, layers=4)

    def params(key: Array, parts: tuple[str, ...]) -> Tree:
        return discriminator.init(key, jnp.zeros((1, 1, 1, len(parts))))

    def loss(context: Context) -> Total:
        renders, photos = (jax.nn.softmax(context.outputs[n].logits) for n in ("renders", "photos"))
        return contest(discriminator.apply, context.params, renders, photos, settings.weight)

    return Term(loss, params=params, optimiser=optax.adam(settings.rate, b2=0.99))


def contest(judge: Callable, params: Tree, renders: Array, photos: Array, weight: float) -> Total:
    """Each side's gradient comes from its own loss alone."""
    fixed = jax.lax.stop_gradient
    return combined(
        fooling=(weight, _taken_for(judge(fixed(params), photos), RENDER)),
        renders=(0.5, _taken_for(judge(params, fixed(renders)), RENDER)),
        photos=(0.5, _taken_for(judge(params, fixed(photos)), PHOTO)),
    )


def _taken_for(logits: Float[Array, "..."], domain: float) -> Total:
    errors = optax.sigmoid_binary_cross_entropy(logits, jnp.full_like(logits, domain))
    return Total(errors.sum(), errors.size)
