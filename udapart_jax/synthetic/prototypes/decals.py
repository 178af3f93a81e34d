"""Artwork drawn flat, then wrapped onto a body: panes, doors, lamps and lettering.

Its edges stay crisp however coarse the body's mesh. Flat means in the xz plane; y counts layers,
higher ones lying over lower ones.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from string import ascii_uppercase

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from udapart_jax.synthetic.materials import Material
from udapart_jax.synthetic.mesh import Mesh, Values, join
from udapart_jax.synthetic.shapes import points, sheet

Span = tuple[float, float]


def patch(
    x: Span,
    z: Span,
    part: str,
    material: Material,
    layer: float = 1,
    rounding: float = 0.03,
    step: float = 0.08,
) -> Mesh:
    """A rounded rectangle. It can bend every `step`."""
    (left, right), (low, high) = sorted(x), sorted(z)
    radius = min(rounding, (right - left) / 2, (high - low) / 2)
    turn = np.linspace(0, np.pi / 2, 3, endpoint=False)
    rise, inset = radius * (1 - np.cos(turn)), radius * (1 - np.sin(turn))
    straight = np.linspace(low + radius, high - radius, 2 + int((high - low) / step))
    heights = np.concatenate([low + rise, straight, high - rise[::-1]])
    insets = np.concatenate([inset, 0 * straight, inset[::-1]])
    along = np.linspace(left + insets, right - insets, 2 + int((right - left) / step), axis=1)
    return sheet(points(along, layer, heights[:, None]), part, material)


def outlined(
    x: Span,
    z: Span,
    part: str,
    material: Material,
    rim: tuple[float, Material],
    layer: float = 1,
    rounding: float = 0.03,
    step: float = 0.08,
) -> Mesh:
    """A patch with a border of some width and material. It takes two layers."""
    inner_x, inner_z = ((min(span) + rim[0], max(span) - rim[0]) for span in (x, z))
    border = patch(x, z, part, rim[1], layer, rounding, step)
    return join([border, patch(inner_x, inner_z, part, material, layer + 1, rounding, step)])


def lettering(
    rng: Generator, x: Span, z: Span, part: str, material: Material, layer: float
) -> Mesh:
    """Random capitals that fill a rectangle."""
    wide, tall = x[1] - x[0], z[1] - z[0]
    count = int(np.clip(abs(wide / tall) * rng.uniform(0.8, 1.3), 2, 14))
    dots = np.hstack([_glyph(letter) for letter in rng.choice(list(ascii_uppercase), count)])
    # Text that always read backwards on a mirrored half would give its side away.
    dots = dots[:, :: rng.choice([1, -1])]
    row, column = np.nonzero(dots)
    up = 1 - (row[:, None] + np.array([0, 0, 1, 1])) / dots.shape[0]
    along = (column[:, None] + np.array([0, 1, 1, 0])) / dots.shape[1]
    corners = points(x[0] + wide * along, layer, z[0] + tall * up).reshape(-1, 3)
    faces = 4 * np.arange(len(row))[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]])
    return Mesh.of(corners, faces.reshape(-1, 3), part, material)


def wrapped(flat: Mesh, place: Callable[[Values, Values, Values], np.ndarray]) -> Mesh:
    """`place` takes x, layer and z to a point in space."""
    vertices = place(*flat.vertices.T)
    normals = Mesh.of(vertices, flat.faces, *flat.surfaces[0]).normals
    return replace(flat, vertices=vertices, normals=normals)


@cache
def _glyph(letter: str) -> np.ndarray:
    tile = Image.new("L", (6, 11))
    ImageDraw.Draw(tile).text((0, 0), letter, 255, ImageFont.load_default_imagefont())
    return np.asarray(tile)[2:-1] > 0
