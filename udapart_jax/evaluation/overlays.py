"""A photo with its parts coloured, above a legend of those that show."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import distribution

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw, ImageFont

from udapart_jax.parts import IGNORE, palette

LEAST_WIDTH = 480  # smaller photos are enlarged, to leave the legend room
# Pillow's own font has no accented letters.
FONT = str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"))


def overlay(
    picture: UInt8[np.ndarray, "h w 3"],
    mask: UInt8[np.ndarray, "rows columns"],
    parts: Sequence[str],
) -> Image.Image:
    photo = Image.fromarray(picture)
    if max(photo.size) < LEAST_WIDTH:
        photo = photo.resize(tuple(side * LEAST_WIDTH // max(photo.size) for side in photo.size))  # type: ignore[arg-type]
    photo = coloured(photo, mask)
    shown = np.flatnonzero(Image.fromarray(mask).histogram()[1 : len(parts)]) + 1
    legend = _legend({part: parts[part] for part in shown.tolist()}, max(photo.width, LEAST_WIDTH))
    sheet = Image.new("RGB", (legend.width, photo.height + legend.height), "white")
    sheet.paste(photo)
    sheet.paste(legend, (0, photo.height))
    return sheet


def coloured(photo: Image.Image, mask: UInt8[np.ndarray, "rows columns"]) -> Image.Image:
    colours = Image.fromarray(mask).resize(photo.size, Image.Resampling.NEAREST)
    labels = np.asarray(colours)
    colours.putpalette(palette().tobytes())
    around = np.pad(labels, ((0, 1), (0, 1)), mode="edge")
    edges = (labels != around[1:, :-1]) | (labels != around[:-1, 1:])
    opacity = np.where(edges, np.uint8(230), np.uint8(125)) * ((labels > 0) & (labels != IGNORE))
    return Image.composite(colours.convert("RGB"), photo, Image.fromarray(opacity))


def _legend(names: dict[int, str], width: int) -> Image.Image:
    size = max(12, width // 64)
    line, texts = size * 3 // 2, {part: _text(name, size) for part, name in names.items()}
    column = max((text.width for text in texts.values()), default=0) + 2 * line
    columns = max(1, width // column)
    legend = Image.new("RGB", (width, line * max(1, -(-len(names) // columns)) + size), "white")
    if not names:
        legend.paste(_text("no vehicle found", size), (size // 2, size // 2))
    for place, (part, text) in enumerate(texts.items()):
        x, y = place % columns * column + size // 2, place // columns * line + size // 2
        legend.paste(tuple(palette()[part].tolist()), (x, y + 1, x + size + 1, y + size + 2))
        legend.paste(text, (x + line, y))
    return legend


@lru_cache(1024)
def _text(words: str, size: int) -> Image.Image:
    """Remembered, because drawing text holds every other thread up."""
    font = ImageFont.truetype(FONT, size)
    image = Image.new("RGB", (int(font.getlength(words)) + 1, size * 3 // 2), "white")
    ImageDraw.Draw(image).text((0, 0), words, "black", font)
    return image
