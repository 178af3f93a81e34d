"""Finding a photo's subject: its most prominent vehicle, and any other nearly as prominent.

Windows are (x0, y0, x1, y1) in shares of the picture's sides.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from udapart_jax.matching.similarity import unit

MARGIN = 0.1  # the room round a subject on each side, as a share of its size
NEARLY = 0.6  # of the greatest prominence
WIDEST_CUT = 0.25  # through a vehicle, as a share of its larger piece's width
RIDGE = 3e-3


class Probe(NamedTuple):
    """A linear function of a cell's features: 1 for the pool's vehicles, 0 for its scenery.

    Real scenery is unlike any in the pool and can score half way, so a threshold must lie higher.
    """

    direction: Float[Array, " c"]
    offset: Float[Array, ""]

    def __call__(self, features: Float[Array, "h w c"]) -> Float[Array, "h w"]:
        return unit(features) @ self.direction + self.offset


class Subjects(NamedTuple):
    main: Bool[Array, "h w"]
    all: Bool[Array, "h w"]


@jax.jit
def fit_probe(features: Float[Array, "n h w c"], vehicle: Bool[Array, "n h w"]) -> Probe:
    """By ridge regression, in closed form."""
    cells, target = unit(features).reshape(vehicle.size, -1), vehicle.ravel().astype(jnp.float32)
    mean = cells.mean(axis=0)
    centred = cells - mean
    covariance = jnp.matmul(centred.T, centred, precision="highest") / len(cells)
    covariance += RIDGE * jnp.eye(len(mean))
    direction = jnp.linalg.solve(covariance, (target - target.mean()) @ centred / len(cells))
    return Probe(direction, target.mean() - mean @ direction)


def standing_out(scores: Float[Array, "h w"], sure: float) -> Bool[Array, "h w"]:
    """The cells that are `sure`, or nearer the photo's best than its scenery.

    A thin or dull vehicle scores low all over, and what is left of it would be learnt as scenery.
    """
    between = jnp.quantile(scores, jnp.array([0.125, 0.99])).mean()
    return scores > jnp.minimum(sure, between)


def subjects(vehicle: Bool[Array, "h w"], every: bool = False) -> Subjects:
    """A connected region is as prominent as it is large and central."""
    region = regions(vehicle)
    y, x = (jnp.linspace(-1, 1, side) for side in vehicle.shape)
    weight = vehicle * (1 - 0.3 * (y[:, None] ** 2 + x[None] ** 2))
    prominence = jnp.zeros(vehicle.size + 1).at[region].add(weight)
    nearly = every | (prominence[region] >= NEARLY * prominence.max())
    main = vehicle & _with_cut_off_pieces(region == prominence.argmax(), region)
    return Subjects(main, main | (vehicle & nearly))


def _with_cut_off_pieces(main: Bool[Array, "h w"], region: Int[Array, "h w"]) -> Array:
    """A post or a rider's leg can cut a vehicle in two.

    The other piece lies close beside it and level with it; vehicles further away stand higher.
    """
    rows, columns = main.shape
    x0, top, x1, bottom = box(main)
    y, x = jnp.mgrid[:rows, :columns] + 0.5
    y, x = y / rows, x / columns
    gap = WIDEST_CUT * (x1 - x0)
    beside = (x > x0 - gap) & (x < x1 + gap) & (y > top) & (y < bottom)

    def greatest(values: Array) -> Array:
        return jnp.full(main.size + 1, -1.0).at[region].max(values)[region]

    tall = greatest(y) + greatest(-y) > 0.4 * (bottom - top)
    level = greatest(y) > top + 0.6 * (bottom - top)
    return main | ((greatest(beside * 1.0) > 0) & tall & level)


def regions(mask: Bool[Array, "h w"]) -> Int[Array, "h w"]:
    """A number for each 4-connected region, and 0 outside them."""

    def spread(state: tuple[Array, Array]) -> tuple[Array, Array]:
        return state[1], jnp.where(mask, grown(state[1]), 0)

    numbers = jnp.where(mask, jnp.arange(1, mask.size + 1).reshape(mask.shape), 0)
    start = jnp.zeros_like(numbers), numbers
    return jax.lax.while_loop(lambda state: (state[0] != state[1]).any(), spread, start)[1]


def grown(x: Array) -> Array:
    """The greatest of each cell and its four neighbours."""
    p = jnp.pad(x, 1, mode="edge")
    return jnp.stack([x, p[2:, 1:-1], p[:-2, 1:-1], p[1:-1, 2:], p[1:-1, :-2]]).max(axis=0)


def box(mask: Bool[Array, "h w"]) -> Float[Array, " 4"]:
    """The whole picture, if the mask is empty."""
    lines = mask.any(axis=0), mask.any(axis=1)
    starts = [line.argmax() / len(line) for line in lines]
    return jnp.stack(starts + [1 - line[::-1].argmax() / len(line) for line in lines])


def with_margin(window: Float[Array, " 4"], margin: Array | float = MARGIN) -> Float[Array, " 4"]:
    size = window[2:] - window[:2]
    return (window + margin * jnp.concatenate([-size, size])).clip(0, 1)


def resemblance(
    photo: Float[Array, "h w c"], render: Float[Array, "h w c"], vehicle: Bool[Array, "h w"]
) -> Float[Array, ""]:
    """How well the render's vehicle is found in the photo: its cells' best cosines, averaged.

    A match's own score counts the scenery too, and tells a wrong kind of vehicle far less clearly.
    """
    cosines = jnp.einsum("ijc,klc->ijkl", unit(render), unit(photo))
    return (cosines.max(axis=(2, 3)) * vehicle).sum() / jnp.maximum(vehicle.sum(), 1)
