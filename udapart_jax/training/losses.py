"""Losses. Each returns a sum and a weight, which the step adds up over devices before dividing."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped, UInt8

from udapart_jax.models.convolution import enlarging
from udapart_jax.parts import IGNORE
from udapart_jax.training.terms import Context, Total


def labelled(domain: str, **options: Any) -> Callable[[Context], Total]:
    """A domain's cross-entropy, as a loss."""
    return lambda context: cross_entropy(
        context.outputs[domain].logits, context.batch[domain]["labels"], **options
    )


def at_cells(x: Shaped[Array, "b s s"], side: int) -> Shaped[Array, "b side side"]:
    """Labels or masks on another grid, by nearest neighbour."""
    return jax.image.resize(x, (len(x), side, side), "nearest")


def cross_entropy(
    logits: Float[Array, "b gh gw k"],
    labels: UInt8[Array, "b h w"],
    class_of: UInt8[np.ndarray, " k"] | None = None,
    emphasis: Float[np.ndarray, " k"] | None = None,
    weights: Float[Array, "b h w"] | None = None,
) -> Total:
    """Over the pixels that are not IGNORE, with the logits enlarged to the labels' size.

    With `class_of`, a label stands for all the parts of its class. `emphasis` weights each part's
    pixels, and offsets its logit by as much: it is learnt sooner, but not drawn larger.
    """
    if logits.shape[1:3] == labels.shape[1:]:
        return Total(*_total(logits, labels, weights, class_of, emphasis, axis=3))

    def one(picture: tuple[Array, Array, Array | None]) -> tuple[tuple[Array, Array], Array]:
        def summed(small: Array) -> tuple[Array, Array]:
            large = _enlarged(small, *labels.shape[1:])
            return _total(large, picture[1], picture[2], class_of, emphasis, axis=1)

        return jax.value_and_grad(summed, has_aux=True)(picture[0])

    # Each picture's gradient is taken at once, so only one picture's large logits are ever held.
    fixed = jax.lax.stop_gradient(logits)
    (sums, counts), slopes = jax.lax.map(one, (fixed, jnp.asarray(labels), weights))
    return Total(sums.sum() + (slopes * (logits - fixed)).sum(), counts.sum())


def _enlarged(x: Float[Array, "h w k"], rows: int, columns: int) -> Float[Array, "rows k columns"]:
    """In this order of axes, both products and the sums over parts run along whole rows."""
    height, width, parts = x.shape
    tall = enlarging(height, rows) @ x.mT.reshape(height, -1)
    return (tall.reshape(-1, width) @ enlarging(width, columns).T).reshape(rows, parts, columns)


def _total(
    logits: Array,
    labels: Array,
    given: Array | None,
    class_of: np.ndarray | None,
    emphasis: np.ndarray | None,
    axis: int,
) -> tuple[Array, Array]:
    """The parts lie along `axis`. Masks stand for gathers, whose gradient is a slow scatter."""

    def along(table: np.ndarray) -> np.ndarray:
        return table.reshape([-1 if n == axis else 1 for n in range(logits.ndim)])

    counted, parts = labels != IGNORE, np.arange(logits.shape[axis])
    known, weights = (
        jnp.where(counted, labels, 0),
        counted * (jnp.float32(1) if given is None else given),
    )
    if emphasis is not None:
        logits += along(np.log(emphasis))
        weights *= jnp.asarray(emphasis)[known]
    if class_of is None:
        true = jnp.where(jnp.expand_dims(known, axis) == along(parts), logits, 0).sum(axis)
    else:
        classes = jnp.expand_dims(jnp.asarray(class_of)[known], axis)
        true = jax.nn.logsumexp(logits, axis, where=classes == along(class_of))
    return (weights * (jax.nn.logsumexp(logits, axis) - true)).sum(), weights.sum()
