"""COCO: polygons and both forms of run lengths. Where regions overlap, the smaller lies on top."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8
from pycocotools import mask as rle

from udapart_jax import cache
from udapart_jax.data.collection import Collection, part_name, skipped_notes
from udapart_jax.data.files import reading
from udapart_jax.data.masks import require_size
from udapart_jax.data.photo_finder import find_photos
from udapart_jax.data.photos import Size
from udapart_jax.errors import InputError
from udapart_jax.parts import BACKGROUND


@dataclass(frozen=True)
class Regions:
    """Pairs of a part index and a COCO `segmentation`, drawn on a photo of `stated_size`."""

    where: str
    regions: list[tuple[int, Any]]
    stated_size: Size | None = None

    def draw(self, size: Size) -> UInt8[np.ndarray, "h w"]:
        require_size(self.where, self.stated_size or size, size)
        mask = np.zeros(size, np.uint8, order="F")  # the order in which pycocotools decodes
        with reading(self.where, "a valid region"):
            runs = [(part, self._runs(shape, size)) for part, shape in self.regions]
            for part, run in sorted(runs, key=lambda pair: -int(rle.area(pair[1]))):
                mask[rle.decode(run).view(bool)] = part
        return np.ascontiguousarray(mask)

    def digest(self) -> str:
        return cache.digest(self.regions, self.stated_size)

    def _runs(self, shape: Any, size: Size) -> Any:
        if isinstance(shape, list):
            # pycocotools walks along each edge, however far that leads.
            rings = [np.array(ring, float) for ring in shape]
            if not all(len(xy) % 2 == 0 and np.abs(xy).max() < 100 * max(size) for xy in rings):
                raise ValueError("a polygon must be x, y pairs on or near the photo")
            return rle.merge(rle.frPyObjects([ring.tolist() for ring in rings], *size))
        require_size(self.where, shape["size"], size)
        counts = shape["counts"]
        lengths = _run_lengths(counts) if isinstance(counts, str) else counts
        # pycocotools leaves the pixels that no run reaches uninitialised.
        if sum(lengths) != size[0] * size[1] or min(lengths) < 0:
            raise ValueError("its run lengths do not add up to the photo's pixels")
        return rle.frPyObjects({"size": size, "counts": lengths}, *size)


def recognise(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("images"), list)


def read(path: Path, document: Any, labels: bool) -> Collection:
    with reading(path, "a COCO file"):
        images = document["images"]
        items = find_photos(path, [image["file_name"] for image in images])
        if not labels:
            return Collection(path.parent, "COCO", tuple(items))
        parts, part_of = _parts(document)
        regions, notes = _regions(path, document, part_of)
        for i, image in enumerate(images):
            size = int(image.get("height") or 0), int(image.get("width") or 0)
            where = f"{path}, {image['file_name']}"
            drawn = Regions(where, regions[str(image["id"])], size if all(size) else None)
            items[i] = replace(items[i], labels=drawn)
    return Collection(path.parent, "COCO", tuple(items), parts, notes)


def _parts(document: Any) -> tuple[tuple[str, ...], dict[str, int]]:
    """The part list, in the order of the category ids, and each id's place in it."""
    categories = sorted(document["categories"], key=lambda category: category["id"])
    used = {str(annotation["category_id"]) for annotation in document["annotations"]}
    parents = {c.get("supercategory") for c in categories if c.get("supercategory") != c["name"]}
    names = {
        str(c["id"]): part_name(c["name"])
        for c in categories
        if str(c["id"]) in used or c["name"] not in parents  # Roboflow lists an unused parent
    }
    parts = tuple(dict.fromkeys([BACKGROUND, *names.values()]))
    return parts, {category: parts.index(name) for category, name in names.items()}


def _regions(
    path: Path, document: Any, part_of: dict[str, int]
) -> tuple[dict[str, list[tuple[int, Any]]], tuple[str, ...]]:
    """Each image id's regions, and notes on those that cannot be filled."""
    names = {str(image["id"]): image["file_name"] for image in document["images"]}
    if len(names) < len(document["images"]):
        raise InputError(f"{path}: two images share an id")
    regions: dict[str, list[tuple[int, Any]]] = {image: [] for image in names}
    skipped = defaultdict(list)
    for annotation in document["annotations"]:
        image, category = str(annotation["image_id"]), str(annotation["category_id"])
        shape = annotation.get("segmentation")
        if category not in part_of:
            raise InputError(f"{path}: the category id {category} is used but not listed")
        if image not in names:
            skipped["annotations of unlisted images"].append(f"id {image}")
            continue
        if not shape:
            skipped["annotations with no outline"].append(names[image])
        elif isinstance(shape, list):
            rings = shape if isinstance(shape[0], list) else [shape]
            shape = [ring for ring in rings if len(ring) >= 6]
            for _ in range(len(rings) - len(shape)):
                skipped["rings of fewer than three points"].append(names[image])
        if shape:
            regions[image].append((part_of[category], shape))
    if document["annotations"] and not any(regions.values()):
        raise InputError(f"{path}: no annotation has a `segmentation`; boxes do not label parts")
    return regions, skipped_notes(path, skipped)


def _run_lengths(text: str) -> list[int]:
    """Undo COCO's packing: five bits a character, and differences from the fourth run on."""
    lengths: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            value -= (1 << shift) if code & 0x10 else 0
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths
