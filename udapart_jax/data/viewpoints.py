"""The viewpoint CSV: `file`, then `azimuth` or `view`; perhaps `elevation`, a box, `prototype`.

Folders named for the coarse views may stand in for it.
"""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from udapart_jax.data.collection import Collection, Item, Viewpoint, listing
from udapart_jax.data.files import folded, plain_name
from udapart_jax.data.photos import Box, list_photos
from udapart_jax.data.tables import read_csv
from udapart_jax.errors import InputError
from udapart_jax.progress import log

VIEWS = {"front": 0.0, "left": 90.0, "back": 180.0, "right": 270.0}
_FILE = ("file", "filename", "file_name")
_CORNERS = ("x0", "y0", "x1", "y1")
_FILLERS = {"side", "view", "views", "photos", "images"}


def turn(a: np.ndarray, b: np.ndarray | float) -> np.ndarray:
    """The degrees between azimuths, the short way round."""
    return np.abs((a - b + 180) % 360 - 180)


def with_viewpoints(collection: Collection, csv_path: Path | str) -> Collection:
    """The collection with the table's viewpoints, boxes and prototypes.

    Items that no row names stay as they are. A row may name a photo outside the collection, which
    may be a sample, but not one that does not exist.
    """
    table, items = Path(csv_path), list(collection.items)
    find = _finder(collection, table.parent)
    found: dict[int, dict[str, Any]] = {}
    for where, row in _sorted_rows(table, items) if table.is_dir() else read_csv(table, _FILE):
        if not row.keys() & {"azimuth", "view"}:
            raise InputError(f"{table}: needs an `azimuth` or a `view` column")
        name = plain_name(next(row[key] for key in _FILE if key in row))
        index, facts = find(where, name), _facts(where, row)
        if index is not None and found.setdefault(index, facts) != facts:
            raise InputError(f"{where}: {name} has an earlier row or folder that says otherwise")
    if not found:
        raise InputError(f"{table}: names none of the photos in {collection.place}")
    if blank := [items[index].name for index, facts in found.items() if "viewpoint" not in facts]:
        log.warning("%s: no azimuth or view for %s", table, listing(blank))
    for index, facts in found.items():
        items[index] = replace(items[index], **facts)
    return replace(collection, items=tuple(items))


def viewpoint_row(item: Item) -> dict[str, Any]:
    """The row that `with_viewpoints` would turn back into the item's viewpoint and box."""
    known = vars(item.viewpoint or Viewpoint())
    return {
        "file": item.name,
        **{key: value for key, value in known.items() if value is not None},
        **dict(zip(_CORNERS, item.box or (), strict=False)),
    }


def _finder(collection: Collection, beside: Path) -> Callable[[str, str], int | None]:
    """From a row's place and file name to an item's index, or None for some other photo."""
    real_folder, items = cache(os.path.realpath), collection.items

    def spelling(path: Path) -> str:
        return plain_name(f"{real_folder(path.parent)}/{path.name}")

    by_name = {plain_name(item.name): i for i, item in enumerate(items)}
    by_path = {spelling(item.path): i for i, item in enumerate(items) if item.crop is None}
    as_typed = defaultdict(list)  # in any letter case, with or without the extension
    for index, item in enumerate(items):
        for key in {folded(item.name), folded(item.name).removesuffix(item.path.suffix.lower())}:
            as_typed[key].append(index)

    def find(where: str, name: str) -> int | None:
        if name in by_name:
            return by_name[name]
        paths = [base / name for base in (collection.place, collection.place / "images", beside)]
        index = next((by_path[key] for key in map(spelling, paths) if key in by_path), None)
        if index is not None or any(map(os.path.isfile, paths)):
            return index
        alike = next(filter(None, map(as_typed.get, _tails(folded(name), collection.place))), None)
        if not alike:
            raise InputError(f"{where}: no photo is named {name!r} in {collection.place}")
        if len(alike) > 1:
            raise InputError(f"{where}: {name} could be {listing([items[i].name for i in alike])}")
        return alike[0]

    return find


def _tails(name: str, folder: Path) -> list[str]:
    """What a path may be within the folder, longest first. A full one is from another machine."""
    steps, is_full = name.split("/"), bool(PureWindowsPath(name).anchor)
    inside = folded(folder.absolute().name), "images"
    starts = [n for n in range(len(steps)) if is_full or n == 0 or steps[n - 1] in inside]
    return ["/".join(steps[start:]) for start in starts]


def _sorted_rows(folder: Path, items: list[Item]) -> Iterator[tuple[str, dict[str, str]]]:
    """A row for each photo below a folder named for a view. It may be a copy of the item's file."""
    own = {item.path.resolve(): item.name for item in items}
    uses = Counter(item.path.name for item in items)
    originals = {item.path.name: item.name for item in items if uses[item.path.name] == 1}
    count = 0
    for name in list_photos(folder):
        path = folder / name
        if not (views := {view for part in Path(name).parts[:-1] for view in _views(part)}):
            continue
        if len(views) > 1:
            raise InputError(f"{path.parent}: names two views; sort its photos into the nearer")
        if not (photo := own.get(path.resolve()) or originals.get(path.name)):
            cause = "several of the photos have" if uses[path.name] else "none of the photos has"
            raise InputError(f"{path}: {cause} that name")
        yield str(path), {"file": photo, "view": views.pop()}
        count += 1
    if not count:
        raise InputError(
            f"{folder}: has no photo in a folder named {', '.join(VIEWS)}; give --viewpoints a "
            "CSV file, or sort the photos"
        )


def _views(text: str) -> set[str]:
    """Those that a cell or a folder's name means, as `Rear`, `left side` or `1_front` do."""
    words = set(re.findall(r"[^\W\d_]+", text.lower().replace("rear", "back"))) - _FILLERS
    return words if words <= VIEWS.keys() else set()


def _facts(where: str, row: dict[str, str]) -> dict[str, Any]:
    """The fields of an item that the row fills."""
    azimuth, elevation = (_number(where, row, column) for column in ("azimuth", "elevation"))
    if elevation is not None and abs(elevation) > 90:
        raise InputError(f"{where}: the elevation {elevation:g} is not between -90 and 90 degrees")
    views = _views(row.get("view", ""))
    view = min(views, default=None)
    if row.get("view") and len(views) != 1:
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
