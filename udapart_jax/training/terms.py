"""What a loss is given, and what it gives. docs/losses.md shows how to write one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import optax
from jaxtyping import Array, Float

from udapart_jax.models.deeplab import Outputs
from udapart_jax.parallel import AXIS, Tree

Examples = dict[str, Any]  # pixels, labels, keys and, from a frozen backbone, encoded
Batch = dict[str, Examples]  # by domain


class Total(NamedTuple):
    """The loss is `sum` over `weight`, each first added up over all devices.

    A metric is a Total too, or a number that is averaged over the devices.
    """

    sum: Float[Array, ""]
    weight: Float[Array, ""] | float
    metrics: Mapping[str, Any] = {}
    state: Tree = None  # the loss's own, for the next step; averaged over the devices


@dataclass(frozen=True)
class Context:
    """One device's share of one step."""

    batch: Batch
    outputs: Mapping[str, Outputs]  # by domain
    # (pixels, encoded=None, keys=None): without `encoded` the backbone runs; `keys` add dropout.
    model: Callable[..., Outputs]
    teacher: Callable[..., Outputs]  # (pixels, encoded=None)
    step: Array  # since adaptation began
    steps: int
    key: Array  # the same on every device; the batch's `keys` belong to its examples
    params: Tree  # the loss's own
    state: Tree
    fixed: Tree  # weights that nothing trains
    parts: tuple[str, ...]

    @staticmethod
    def summed(x: Tree) -> Tree:
        """Over all devices."""
        return jax.lax.psum(x, AXIS)


class Term(NamedTuple):
    """`weight` times a loss. `params` and `state` make the loss's own, from a key and the parts."""

    loss: Callable[[Context], Total]
    weight: float = 1.0
    teacher: bool = False  # whether it asks the teacher
    params: Callable[[Array, tuple[str, ...]], Tree] | None = None
    state: Callable[[Array, tuple[str, ...]], Tree] | None = None
    optimiser: optax.GradientTransformation = optax.adam(1e-3)  # for `params`


def mean(total: Total) -> Float[Array, ""]:
    """This device's share of the mean over all devices."""
    return total.sum / jax.numpy.maximum(jax.lax.psum(total.weight, AXIS), 1e-6)


def combined(**weighted: tuple[float, Total]) -> Total:
    """The weighted sum of some means, as one loss that has each of them as a metric."""
    shares = [weight * mean(total) for weight, total in weighted.values()]
    metrics = {name: total for name, (_, total) in weighted.items()}
    return Total(sum(shares[1:], shares[0]), 1 / jax.lax.axis_size(AXIS), metrics)
