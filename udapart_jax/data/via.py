"""VGG Image Annotator 1 and 2: JSON exports, projects and CSV. Smaller regions lie on top."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from udapart_jax.data.coco import Regions
from udapart_jax.data.collection import Collection, listing, part_key, part_name, skipped_notes
from udapart_jax.data.files import reading
from udapart_jax.data.photo_finder import find_photos
from udapart_jax.data.tables import read_csv
from udapart_jax.errors import InputError
from udapart_jax.parts import BACKGROUND

CSV_COLUMN = "region_shape_attributes"
_USUAL_ATTRIBUTES = {"name", "label", "part", "class"}


def recognise(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    first = next(iter(document.values()), None)
    return "_via_img_metadata" in document or (isinstance(first, dict) and "regions" in first)


def load_csv(path: Path) -> dict[str, Any]:
    """A CSV export, in the shape of the JSON export."""
    document: dict[str, Any] = {}
    for where, row in read_csv(path, [CSV_COLUMN]):
        with reading(where, "a VIA region"):
            if not (name := row["filename"]):
                raise ValueError("it names no photo")
            entry = document.setdefault(name, {"filename": name, "regions": []})
            shape, attributes = (
                # VIA 2 writes JavaScript's `undefined` for an attribute that was left unset.
                json.loads(re.sub(r'(?<=":)undefined(?=[,}])', "null", row[column]) or "{}")
                for column in (CSV_COLUMN, "region_attributes")
            )
            if shape:
                entry["regions"].append(
                    {"shape_attributes": shape, "region_attributes": attributes}
                )
    return document


def read(path: Path, document: Any, attribute: str | None, labels: bool) -> Collection:
    """`attribute` is the region attribute that names the part, where that is not plain."""
    with reading(path, "a VIA file"):
        entries = list(document.get("_via_img_metadata", document).values())
        items = find_photos(path, [entry["filename"] for entry in entries])
        if not labels:
            return Collection(path.parent, "VIA", tuple(items))
        regions = [_regions(entry) for entry in entries]
        attribute = _part_attribute(path, [r for photo in regions for r in photo], attribute)
        skipped = defaultdict(list)
        outlines = defaultdict(list)
        spellings: dict[str, str] = {}  # Names are typed afresh for each region; the first stays.
        for item, photo in zip(items, regions, strict=True):
            for region in photo:
                names = _values(region["region_attributes"].get(attribute))
                if len(names) > 1:
                    raise InputError(f"{path}, {item.name}: one region is both {listing(names)}")
                if (ring := _ring(region["shape_attributes"])) is None:
                    skipped["points and open lines"].append(item.name)
                elif not names:
                    skipped[f"regions with no `{attribute}`"].append(item.name)
                else:
                    name = spellings.setdefault(part_key(names[0]), part_name(names[0]))
                    outlines[item.name].append((name, ring))
    named = {name for photo in outlines.values() for name, _ in photo}
    if not named:
        raise InputError(f"{path}: no named region has an area")
    parts = (BACKGROUND, *sorted(named - {BACKGROUND}))
    for i, item in enumerate(items):
        drawn = [(parts.index(name), [ring]) for name, ring in outlines[item.name]]
        items[i] = replace(item, labels=Regions(f"{path}, {item.name}", drawn))
    return Collection(path.parent, "VIA", tuple(items), parts, skipped_notes(path, skipped))


def _regions(entry: dict[str, Any]) -> list[dict[str, Any]]:
    regions = entry["regions"] or []
    if isinstance(regions, dict):  # VIA 1 keys them "0", "1", ...
        return [regions[key] for key in sorted(regions, key=int)]
    return regions


def _values(value: Any) -> list[str]:
    """What an attribute is set to. Only a checkbox can hold several values."""
    if isinstance(value, dict):
        return [option for option, ticked in value.items() if ticked]
    text = "" if value is None else str(value).strip()
    return [text] if text else []


def _part_attribute(path: Path, regions: list[dict[str, Any]], asked: str | None) -> str:
    used = sorted({k for r in regions for k, v in r["region_attributes"].items() if _values(v)})
    if not used:
        raise InputError(f"{path}: no region has an attribute that names its part")
    usual = [key for key in used if key.lower() in _USUAL_ATTRIBUTES]
    choices = [key for key in used if key == asked] if asked else usual or used
    if len(choices) != 1:
        raise InputError(
            f"{path}: its regions have the attributes {listing(used)}; "
            f"say which names the part, as in {path}:{used[0]}"
        )
    return choices[0]


def _ring(shape: dict[str, Any]) -> list[float] | None:
    """The shape's outline as x, y, x, y, ..., or None if it has no area."""
    kind = shape["name"]
    if kind == "point":
        return None
    if kind in ("polygon", "polyline"):
        xy = np.array([*zip(shape["all_points_x"], shape["all_points_y"], strict=True)], float)
        if len(xy) < 3 or (kind == "polyline" and np.abs(xy[0] - xy[-1]).max() > 5):
            return None
    elif kind == "rect":
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        xy = corners * [[shape["width"], shape["height"]]] + [[shape["x"], shape["y"]]]
    elif kind in ("circle", "ellipse"):
        rx, ry = (shape["r"],) * 2 if kind == "circle" else (shape["rx"], shape["ry"])
        turn = np.linspace(0, 2 * np.pi, 128, endpoint=False)
        rim = (rx * np.cos(turn) + 1j * ry * np.sin(turn)) * np.exp(1j * shape.get("theta", 0))
        xy = np.stack([shape["cx"] + rim.real, shape["cy"] + rim.imag], axis=1)
    else:
        raise ValueError(f"unknown shape {kind!r}")
    return xy.ravel().tolist()
