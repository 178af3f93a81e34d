"""A folder of predicted masks, summed up in one file: as COCO polygons, or each part's size."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from udapart_jax import cache
from udapart_jax.data.collection import Item
from udapart_jax.data.labelled_folder import confidences_of
from udapart_jax.data.tables import write_csv
from udapart_jax.errors import InputError
from udapart_jax.progress import progress
from udapart_jax.threads import in_threads

Masks = Sequence[tuple[Item, Path]]
COLUMNS = "file", "part", "pixels", "share_of_photo", "confidence"


def claim(file: Path) -> None:
    """A hidden file beside it holds the digest that it had when it was written."""
    seal = _seal(file)
    if file.exists() and not (seal.exists() and seal.read_text() == cache.file_digest([file])):
        raise InputError(f"{file}: is yours, or was edited; move it, or choose another --out")


def write_coco(file: Path, masks: Masks, parts: Sequence[str]) -> None:
    from udapart_jax.data import coco_writer

    def photo(item: Item, image: Image.Image) -> Any:
        return item.name, image.size[::-1], list(coco_writer.regions(np.asarray(image)))

    document = coco_writer.document(list(_each(photo, masks, "outlining")), parts)
    claim(file)
    with cache.replacing(file) as scratch:
        scratch.write_text(json.dumps(document))
    _seal(file).write_text(cache.file_digest([file]))


def write_areas(file: Path, masks: Masks, parts: Sequence[str]) -> None:
    """A row for each part that shows. Background always has one."""

    def rows(item: Item, image: Image.Image) -> list[dict[str, Any]]:
        found = zip(parts, image.histogram(), confidences_of(image), strict=False)
        whole = image.width * image.height
        return [
            dict(zip(COLUMNS, (item.name, part, area, round(area / whole, 6), sure), strict=True))
            for part, area, sure in found
            if area or part == parts[0]
        ]

    table = [row for own in _each(rows, masks, "measuring") for row in own]
    claim(file)
    write_csv(file, table, COLUMNS)
    _seal(file).write_text(cache.file_digest([file]))


def _each(work: Callable[[Item, Image.Image], Any], masks: Masks, title: str) -> Iterator[Any]:
    def one(pair: tuple[Item, Path]) -> Any:
        with Image.open(pair[1]) as image:
            return work(pair[0], image)

    return iter(progress(in_threads(one, masks), title, len(masks)))


def _seal(file: Path) -> Path:
    return file.with_name(f".{file.name}.digest")
