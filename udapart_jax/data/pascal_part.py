"""PASCAL-Part: a crop of each vehicle that has parts."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8

from udapart_jax import cache
from udapart_jax.data import pascal
from udapart_jax.data.collection import Collection, skipped_notes
from udapart_jax.data.files import list_files, reading
from udapart_jax.data.masks import require_size
from udapart_jax.data.photos import Size
from udapart_jax.errors import InputError
from udapart_jax.parts import BACKGROUND, IGNORE
from udapart_jax.progress import progress

# In painting order. The files' own order would bury each licence plate under its side.
_ROAD = """frontside backside leftside rightside roofside door window wheel headlight
    leftmirror rightmirror fliplate bliplate"""
_NAMES = {
    "car": _ROAD,
    "bus": _ROAD,
    "aeroplane": "body stern lwing rwing engine wheel",
    "motorbike": "body fwheel bwheel handlebar saddle headlight",
    "bicycle": "body fwheel bwheel chainwheel handlebar saddle headlight",
}
PARTS = {category: (BACKGROUND, *names.split()) for category, names in _NAMES.items()}
_PHOTO_FOLDERS = (".", "JPEGImages", "VOC2010/JPEGImages", "VOCdevkit/VOC2010/JPEGImages")


@dataclass(frozen=True)
class ObjectParts:
    """The parts of the file's `index`-th object. Others of its category are ignored."""

    path: Path
    index: int

    def draw(self, size: Size) -> UInt8[np.ndarray, "h w"]:
        with reading(self.path, "a PASCAL-Part annotation"):
            objects = _objects(self.path)
            subject = objects[self.index]
            require_size(self.path, subject["mask"].shape, size)
            parts = PARTS[subject["class"]]
            mask = np.zeros(size, np.uint8)
            for other in objects:
                if other["class"] == subject["class"]:
                    mask[other["mask"] > 0] = IGNORE
            # What no part covers is the body, where the category has one.
            mask[subject["mask"] > 0] = parts.index("body") if "body" in parts else IGNORE
            layers = [
                (self._index(p["part_name"], parts), p) for p in pascal.structs(subject["parts"])
            ]
            for value, part in sorted(layers, key=lambda layer: layer[0]):
                mask[part["mask"] > 0] = value
        return mask

    def digest(self) -> str:
        return cache.digest(cache.file_digest([self.path]), self.index)

    def _index(self, raw: str, parts: tuple[str, ...]) -> int:
        name = "stern" if raw == "tail" else re.sub(r"_\d+$", "", raw)
        if name not in parts:
            raise InputError(f"{self.path}: {raw!r} is not one of PASCAL-Part's parts")
        return parts.index(name)


def recognise(folder: Path) -> bool:
    if (folder / "Annotations_Part").is_dir():
        return True
    try:  # annotations beside their photos; other data sets keep .mat files there too
        return "anno" in pascal.load_mat(min(folder.glob("[!.]*.mat")))
    except (ValueError, InputError):
        return False


def read(folder: Path, split: str | None, category: str) -> Collection:
    if category not in PARTS:
        raise InputError(f"{folder}: PASCAL-Part has no {category!r}, only {', '.join(PARTS)}")
    annotations = folder / "Annotations_Part" if (folder / "Annotations_Part").is_dir() else folder
    places = (base / name for base in (folder, folder / "..") for name in _PHOTO_FOLDERS)
    images = next((place for place in places if any(place.glob("[12]*_*.jpg"))), folder)
    ids = [name[:-4] for name in list_files(annotations, (".mat",))]
    # The category's own list spares reading ten thousand files.
    lists = [
        images.parent / f"ImageSets/Main/{c}{split or 'trainval'}.txt" for c in (f"{category}_", "")
    ]
    id_list = next((path for path in lists if path.exists()), lists[-1])
    if split or id_list.exists():
        ids = sorted(pascal.read_ids(id_list).intersection(ids))

    items = []
    skipped = defaultdict(list)
    for name in progress(ids, "Reading PASCAL-Part"):
        path, photo = annotations / f"{name}.mat", images / f"{name}.jpg"
        with reading(path, "a PASCAL-Part annotation"):
            for index, thing in enumerate(_objects(path)):
                if thing["class"] != category:
                    continue
                ys, xs = np.nonzero(thing["mask"])
                box = int(xs.min()), int(ys.min()), int(xs.max()) + 1, int(ys.max()) + 1
                labels = ObjectParts(path, index)
                item = pascal.crop_item(
                    f"{name}_{index}.jpg", photo, thing["mask"].shape, box, labels=labels
                )
                if item and pascal.structs(thing["parts"]):
                    items.append(item)
                else:
                    skipped["objects that are tiny or have no parts"].append(name)
    if items and not any(item.path.exists() for item in items):
        raise InputError(f"{folder}: the photos are missing; put VOC2010's JPEGImages/ here")
    notes = skipped_notes(folder, skipped)
    return Collection(folder, "PASCAL-Part", tuple(items), PARTS[category], notes)


def _objects(path: Path) -> list[dict[str, Any]]:
    return pascal.structs(pascal.load_mat(path)["anno"]["objects"])
