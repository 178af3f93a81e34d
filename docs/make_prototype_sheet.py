"""Draws every built-in prototype beside its parts: python docs/make_prototype_sheet.py"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from udapart_jax.parts import BACKGROUND, PARTS, palette
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.prototypes import built_in
from udapart_jax.synthetic.renderer import Style, posed_shot, render
from udapart_jax.synthetic.tracing import Tracer

WIDTH, HEIGHT, CAPTION = 300, 190, 26
COLUMNS = 3
AZIMUTHS = (45, 315, 40, 300, 125)
PAPER = 245


def tile(category: Category, name: str, azimuth: float) -> Image.Image:
    """Of a few individuals, one with the commonest set of parts and no rider."""
    meshes = [category.prototypes[name](np.random.default_rng(seed)) for seed in range(16)]
    parts = [{surface.part for surface in mesh.surfaces} for mesh in meshes]
    seed = int(np.argmax([parts.count(own) * (BACKGROUND not in own) for own in parts]))
    tracer = Tracer(meshes[seed])
    # At twice the size, for smooth edges.
    style = Style(2 * WIDTH, 2 * HEIGHT, free_aspect=False, margin=0.04, empty=0)
    rng = np.random.default_rng([seed, *name.encode()])
    picture, mask = render(rng, tracer, posed_shot(tracer, azimuth, 10, style), category, style)
    vehicle = mask[..., None] > 0
    overlay = 0.7 * palette()[mask] + 0.3 * picture
    pair = np.hstack([np.where(vehicle, view, PAPER) for view in (picture, overlay)])
    framed = Image.new("RGB", (2 * WIDTH, HEIGHT + CAPTION), (PAPER,) * 3)
    framed.paste(Image.fromarray(pair.astype(np.uint8)).reduce(2), (0, CAPTION))
    caption = f"{category.name}: {name}"
    ImageDraw.Draw(framed).text((8, 6), caption, "black", ImageFont.load_default(17))
    return framed


def main() -> None:
    tiles = [
        np.asarray(tile(category, name, azimuth))
        for category in map(built_in, PARTS)
        for name, azimuth in zip(category.prototypes, AZIMUTHS, strict=False)
    ]
    rows = [np.hstack(tiles[i : i + COLUMNS]) for i in range(0, len(tiles), COLUMNS)]
    Image.fromarray(np.vstack(rows)).save(Path(__file__).with_name("prototypes.jpg"), quality=88)


if __name__ == "__main__":
    main()
