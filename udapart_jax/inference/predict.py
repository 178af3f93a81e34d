"""Prediction, as one JAX function from pixels to labels."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from udapart_jax.data.augment import augment_pixels
from udapart_jax.data.views import WHOLE
from udapart_jax.inference.network import Network, cut
from udapart_jax.matching import locate
from udapart_jax.models.convolution import enlarged_planes
from udapart_jax.parallel import Tree

# In sides of the network's input: the squashed photo keeps enough detail to zoom into.
CANVAS = 3
LABELS = 2


class Prediction(NamedTuple):
    labels: UInt8[Array, "b s s"]
    windows: Float[Array, "b 4"]  # where they lie in the photo; the rest is background


def canvas_side(network: Network, zoom: int) -> int:
    return CANVAS * network.size if zoom else network.size


def predict(
    weights: Tree,
    canvases: UInt8[Array, "b c c 3"],
    aspects: Float[Array, " b"],
    *,
    network: Network,
    zoom: int,
    every: bool,
) -> Prediction:
    """A first look finds the subjects; a second, `zoom` pixels a side, looks at them closely.

    Unless `every` is set, vehicles that are not subjects stay background.
    """

    def look(network: Network, windows: Float[Array, "b 4"]) -> Float[Array, "b g g parts"]:
        sides = windows[:, 2:] - windows[:, :2]
        seen = aspects * sides[:, 0] / sides[:, 1]
        pixels = jax.vmap(partial(_framed, network))(canvases, windows, seen)
        encoded = network.encode(weights.get("frozen"), pixels)
        return network.probabilities(weights["trained"], pixels, encoded, seen)

    windows = jnp.tile(WHOLE, (len(canvases), 1))
    probabilities = look(network, windows)
    subjects = jax.vmap(partial(_subjects, every=every))
    if zoom:
        windows = jax.vmap(lambda mask: locate.with_margin(locate.box(mask), 0.08))(
            subjects(probabilities)
        )
        close = look(network.at(zoom), windows)
        from_afar = jax.vmap(partial(cut, side=close.shape[1]))(probabilities, windows)
        # The first look counts for as much as it saw of the subject.
        share = jnp.sqrt((windows[:, 2:] - windows[:, :2]).prod(axis=1))[:, None, None, None] / 2
        probabilities = share * from_afar + (1 - share) * close
    background = jax.nn.one_hot(0, len(network.parts))[None, None, None]
    probabilities = jnp.where(subjects(probabilities)[..., None], probabilities, background)
    side = LABELS * network.size
    labels = jax.lax.map(lambda x: _labels(enlarged_planes(x, side, side)), probabilities)
    return Prediction(labels.astype(jnp.uint8), windows)


def _framed(network: Network, canvas: Array, window: Array, aspect: Array) -> Array:
    pixels = canvas
    if len(canvas) != network.size:
        pixels = cut(canvas.astype(jnp.float32), window, network.size, "cubic")
        pixels = jnp.rint(pixels.clip(0, 255)).astype(jnp.uint8)
    return augment_pixels(jax.random.key(0), pixels, aspect, network.framing, network.size)


def _subjects(probabilities: Float[Array, "g g parts"], every: bool) -> Array:
    """Grown by a cell first, which joins mirrors and thin parts to their vehicle."""
    return locate.subjects(locate.grown(probabilities[..., 0] <= 0.5), every).all


def _labels(probabilities: Float[Array, "h parts w"]) -> Array:
    """Background must beat all parts together: doubt about which part it is erases no thin one."""
    # XLA's argmax is ten times slower on a CPU than this.
    labels, best = jnp.ones_like(probabilities[:, 1], jnp.int32), probabilities[:, 1]
    for part in range(2, probabilities.shape[1]):
        labels = jnp.where(probabilities[:, part] > best, part, labels)
        best = jnp.maximum(best, probabilities[:, part])
    return jnp.where(probabilities[:, 0] > 0.5, 0, labels)
