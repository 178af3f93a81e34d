"""Augmentation of one example, as a pure function of a key.

A picture arrives squashed to a square, with its true aspect beside it. Places are (x, y), with
±1 at the outer edges. What falls outside the picture is grey, and its label is IGNORE.
"""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float, UInt8

from udapart_jax.parts import IGNORE, can_mirror, mirror_table


@dataclass(frozen=True)
class Augment:
    """The defaults change nothing. With neither edge set, the picture fills the square."""

    short_edge: int = 0  # pixels, before scaling; less if the picture would not fit
    long_edge: int = 0
    flip: float = 0.0  # the chance of a mirror image
    scale: tuple[float, float] = (1.0, 1.0)
    stretch: float = 0.0  # the most that the aspect changes, as a logarithm
    rotation: float = 0.0  # the most degrees of rotation, and of shear
    colour: float = 0.0  # the most that brightness, contrast and saturation change, likewise
    blur: float = 0.0  # the largest sigma, in pixels
    noise: float = 0.0  # the largest sigma, of a range of 1

    def plain(self, mirrored: bool = False) -> "Augment":
        """The same framing, with nothing left to chance."""
        return Augment(self.short_edge, self.long_edge, flip=float(mirrored))

    def safe_for(self, parts: tuple[str, ...]) -> "Augment":
        return self if can_mirror(parts) else replace(self, flip=0.0)


def coverage(aspect: Float[Array, ""], settings: Augment, size: int) -> Float[Array, " 2"]:
    """The picture's width and height, as shares of the `size` square that it is drawn in."""
    sides = jnp.stack([aspect, jnp.ones_like(aspect)])
    if settings.long_edge:
        return sides / sides.max() * settings.long_edge / size
    if settings.short_edge:
        return sides * jnp.minimum(settings.short_edge / size / sides.min(), 1 / sides.max())
    return jnp.ones(2)


def augment_pixels(
    key: Array, pixels: UInt8[Array, "s s 3"], aspect: Array, settings: Augment, size: int
) -> UInt8[Array, "size size 3"]:
    if settings == Augment() and len(pixels) == size:
        return pixels
    spots, _ = places(key, aspect, settings, size, size)
    picture = _recoloured(jax.random.fold_in(key, 1), _sampled(pixels / 255, spots), settings)
    picture = jnp.where(_inside(spots)[..., None], picture, 0.5)
    return jnp.rint(255 * picture.clip(0, 1)).astype(jnp.uint8)


def augment_labels(
    key: Array,
    labels: UInt8[Array, "s s"],
    aspect: Array,
    settings: Augment,
    size: int,
    side: int,
    parts: tuple[str, ...],
) -> UInt8[Array, "side side"]:
    """The labels of `augment_pixels` with the same key. A flip exchanges left and right."""
    spots, flipped = places(key, aspect, settings, size, side)
    moved = map_coordinates(labels, _indices(spots, len(labels)), 0, "nearest")
    moved = jnp.where(flipped, jnp.asarray(mirror_table(parts))[moved], moved)
    return jnp.where(_inside(spots), moved, IGNORE)


def undone(
    key: Array, x: Float[Array, "g g c"], aspect: Array, settings: Augment, size: int
) -> Float[Array, "g g c"]:
    """A map over an augmented picture, put back over the picture; zero where it was out of view."""
    # The map is affine, so three places of a 2×2 grid, which are one unit apart, give it whole.
    corners, _ = places(key, aspect, settings, size, 2)
    axes = jnp.stack([corners[0, 1] - corners[0, 0], corners[1, 0] - corners[0, 0]])
    wanted, _ = places(key, aspect, Augment(), size, len(x))
    spots = (wanted - corners.mean(axis=(0, 1), keepdims=True)) @ jnp.linalg.inv(axes)
    return jnp.where(_inside(spots)[..., None], _sampled(x, spots), 0)


def places(
    key: Array, aspect: Array, settings: Augment, size: int, side: int
) -> tuple[Float[Array, "side side 2"], Array]:
    """Where in the picture each output pixel lies, and whether it is mirrored."""
    flip, scale, stretch, turn, shear, *shift = jax.random.uniform(key, (7,), minval=-1)
    flipped = (flip + 1) / 2 < settings.flip
    least, most = settings.scale
    zoom = least + (most - least) * (scale + 1) / 2
    covered = coverage(aspect, settings, size) * zoom
    covered *= jnp.exp(settings.stretch * stretch * jnp.array([0.5, -0.5]))
    offset = jnp.stack(shift) * jnp.abs(covered - 1) * (least != most)
    a, b = jnp.radians(settings.rotation) * jnp.stack([turn, turn + shear / 2])
    steps = (jnp.arange(side) + 0.5) * 2 / side - 1
    u, v = jnp.meshgrid(steps, steps)
    x = (u * jnp.cos(a) - v * jnp.sin(b) + offset[0]) / covered[0]
    y = (u * jnp.sin(a) + v * jnp.cos(b) + offset[1]) / covered[1]
    return jnp.stack([jnp.where(flipped, -x, x), y], axis=-1), flipped


def _sampled(x: Float[Array, "s s c"], spots: Float[Array, "h w 2"]) -> Float[Array, "h w c"]:
    indices = _indices(spots, len(x))
    return jax.vmap(lambda plane: map_coordinates(plane, indices, 1, "nearest"), 2, 2)(x)


def _indices(spots: Float[Array, "h w 2"], side: int) -> list[Array]:
    return [(spots[..., axis] + 1) * side / 2 - 0.5 for axis in (1, 0)]


def _inside(spots: Float[Array, "h w 2"]) -> Array:
    return jnp.abs(spots).max(axis=-1) <= 1


def _recoloured(key: Array, picture: Float[Array, "s s 3"], settings: Augment) -> Array:
    colour_key, amount_key, noise_key = jax.random.split(key, 3)
    blur, noise = jax.random.uniform(amount_key, (2,)) ** 2
    if settings.colour:
        light, contrast, saturation = jnp.exp(
            settings.colour * jax.random.uniform(colour_key, (3,), minval=-1)
        )
        grey = picture.mean(axis=-1, keepdims=True)
        picture = light * (picture + (saturation - 1) * (picture - grey))
        picture += (contrast - 1) * (picture - picture.mean())
    if settings.blur:
        picture = _blurred(picture, 1e-3 + blur * settings.blur, round(2 * settings.blur + 0.5))
    if settings.noise:
        picture += noise * settings.noise * jax.random.normal(noise_key, picture.shape)
    return picture


def _blurred(picture: Float[Array, "s s 3"], sigma: Array, reach: int) -> Float[Array, "s s 3"]:
    """As shifted sums: XLA's depthwise convolutions are slow on CPUs."""
    taps = jax.nn.softmax(-0.5 * (jnp.arange(-reach, reach + 1) / sigma) ** 2)
    for _ in range(2):
        padded = jnp.pad(picture, ((reach, reach), (0, 0), (0, 0)), mode="edge")
        rows = [tap * padded[start : start + len(picture)] for start, tap in enumerate(taps)]
        picture = sum(rows[1:], rows[0]).swapaxes(0, 1)
    return picture
