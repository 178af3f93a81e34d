"""One labelled picture of one mesh. Everything random comes from the generator passed in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from udapart_jax.synthetic import shading
from udapart_jax.synthetic.camera import Camera, Window
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.scenery import Picture, backdrop, developed
from udapart_jax.synthetic.tracing import Tracer

_TO_LINEAR = (np.arange(256, dtype=np.float32) / 255) ** shading.GAMMA


@dataclass(frozen=True)
class Style:
    width: int = 448
    height: int = 320
    free_aspect: bool = True  # keep the number of pixels, but shape the picture to its framing
    distant: float = 0.2  # the share of pictures in which the vehicle is small
    close_ups: float = 0.08  # and in which only part of it shows
    bystanders: float = 0.35  # and with other vehicles behind, which count as background
    hidden: float = 0.0  # and with something in front of the vehicle
    pairs: float = 0.0  # and with a second vehicle beside it, labelled too
    empty: float = 0.0  # and with no vehicle at all
    margin: float = 0.1  # the usual room on each side, as a share of the vehicle's size
    room: tuple[float, float] = (0.25, 1.8)  # the least and most to the camera, in vehicle sizes
    square_on: float = 0.35  # the share of views near the front, the back or a side
    weathered: bool = False  # the second look, which stands in for photos


class Shot(NamedTuple):
    azimuth: float
    elevation: float
    camera: Camera
    window: Window
    height: int
    width: int


class Render(NamedTuple):
    picture: Picture
    mask: UInt8[np.ndarray, "h w"]


def posed_shot(tracer: Tracer, azimuth: float, elevation: float, style: Style) -> Shot:
    """A set view, from a middling distance, with the vehicle centred."""
    camera = _camera(tracer, azimuth, elevation, room=0.8, roll=0)
    outline = camera.outline(tracer.mesh.vertices[::3])
    return _framed(azimuth, elevation, camera, _grown(outline, np.full(4, style.margin)), style)


def random_view(rng: np.random.Generator, category: Category, style: Style) -> tuple[float, float]:
    """Azimuth and elevation."""
    square_on = rng.random() < style.square_on
    azimuth = 90 * rng.integers(4) + rng.normal(0, 5) if square_on else rng.uniform(0, 360)
    return float(azimuth % 360), rng.triangular(*category.elevations)


def random_shot(rng: np.random.Generator, tracer: Tracer, category: Category, style: Style) -> Shot:
    """The view is the generator's first draw, so `random_view` can tell it without a mesh."""
    azimuth, elevation = random_view(rng, category, style)
    room = np.exp(rng.uniform(*np.log(style.room)))
    camera = _camera(tracer, azimuth, elevation, room, roll=rng.normal(0, category.roll))
    outline = camera.outline(tracer.mesh.vertices[::3])
    kind = rng.random()
    if kind < style.distant:
        margins = rng.uniform(0, rng.uniform(0.3, 1.2), 4) * (0.6, 1.3, 0.6, 1.3)
    elif kind < style.distant + style.close_ups:
        lost = rng.uniform((0.3, 0), (0.7, 0.55))  # of the width and of the height
        margins = -(rng.dirichlet((0.5, 0.5), 2).T * lost).ravel()
    else:
        margins = style.margin * rng.uniform(-0.2, 2, 4)
    return _framed(azimuth, elevation, camera, _grown(outline, margins), style)


def render(
    rng: np.random.Generator,
    tracer: Tracer,
    shot: Shot,
    category: Category,
    style: Style,
    strips: Sequence[Picture] = (),
    others: Sequence[Render] = (),
) -> Render:
    """`strips` are pieces of real scenes for the background; `others` may stand in it."""
    size = shot.height, shot.width
    airborne = rng.random() < category.airborne or shot.camera.position[2] <= 0
    scene = backdrop(rng, *size, strips, sky=airborne)
    if rng.random() < style.empty:
        return Render(developed(rng, scene, style.weathered), np.zeros(size, np.uint8))
    light = shading.draw_light(rng, np.asarray(scene))
    rays = shot.camera.rays(shot.window, *size)
    if others and rng.random() < style.bystanders:
        _add_bystanders(rng, scene, others, tracer, shot)
    pixels = np.array(scene)
    if not airborne:
        pixels = (pixels * _ground_shadow(rng, tracer, shot, light)[..., None]).astype(np.uint8)

    hits = tracer.trace(shot.camera.position, rays.reshape(-1, 3))
    finish = shading.draw_finish(rng, tracer.mesh.surfaces)
    flat = pixels.reshape(-1, 3)
    colour = shading.shade(tracer, hits, _TO_LINEAR[flat.take(hits.ray, axis=0)], finish, light)
    flat[hits.ray] = 255 * np.tanh(1.25 * np.maximum(colour, 0)) ** np.float32(1 / shading.GAMMA)
    labels = np.array([category.parts.index(s.part) for s in tracer.mesh.surfaces], np.uint8)
    mask = np.zeros(len(flat), np.uint8)
    mask[hits.ray] = labels[hits.surface]
    drawn = Render(pixels, mask.reshape(size))
    if rng.random() < style.hidden:
        drawn = _partly_hidden(rng, drawn, np.asarray(backdrop(rng, *size, strips, sky=False)))
    drawn = drawn._replace(picture=developed(rng, Image.fromarray(drawn.picture), style.weathered))
    return _paired(drawn, others) if style.free_aspect and rng.random() < style.pairs else drawn


