"""What lies behind a vehicle, and what a camera does to a picture."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageDraw, ImageFilter

Picture = UInt8[np.ndarray, "h w 3"]


def backdrop(
    rng: np.random.Generator, height: int, width: int, strips: Sequence[Picture], sky: bool
) -> Image.Image:
    """Scenery above a horizon and ground below it, cut from `strips` of real scenes, if any."""
    if rng.random() < 0.08:
        return Image.new("RGB", (width, height), (int(rng.choice([255, 255, 235, 200, 30])),) * 3)
    if sky:
        return _mottled(rng, height, width, (150, 180, 220), 25, detail=0.3)
    horizon = int(height * rng.uniform(0.3, 0.7))
    picture = Image.new("RGB", (width, height))
    if strips and rng.random() < 0.85:
        for top, bottom in ((0, horizon), (horizon, height)):
            picture.paste(_cut(rng, strips[rng.choice(len(strips))], bottom - top, width), (0, top))
        return picture
    picture.paste(_skyline(rng, horizon, width))
    ground = (70, 100, 50) if rng.random() < 0.2 else np.full(3, rng.uniform(60, 180))
    picture.paste(_mottled(rng, height - horizon, width, ground, 14), (0, horizon))
    return picture


def developed(rng: np.random.Generator, picture: Image.Image, weathered: bool) -> Picture:
    """With a lens's softness and a sensor's noise. `weathered` adds haze, stains and a cast."""
    softness = rng.uniform(0.9, 1.5) if weathered else rng.uniform(0.4, 0.8)
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(softness)), np.float32)
    if weathered:
        stains = _mottled(rng, picture.height, picture.width, (150, 130, 100), 70)
        pixels = 0.62 * pixels + 0.38 * np.asarray(stains, np.float32)
    grain = rng.random((picture.height, picture.width, 1), np.float32) - 0.5
    return np.clip(pixels + grain * rng.uniform(0, 30 if weathered else 10), 0, 255).astype(
        np.uint8
    )


def _cut(rng: np.random.Generator, strip: Picture, height: int, width: int) -> Image.Image:
    """Part of a strip, repeated in mirror image rather than stretched far."""
    scale = max(width / strip.shape[1], min(height / strip.shape[0], 1.5)) * rng.uniform(1, 1.4)
    rows, columns = max(1, int(height / scale)), max(1, int(width / scale))
    tall = np.pad(strip, ((0, max(0, rows - len(strip))), (0, 0), (0, 0)), mode="symmetric")
    top, left = rng.integers(np.array(tall.shape[:2]) - (rows, columns) + 1)
    piece = tall[top : top + rows, left : left + columns][:, :: rng.choice([1, -1])]
    return Image.fromarray(piece).resize((width, height), Image.Resampling.BILINEAR)


def _mottled(
    rng: np.random.Generator,
    height: int,
    width: int,
    colour: Sequence[float] | Float[np.ndarray, " 3"],
    spread: float,
    detail: float = 0.7,
) -> Image.Image:
    noise = np.zeros((96, 96), np.float32)
    for octave, cells in enumerate((4, 12, 32, 96)):
        coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
        noise += detail**octave * np.asarray(coarse.resize((96, 96), Image.Resampling.BILINEAR))
    pixels = np.clip(
        np.asarray(colour) + rng.normal(0, 6) * np.array([1, 0.2, -1]) + spread * noise[..., None],
        0,
        255,
    )
    return Image.fromarray(pixels.astype(np.uint8)).resize(
        (width, height), Image.Resampling.BILINEAR
    )


def _skyline(rng: np.random.Generator, height: int, width: int) -> Image.Image:
    """Sky, with blocks, poles and bushes before it."""
    picture = _mottled(rng, height, width, (185, 200, 220), 15, detail=0.3)
    draw = ImageDraw.Draw(picture)
    for _ in range(rng.integers(5, 50)):
        x, y = rng.uniform(-0.1, 1) * width, rng.uniform(0, 0.9) * height
        wide, tall = rng.uniform(0.05, 0.55, 2) ** 2 * width
        colour = tuple(np.clip(rng.normal(rng.uniform(30, 210), 18, 3), 0, 255).astype(int))
        if rng.random() < 0.7:
            draw.rectangle((x, y, x + wide, y + 2 * tall), colour, "black", int(rng.integers(2)))
        else:
            bush = _mottled(rng, 1 + int(tall), 1 + int(wide), (60, 90, 45), 25, detail=1)
            shape = Image.radial_gradient("L").resize(bush.size).point(lambda v: 255 * (v < 170))
            picture.paste(bush, (int(x), int(y)), shape)
    return picture
