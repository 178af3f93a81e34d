"""Any collection as a TFDS data set at training size, cached by content."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from udapart_jax import cache
from udapart_jax.data.collection import Collection, Item
from udapart_jax.data.photos import plain_jpeg, shrunk_size
from udapart_jax.errors import InputError
from udapart_jax.progress import log, progress
from udapart_jax.threads import in_threads

# A change to any of these modules can change a picture or a mask.
_DECIDE_PIXELS = (
    "builders",
    "tfds_builder",
    "collection",
    "photos",
    "masks",
    "coco",
    "pascal_part",
)


@dataclass(frozen=True)
class Prepared:
    """A random-access source for Grain: `{"image", "mask"}` for each of `items`, in order."""

    items: tuple[Item, ...] = field(repr=False)
    parts: tuple[str, ...] | None
    key: str
    source: Any = field(repr=False)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: SupportsIndex) -> dict[str, UInt8[np.ndarray, "h w ..."]]:
        example = self.source[range(len(self))[index]]
        if "mask" in example:
            example["mask"] = example["mask"].reshape(example["image"].shape[:2])
        return example


def prepare(collection: Collection, long_edge: int, labels: bool) -> Prepared:
    """The collection's pictures, shrunk to `long_edge`, with their masks if `labels`.

    Without labels an unreadable photo is named and skipped. With them, any bad file is an error.
    """
    from udapart_jax.data import tfds_builder

    code = cache.code_digest(*(f"data/{module}.py" for module in _DECIDE_PIXELS))
    key = cache.digest(collection.fingerprint(labels), long_edge, labels, code)

    def build(folder: Path) -> None:
        skipped: dict[str, str] = {}
        tfds_builder.write(folder, _examples(collection, long_edge, labels, skipped), labels)
        (folder / "skipped.json").write_text(json.dumps(skipped))

    folder = cache.cached("datasets", key, build)
    skipped = json.loads((folder / "skipped.json").read_text())
    for item in collection.items:
        if item.name in skipped:
            name_skipped(item, skipped[item.name])
    kept = tuple(item for item in collection.items if item.name not in skipped)
    return Prepared(kept, collection.parts if labels else None, key, tfds_builder.source(folder))


def decoded(collection: Collection, long_edge: int) -> tuple[Prepared, list[str]]:
    """A few photos, held in memory instead. Also why each was left out: "" if it was not."""

    def read(item: Item) -> np.ndarray | str:
        try:
            return item.picture(long_edge)
        except InputError as error:
            return _cause(item, error)

    results = list(zip(collection.items, in_threads(read, collection.items), strict=True))
    pictures = {item: {"image": x} for item, x in results if not isinstance(x, str)}
    causes = [x if isinstance(x, str) else "" for _, x in results]
    return Prepared(tuple(pictures), None, "", list(pictures.values())), causes


def name_skipped(item: Item, cause: str) -> None:
    log.warning("skipped %s: %s", item.path, cause)


def _cause(item: Item, error: InputError) -> str:
    return str(error).removeprefix(f"{item.path}: ")


def _examples(
    collection: Collection, long_edge: int, labels: bool, skipped: dict[str, str]
) -> Iterator[dict[str, bytes]]:
    """The encoded items. Those left out go into `skipped`, with the cause."""
    items = collection.items
    encoded = in_threads(partial(_encode, long_edge=long_edge, labels=labels), items)
    for example, item in zip(
        progress(encoded, "Preparing pictures", len(items)), items, strict=True
    ):
        if isinstance(example, dict):
            yield example
        elif labels:
            raise example
        else:
            skipped[item.name] = _cause(item, example)
    if len(skipped) == len(items):
        raise InputError(f"{collection.place}: holds no readable photo")


def _encode(item: Item, long_edge: int, labels: bool) -> dict[str, bytes] | InputError:
    try:
        image = None if item.crop else plain_jpeg(item.path, long_edge)
        if image is None:
            picture = Image.fromarray(item.picture(long_edge))
            image = _saved(picture, "JPEG", quality=95, subsampling=0)
        if not labels:
            return {"image": image}
        # Greyscale, since TFDS turns a palette into colours where OpenCV is installed.
        mask = Image.fromarray(item.mask())
        mask = mask.resize(shrunk_size(mask.size, long_edge), Image.Resampling.NEAREST)
        return {"image": image, "mask": _saved(mask, "PNG", compress_level=1)}
    except InputError as error:
        return error


def _saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()