def _camera(tracer: Tracer, azimuth: float, elevation: float, room: float, roll: float) -> Camera:
    """`room` is the gap between camera and vehicle, in vehicle sizes: it sets the perspective."""
    half, centre = (tracer.high - tracer.low) / 2, (tracer.high + tracer.low) / 2
    towards = Camera.facing(centre, azimuth, elevation, 1).axes[2]
    distance = np.abs(towards) @ half + room * 2 * half.max()
    return Camera.facing(centre, azimuth, elevation, distance, roll)


def _grown(window: Window, margins: Float[np.ndarray, " 4"]) -> Window:
    size = window[2:] - window[:2]
    return window + margins * np.concatenate([-size, size])


def _framed(azimuth: float, elevation: float, camera: Camera, window: Window, style: Style) -> Shot:
    """Pixels stay square: either the picture takes the window's shape, or the window widens."""
    size = window[2:] - window[:2]
    pixels = np.array([style.width, style.height])
    if style.free_aspect:
        pixels = np.rint(size * np.sqrt(pixels.prod() / size.prod())).astype(int).clip(8)
    spare = ((size / pixels).max() * pixels / size - 1) / 2
    return Shot(azimuth, elevation, camera, _grown(window, np.tile(spare, 2)), *pixels[::-1])


def _ground_shadow(
    rng: np.random.Generator, tracer: Tracer, shot: Shot, light: shading.Light
) -> Float[np.ndarray, "h w"]:
    """The share of light left on the ground, traced coarsely, which also softens it."""
    rays = shot.camera.rays(shot.window, 56, 56).reshape(-1, 3)
    down = np.flatnonzero(rays[:, 2] < -1e-3)
    ground = shot.camera.position - rays[down] * shot.camera.position[2] / rays[down, 2:]
    left = np.ones(len(rays), np.float32)
    skylight = np.array([[0.5, 0.4, 1], [-0.5, 0.4, 1], [0.5, -0.4, 1], [-0.5, -0.4, 1]])
    strengths = [*[rng.uniform(0.12, 0.4)] * 4, 0.7 * light.sunlight[1]]
    for towards, strength in zip([*skylight, light.sun], strengths, strict=True):
        upwards = np.tile(towards.astype(np.float32), (len(down), 1))
        left[down[tracer.trace(ground, upwards).ray]] *= 1 - strength
    coarse = Image.fromarray(left.reshape(56, 56))
    return np.asarray(coarse.resize((shot.width, shot.height), Image.Resampling.BILINEAR))


def _add_bystanders(
    rng: np.random.Generator,
    scene: Image.Image,
    others: Sequence[Render],
    tracer: Tracer,
    shot: Shot,
) -> None:
    """Paste smaller vehicles beside and beyond the subject."""
    outline = shot.camera.outline(tracer.mesh.vertices[::3]).reshape(2, 2)
    corners = (outline - shot.window[:2]) / (shot.window[2:] - shot.window[:2]) * scene.size
    (left, top), (right, bottom) = corners
    for scale in np.sort(rng.uniform(0.15, 0.6, rng.integers(1, 4))):
        other = others[rng.choice(len(others))]
        cutout = Image.fromarray(np.dstack([other.picture, np.uint8(255) * (other.mask > 0)]))
        cutout = cutout.crop(cutout.getbbox())
        tall = max(2, int(scale * (bottom - top)))
        cutout = cutout.resize((max(2, tall * cutout.width // cutout.height), tall))
        x = rng.choice([left, right]) + rng.normal(0, 0.2) * (right - left) - cutout.width / 2
        y = top + rng.uniform(-0.15, 0.1) * (bottom - top)
        scene.paste(cutout, (int(x), int(y)), cutout)


def _partly_hidden(rng: np.random.Generator, drawn: Render, stuff: Picture) -> Render:
    """Behind a post, a bush or a passer-by: a tall oval of other scenery."""
    y, x = (np.linspace(0, 1, side) for side in drawn.mask.shape)
    middle, foot, wide, tall = rng.uniform((0, 0.6, 0.02, 0.2), (1, 1, 0.12, 0.8))
    hidden = ((x[None] - middle) / wide) ** 2 + ((y[:, None] - foot) / tall) ** 2 < 1
    return Render(np.where(hidden[..., None], stuff, drawn.picture), drawn.mask * ~hidden)


def _paired(drawn: Render, others: Sequence[Render]) -> Render:
    """Beside another picture, if the vehicle in one is about as large."""
    rows = len(drawn.mask)
    for other in others:
        size = other.mask.shape[1] * rows // len(other.mask), rows
        mask = np.asarray(Image.fromarray(other.mask).resize(size, Image.Resampling.NEAREST))
        if 0.6 < np.count_nonzero(drawn.mask) / (1 + np.count_nonzero(mask)) < 1 / 0.6:
            picture = np.asarray(Image.fromarray(other.picture).resize(size))
            return Render(np.hstack([drawn.picture, picture]), np.hstack([drawn.mask, mask]))
    return drawn
