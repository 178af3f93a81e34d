"""Light, colour and finish, drawn afresh for each picture. Colours here are linear RGB."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from udapart_jax.synthetic.materials import Material
from udapart_jax.synthetic.mesh import Surface, unit
from udapart_jax.synthetic.tracing import Hits, Tracer

GAMMA = 2.2
_PANORAMA = 96, 192  # rows from straight up to straight down, columns all round
_PATTERNS = ("plain", "slats", "facets", "lettering")


class Light(NamedTuple):
    sun: Float[np.ndarray, " 3"]  # towards it
    sunlight: Float[np.ndarray, " 3"]
    skylight: Float[np.ndarray, " 3"]
    panorama: Float[np.ndarray, "pixels 3"]  # what glossy surfaces mirror


class Finish(NamedTuple):
    """One row a surface."""

    colour: Float[np.ndarray, "s 3"]
    gloss: Float[np.ndarray, " s"]
    clear: Float[np.ndarray, " s"]
    pattern: np.ndarray
    grain: Float[np.ndarray, "32 32"]  # noise for the patterns
    pitch: Float[np.ndarray, " 2"]  # a grille's bars a metre, across and up


def draw_light(rng: np.random.Generator, scenery: UInt8[np.ndarray, "h w 3"]) -> Light:
    """Daylight, with `scenery` standing round the horizon."""
    rows, columns = _PANORAMA
    sun = unit(np.array([*rng.normal(size=2), rng.uniform(0.4, 2)], np.float32))
    tint = np.exp(rng.normal(0, 0.05) * np.array([1, 0, -1.3], np.float32))
    half = np.asarray(Image.fromarray(scenery).resize((columns // 2, rows))) / np.float32(255)
    around = np.concatenate([half, half[:, ::-1]], axis=1) ** GAMMA
    skyline = np.interp(np.arange(columns), np.linspace(0, columns, 24), rng.uniform(0.15, 0.5, 24))
    skyline -= rng.choice([0, 0, 0.15, 0.3])  # Trees and roofs reach overhead.
    up = np.linspace(0, 1, rows)[:, None]
    open_sky = np.clip((skyline - up) * 25, 0, 1)[..., None]
    blue = np.array([0.55, 0.75, 1.0]) ** rng.uniform(0, 1)
    sky = rng.uniform(0.7, 2.0) * blue * (0.7 + 0.6 * around[::-1].mean(axis=2, keepdims=True))
    panorama = open_sky * sky + (1 - open_sky) * around * np.where(up > 0.5, 0.55, 0.9)[..., None]
    return Light(
        sun,
        np.float32(rng.uniform(0.05, 0.7)) * tint,
        np.float32(rng.uniform(0.5, 0.95)) / tint,
        panorama.reshape(-1, 3).astype(np.float32),
    )


def draw_finish(rng: np.random.Generator, surfaces: Sequence[Surface]) -> Finish:
    def draw(material: Material) -> tuple[float, ...]:
        colour = material.colours[rng.integers(len(material.colours))]
        if rng.random() < material.any_colour:
            colour = colorsys.hsv_to_rgb(
                rng.random(), rng.uniform(0.3, 0.95), rng.uniform(0.25, 0.9)
            )
        linear = np.array(colour) ** GAMMA * rng.uniform(0.85, 1.1)
        gloss, clear = rng.uniform(*material.gloss), rng.uniform(*material.clear)
        return (*linear, gloss, clear, _PATTERNS.index(material.pattern))

    drawn = {material: draw(material) for material in dict.fromkeys(s.material for s in surfaces)}
    table = np.array([drawn[surface.material] for surface in surfaces], np.float32)
    pitch = np.array([rng.uniform(8, 25) * (rng.random() < 0.45), rng.uniform(12, 32)], np.float32)
    grain = rng.random((32, 32), np.float32)
    gloss, clear, pattern = table[:, 3:].T
    return Finish(table[:, :3].copy(), gloss, clear, pattern, grain, pitch)


def shade(
    tracer: Tracer, hits: Hits, behind: Float[np.ndarray, "n 3"], finish: Finish, light: Light
) -> Float[np.ndarray, "n 3"]:
    """The colour of each hit. `behind` is what its ray would see without the vehicle."""
    colour = _diffuse(hits, finish, light)
    glass = np.flatnonzero(finish.clear[hits.surface] > 0)
    if glass.size:
        direction = hits.direction[glass]
        inner = tracer.trace(hits.point[glass] + 0.01 * direction, direction)
        through = 0.7 * behind[glass]
        far_pane = finish.clear[inner.surface][:, None]
        # Seen from inside, paint is trim: grey and dim.
        trim = 0.25 * np.minimum(_diffuse(inner, finish, light).mean(axis=1, keepdims=True), 0.2)
        through[inner.ray] = np.where(far_pane > 0, far_pane * through[inner.ray], trim)
        colour[glass] += finish.clear[hits.surface[glass]][:, None] * through

    facing = -np.einsum("ni,ni->n", hits.normal, hits.direction)
    mirrored = hits.direction + (2 * facing)[:, None] * hits.normal
    rows, columns = _PANORAMA
    row = (np.arccos(np.clip(mirrored[:, 2], -1, 1)) * ((rows - 1) / np.pi)).astype(np.int32)
    turn = np.arctan2(mirrored[:, 1], mirrored[:, 0]) + np.pi
    column = (turn * ((columns - 1) / (2 * np.pi))).astype(np.int32)
    gloss = finish.gloss[hits.surface]
    share = gloss + np.minimum(8 * gloss, 0.55 * (1 - gloss)) * (1 - facing) ** 4
    glint = np.clip((mirrored @ light.sun - 0.97) * 33, 0, 1) ** 3 * 8 * light.sunlight[1]
    reflection = light.panorama.take(row * columns + column, axis=0) + glint[:, None]
    return colour + share[:, None] * (reflection - colour)


def _diffuse(hits: Hits, finish: Finish, light: Light) -> Float[np.ndarray, "n 3"]:
    near_ground = np.clip(0.55 + 0.7 * hits.point[:, 2], 0.55, 1)
    sky = (0.68 + 0.42 * hits.normal[:, 2]) * near_ground
    sun = np.maximum(hits.normal @ light.sun, 0)
    lit = np.stack([sky, sun], axis=1) * _pattern(hits, finish)[:, None]
    return finish.colour.take(hits.surface, axis=0) * (lit @ [light.skylight, light.sunlight])


def _pattern(hits: Hits, finish: Finish) -> Float[np.ndarray, " n"]:
    """How much of its colour each hit keeps."""
    kind = finish.pattern[hits.surface]
    marked = np.flatnonzero(kind)
    x, y, z = hits.point[marked].T

    def noise(across: np.ndarray, up: np.ndarray) -> np.ndarray:
        return finish.grain[np.floor(across).astype(int) % 32, np.floor(up).astype(int) % 32]

    bars = ((z + 0.25 * y * y) * finish.pitch[1] % 1 < 0.4) | (
        (y * finish.pitch[0] + 0.5) % 1 < 0.25
    )
    facets = noise(20 * (np.abs(y) + 0.7 * x), 35 * z + 9 * x)
    letters = (noise(60 * (x + y), 22 * z) < 0.4) & ((x + y) * 15 % 1 < 0.7)
    keeps = np.ones(len(kind), np.float32)
    keeps[marked] = np.choose(
        kind[marked].astype(int) - 1, [0.03 + bars, 0.35 + facets, 1 - 0.9 * letters]
    )
    return keeps
