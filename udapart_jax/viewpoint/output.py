"""Viewpoints as a CSV file, with a contact sheet beside it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image, ImageDraw, ImageFont, ImageOps

from udapart_jax import cache
from udapart_jax.data.collection import Item, Viewpoint
from udapart_jax.data.photos import SHEET_MARK, opened
from udapart_jax.data.tables import write_csv
from udapart_jax.data.viewpoints import viewpoint_row
from udapart_jax.data.views import Views
from udapart_jax.errors import InputError
from udapart_jax.evaluation.overlays import FONT
from udapart_jax.threads import in_threads
from udapart_jax.viewpoint.angles import Angles

TILE, CAPTION, COLUMNS, MOST_TILES = (160, 110), 32, 10, 400


class Estimates(NamedTuple):
    crops: Views
    azimuths: Angles
    confidences: Float[np.ndarray, " n"]
    found: Bool[np.ndarray, " n"]  # whether the photo shows a vehicle


def sheet_file(table: Path) -> Path:
    return table.with_name(f"{table.stem}-sheet.jpg")


def claim(table: Path) -> None:
    """Only an earlier result that nobody has edited may be replaced. Its sheet holds its digest."""
    if table.is_dir():
        raise InputError(
            f"{table}: is a folder; give a file as --out, such as {table / 'fine.csv'}"
        )
    mark, sheet = b"", sheet_file(table)
    if sheet.exists():
        with opened(sheet) as image:
            mark = image.info.get("comment", b"")
        if not mark.startswith(SHEET_MARK):
            raise InputError(f"{sheet}: would be overwritten; choose another --out")
    if table.is_file() and table.stat().st_size and mark != _mark_of(table):
        raise InputError(f"{table}: is yours, or was edited; move it, or choose another --out")


def write_estimates(table: Path, estimates: Estimates) -> None:
    """A photo with no vehicle keeps its row, with no azimuth."""

    def row(item: Item, azimuth: float, confidence: float, found: bool) -> dict[str, object]:
        angle = round(float(azimuth), 3) if found else None
        viewpoint = replace(item.viewpoint or Viewpoint(), azimuth=angle)
        sure = {"confidence": round(float(confidence * found), 3)}
        return viewpoint_row(replace(item, viewpoint=viewpoint)) | sure

    sheet, rows = contact_sheet(estimates), list(map(row, estimates.crops.items, *estimates[1:]))
    claim(table)
    write_csv(table, rows, ("file", "azimuth", "confidence"))
    with cache.replacing(sheet_file(table)) as scratch:
        sheet.save(scratch, quality=88, comment=_mark_of(table))


def contact_sheet(estimates: Estimates) -> Image.Image:
    """In the order of the azimuths. Of many photos, it shows an even selection."""
    crops, azimuths, confidences, found = estimates
    order = np.lexsort((-confidences, azimuths, ~found))
    order = order[np.linspace(0, len(order) - 1, min(len(order), MOST_TILES)).round().astype(int)]
    (width, height), crops = TILE, crops.take(order).at(max(TILE))
    height, font = height + CAPTION, ImageFont.truetype(FONT, 12)
    size = width * min(COLUMNS, len(order)), height * -(-len(order) // COLUMNS)
    sheet = Image.new("RGB", size, "white")
    tiles = in_threads(crops.__getitem__, range(len(crops)))
    for place, (index, item, crop) in enumerate(zip(order, crops.items, tiles, strict=True)):
        picture = Image.fromarray(crop["pixels"])
        picture = picture.resize((int(np.ceil(width * crop["aspect"].clip(0.1, 10))), width))
        tile = Image.new("RGB", (width - 4, height), "white")
        tile.paste(ImageOps.pad(picture, (tile.width, TILE[1]), color="white"))
        verdict = f"{azimuths[index]:g}°   {confidences[index]:.2f}"
        name = Path(item.name).name[-22:].encode(errors="replace").decode()
        caption = f"{verdict if found[index] else 'no vehicle'}\n{name}"
        ImageDraw.Draw(tile).text((2, TILE[1]), caption, "black", font, spacing=2)
        sheet.paste(tile, (place % COLUMNS * width + 2, place // COLUMNS * height))
    return sheet


def _mark_of(table: Path) -> bytes:
    return SHEET_MARK + cache.file_digest([table]).encode()
