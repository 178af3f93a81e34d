"""Prediction, as one JAX function from pixels to labels."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8
from ml_collections import ConfigDict

from udapart_jax.data.augment import augment_pixels
from udapart_jax.data.views import WHOLE
from udapart_jax.inference.likeness import likeness
from udapart_jax.inference.network import Network, cut
from udapart_jax.matching import locate
from udapart_jax.models.convolution import enlarging
from udapart_jax.parallel import Tree, stored

# In sides of the network's input: the squashed photo keeps enough detail to zoom into.
CANVAS = 3
LABELS = 2


class Prediction(NamedTuple):
    labels: UInt8[Array, "b s s"]
    windows: Float[Array, "b 4"]  # where they lie in the photo; the rest is background
    # Over the cells that each part wins: their probabilities of each part, summed.
    beliefs: Float[Array, "b winner parts"]


def settings_of(config: ConfigDict) -> dict[str, Any]:
    """The keywords of `predict`, but for the network."""
    every = config.subjects == "all"
    return {"zoom": config.model.zoom, "every": every, "first_look": config.first_look}


def canvas_side(network: Network, zoom: int) -> int:
    return CANVAS * network.size if zoom else network.size


def predict(
    weights: Tree,
    canvases: UInt8[Array, "b c c 3"],
    aspects: Float[Array, " b"],
    extents: Float[Array, "b 2"] | None = None,
    *,
    network: Network,
    zoom: int,
    every: bool,
    first_look: float,
) -> Prediction:
    """A first look finds the subjects; a second, `zoom` pixels a side, looks at them closely.

    `extents` are the shares of its canvas's width and height that each photo takes, from the top
    left. Unless `every` is set, vehicles that are not subjects stay background.
    """

    def look(network: Network, windows: Float[Array, "b 4"]) -> tuple[Array, Array]:
        sides = windows[:, 2:] - windows[:, :2]
        seen = aspects * sides[:, 0] / sides[:, 1]
        there = windows if extents is None else windows * jnp.tile(extents, 2)
        crops = (
            jax.vmap(partial(_cropped, side=network.size))(canvases, there) if zoom else canvases
        )
        pixels = jax.vmap(partial(_framed, network))(crops, seen)
        encoded = network.encode(weights.get("frozen"), pixels)
        probabilities, deep = network.seen(weights["trained"], pixels, encoded, seen)
        if "templates" not in weights:
            return probabilities, jnp.ones(len(pixels), bool)
        alike = likeness(network.unframed(deep, seen), probabilities, weights["templates"]["parts"])
        return probabilities, alike >= weights["templates"]["least"]

    windows = jnp.tile(WHOLE, (len(canvases), 1))
    probabilities, is_vehicle = look(network, windows)
    subjects = jax.vmap(partial(_subjects, every=every))
    if zoom:
        windows = jax.vmap(lambda mask: locate.with_margin(locate.box(mask), 0.08))(
            subjects(probabilities)
        )
        close, from_close = look(network.at(zoom), windows)
        is_vehicle |= from_close
        from_afar = jax.vmap(partial(cut, side=close.shape[1]))(probabilities, windows)
        # The first look counts for as much as it saw of the subject.
        share = jnp.sqrt((windows[:, 2:] - windows[:, :2]).prod(axis=1))[:, None, None, None]
        share *= first_look
        probabilities = share * from_afar + (1 - share) * close
    background = jax.nn.one_hot(0, len(network.parts))[None, None, None]
    shown = subjects(probabilities) & is_vehicle[:, None, None]
    probabilities = jnp.where(shown[..., None], probabilities, background)
    factor = round(LABELS * network.size / probabilities.shape[1])
    labels = jax.lax.map(lambda x: _labels(x, factor), probabilities)
    wins = probabilities == probabilities.max(axis=-1, keepdims=True)
    beliefs = jnp.einsum("bhwk,bhwp->bkp", wins.astype(jnp.float32), probabilities)
    return Prediction(labels.astype(jnp.uint8), windows, beliefs)


def _cropped(canvas: Array, window: Array, side: int) -> UInt8[Array, "side side 3"]:
    pixels = cut(canvas.astype(jnp.float32), window, side, "cubic")
    return jnp.rint(pixels.clip(0, 255)).astype(jnp.uint8)


def _framed(network: Network, pixels: Array, aspect: Array) -> Array:
    return augment_pixels(jax.random.key(0), pixels, aspect, network.framing, network.size)


def _subjects(probabilities: Float[Array, "g g parts"], every: bool) -> Array:
    """Grown by a cell first, which joins mirrors and thin parts to their vehicle."""
    return locate.subjects(locate.grown(probabilities[..., 0] <= 0.5), every).all


def _labels(probabilities: Float[Array, "g g parts"], factor: int) -> Array:
    """Of the probabilities enlarged bilinearly, which are never held in memory.

    Background must beat all parts together: doubt about which part it is erases no thin one.
    """
    grid, _, parts = probabilities.shape
    planes = jnp.pad(probabilities.transpose(2, 0, 1), ((0, 0), (1, 1), (0, 0)), mode="edge")
    wide = stored(planes.reshape(-1, grid) @ enlarging(grid, grid * factor).T)
    wide, shares = wide.reshape(parts, grid + 2, 1, -1), enlarging(3, 3 * factor)[factor:-factor]

    def enlarged(part: int) -> Float[Array, "g factor side"]:
        above, level, below = (
            shares[None, :, n, None] * wide[part, n : n + grid] for n in range(3)
        )
        return above + level + below

    # XLA's argmax is ten times slower on a CPU than this.
    labels, best = jnp.uint8(1), enlarged(1)
    for part in range(2, parts):
        own = enlarged(part)
        labels, best = jnp.where(own > best, jnp.uint8(part), labels), jnp.maximum(best, own)
    return jnp.where(enlarged(0) > 0.5, 0, labels).reshape(grid * factor, -1)
