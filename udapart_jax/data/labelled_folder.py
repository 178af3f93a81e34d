"""The labelled folder: `masks/` and `parts.json`, with `images/` and perhaps `viewpoints.csv`."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
from jaxtyping import Integer
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from udapart_jax import cache
from udapart_jax.data.collection import Collection, Item, listing, part_name, require_distinct
from udapart_jax.data.files import child, folded, list_files, plain_name, read_json
from udapart_jax.data.masks import MaskFile, require_foreground
from udapart_jax.data.photos import SUFFIXES, list_photos
from udapart_jax.data.viewpoints import with_viewpoints
from udapart_jax.errors import InputError
from udapart_jax.parts import BACKGROUND, palette

_PALETTE = palette().tobytes()
_SEAL, _ORIGIN, _CONFIDENCES = "udapart", "udapart-origin", "udapart-confidences"


@dataclass(frozen=True)
class MaskOnly(Item):
    """A mask without its photo, as `predict` and `match` write them. `path` is the mask's."""

    def picture(self, long_edge: int | None = None) -> NoReturn:
        raise InputError(f"{self.path}: has no photo; copy or link the photos into images/")


def mask_names(names: Sequence[str]) -> list[str]:
    """`a.jpg` gives `a.png`; photos that would share a mask's name keep their extension."""
    stems = [_stem(name) for name in names]
    while True:  # `a.jpg`, once kept whole, can clash anew with `a.jpg.png`
        counts = Counter(stems)
        kept = [name if counts[stem] > 1 else stem for name, stem in zip(names, stems, strict=True)]
        if kept == stems:
            return [f"{stem}.png" for stem in stems]
        stems = kept


def with_mask_names(items: Sequence[Item]) -> list[tuple[Item, str]]:
    return list(zip(items, mask_names([item.name for item in items]), strict=True))


def write_mask(
    path: Path,
    mask: Integer[np.ndarray, "h w"],
    origin: str = "",
    confidences: Sequence[float] = (),
) -> None:
    """`origin` is a key for all that the mask was made from."""
    image = Image.fromarray(np.asarray(mask, np.uint8))
    image.putpalette(_PALETTE)
    seal = PngInfo()
    seal.add_text(_SEAL, cache.digest(image))
    seal.add_text(_ORIGIN, origin)
    seal.add_text(_CONFIDENCES, json.dumps([round(float(x), 3) for x in confidences]))
    with cache.replacing(path) as scratch:
        image.save(scratch, "PNG", compress_level=3, pnginfo=seal)


def origin_of(path: Path) -> str | None:
    if not path.exists():
        return None
    with Image.open(path) as image:
        return image.info.get(_ORIGIN)


def confidences_of(mask: Image.Image) -> list[float]:
    return json.loads(mask.info[_CONFIDENCES])


def is_as_written(path: Path) -> bool:
    """Whether a mask came from `write_mask`, and nobody has painted on it since."""
    with Image.open(path) as image:
        return image.info.get(_SEAL) == cache.digest(image)


def write_parts(folder: Path, parts: Sequence[str]) -> None:
    with cache.replacing(folder / "parts.json") as scratch:
        scratch.write_text(json.dumps(list(parts), indent=1) + "\n")


def recognise(folder: Path) -> bool:
    return child(folder, "masks").is_dir()


def images_of(folder: Path) -> Path:
    return images if (images := child(folder, "images")).is_dir() else folder


def read(folder: Path) -> Collection:
    parts, images = _read_parts(child(folder, "parts.json")), images_of(folder)
    photos, masks = list_photos(images), _masks(child(folder, "masks"), len(parts))
    stems = [_stem(name) for name in mask_names(photos)]
    # Letter case counts only where it is all that tells two files apart.
    distinct = all(len(set(map(folded, names))) == len(names) for names in (stems, masks))
    spelt = folded if distinct else plain_name
    unused = {spelt(stem): stem for stem in masks}

    items: list[Item] = []
    unlabelled = []
    for name, stem in zip(photos, stems, strict=True):
        if own := unused.pop(spelt(stem), None) or unused.pop(spelt(name), None):
            items.append(Item(name, images / name, labels=masks.pop(own)))
        else:
            unlabelled.append(name)
    if photos and not items:
        raise InputError(
            f"{folder}: no photo has a mask of its name; "
            f"the mask of {photos[0]} would be masks/{mask_names(photos)[0]}"
        )
    items += (MaskOnly(f"{stem}.png", mask.path, labels=mask) for stem, mask in masks.items())
    notes = [f"{images}: left out for want of a mask: {listing(unlabelled)}"] if unlabelled else []
    kind = "labelled folder" if photos else "masks without photos"
    collection = Collection(folder, kind, tuple(items), parts, tuple(notes))
    table = child(folder, "viewpoints.csv")
    return with_viewpoints(collection, table) if photos and table.exists() else collection


def _masks(folder: Path, part_count: int) -> dict[str, MaskFile]:
    """By stem. Of two files with one stem, the PNG wins."""
    names = sorted(list_files(folder, SUFFIXES), key=lambda name: name.lower().endswith(".png"))
    masks = {plain_name(_stem(name)): MaskFile(folder / name, part_count) for name in names}
    if not masks:
        raise InputError(f"{folder}: holds no mask")
    require_foreground(list(masks.values()))
    return masks


def _stem(name: str) -> str:
    return name.removesuffix(Path(name).suffix)


def _read_parts(path: Path) -> tuple[str, ...]:
    if not path.exists():
        raise InputError(f'{path}: missing; it names the mask values: ["background", "wheel", ...]')
    parts = read_json(path)
    if not isinstance(parts, list) or not all(isinstance(name, str) for name in parts):
        raise InputError(f'{path}: must be a list of names, such as ["background", "wheel"]')
    parts = [part_name(name) for name in parts]
    if parts[:1] != [BACKGROUND]:
        raise InputError(f'{path}: the first name must be "{BACKGROUND}", the mask value 0')
    require_distinct(path, parts)
    return tuple(parts)
