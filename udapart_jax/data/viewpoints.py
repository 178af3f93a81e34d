"""The viewpoint CSV: `file`, then `azimuth` or `view`; perhaps `elevation`, a box, `prototype`."""

import math
import os
import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from udapart_jax.data.collection import Collection, Viewpoint, listing
from udapart_jax.data.files import plain_name
from udapart_jax.data.photos import Box
from udapart_jax.data.tables import read_csv, write_csv
from udapart_jax.errors import InputError
from udapart_jax.progress import log

__all__ = ["VIEWS", "viewpoint_rows", "with_viewpoints", "write_csv"]

VIEWS = {"front": 0.0, "left": 90.0, "back": 180.0, "right": 270.0}
_FILE = ("file", "filename", "file_name")
_CORNERS = ("x0", "y0", "x1", "y1")


def with_viewpoints(collection: Collection, csv_path: Path | str) -> Collection:
    """The collection with the table's viewpoints, boxes and prototypes.

    Items that no row names stay as they are. A row may name a photo outside the collection, which
    may be a sample, but not one that does not exist.
    """
    table = Path(csv_path)
    real_folder = cache(os.path.realpath)

    def spelling(path: Path) -> str:
        return plain_name(f"{real_folder(path.parent)}/{path.name}")

    items = list(collection.items)
    by_name = {plain_name(item.name): i for i, item in enumerate(items)}
    by_path = {spelling(item.path): i for i, item in enumerate(items) if item.crop is None}
    bases = (collection.place, collection.place / "images", table.parent)
    found: dict[int, dict[str, Any]] = {}
    for where, row in read_csv(table, _FILE):
        if not row.keys() & {"azimuth", "view"}:
            raise InputError(f"{table}: needs an `azimuth` or a `view` column")
        name = plain_name(next(row[key] for key in _FILE if key in row))
        index = by_name.get(name)
        if index is None:
            paths = [base / name for base in bases]
            index = next((by_path[key] for key in map(spelling, paths) if key in by_path), None)
            if index is None and not any(map(os.path.isfile, paths)):
                raise InputError(f"{where}: no photo is named {name!r} in {collection.place}")
        facts = _facts(where, row)
        if index is not None and found.setdefault(index, facts) != facts:
            raise InputError(f"{where}: {name} has an earlier row that says otherwise")
    if not found:
        raise InputError(f"{table}: names none of the photos in {collection.place}")
    if blank := [items[index].name for index, facts in found.items() if "viewpoint" not in facts]:
        log.warning("%s: no azimuth or view for %s", table, listing(blank))
    for index, facts in found.items():
        items[index] = replace(items[index], **facts)
    return replace(collection, items=tuple(items))


def viewpoint_rows(collection: Collection) -> list[dict[str, Any]]:
    """The rows that `with_viewpoints` would turn back into the items' viewpoints and boxes."""
    return [
        {
            "file": item.name,
            **{key: value for key, value in vars(item.viewpoint).items() if value is not None},
            **dict(zip(_CORNERS, item.box or (), strict=False)),
        }
        for item in collection.items
        if item.viewpoint
    ]


def _facts(where: str, row: dict[str, str]) -> dict[str, Any]:
    """The fields of an item that the row fills."""
    azimuth, elevation = (_number(where, row, column) for column in ("azimuth", "elevation"))
    if elevation is not None and abs(elevation) > 90:
        raise InputError(f"{where}: the elevation {elevation:g} is not between -90 and 90 degrees")
    view = row.get("view", "").lower().replace("rear", "back") or None
    if view and view not in VIEWS:
        raise InputError(f"{where}: the view {row['view']!r} is not one of {', '.join(VIEWS)}")
    facts: dict[str, Any] = {"box": _box(where, row), "prototype": row.get("prototype")}
    if azimuth is not None or view:
        facts["viewpoint"] = Viewpoint(azimuth and azimuth % 360, elevation, view)
    return {name: value for name, value in facts.items() if value}


def _box(where: str, row: dict[str, str]) -> Box | None:
    for cell in (row.get(column, "") for column in _CORNERS):
        if re.fullmatch(r"[1-9]\d?,\d{3}", cell):
            raise InputError(f"{where}: {cell!r} may be decimals or thousands; write whole pixels")
    corners = [n for column in _CORNERS if (n := _number(where, row, column)) is not None]
    if not corners:
        return None
    if len(corners) < 4:
        raise InputError(f"{where}: a box needs all of x0, y0, x1, y1")
    x0, y0, x1, y1 = map(round, corners)
    if x1 <= x0 or y1 <= y0 or max(corners) <= 1:
        raise InputError(f"{where}: the box must be in pixels, with x0 < x1 and y0 < y1")
    return x0, y0, x1, y1


def _number(where: str, row: dict[str, str], column: str) -> float | None:
    if not (cell := row.get(column)):
        return None
    try:
        number = float(cell.replace(",", ".").replace("−", "-").removesuffix("°"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where}: the {column} {cell!r} is not a number")
    return number
