"""What every reader returns: a list of photos whose pixels and labels are read on demand."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from jaxtyping import UInt8

from udapart_jax import cache
from udapart_jax.data.photos import Box, Size, photo_size, read_photo
from udapart_jax.errors import InputError
from udapart_jax.parts import BACKGROUND, MAX_PARTS
from udapart_jax.progress import progress
from udapart_jax.threads import in_threads


@dataclass(frozen=True)
class Viewpoint:
    """Degrees as in PASCAL3D+ (azimuth 0 shows the front, 90 the left side), or a coarse view."""

    azimuth: float | None = None
    elevation: float | None = None
    view: str | None = None


class Labels(Protocol):
    """One photo's labels, in whatever form their format keeps them."""

    def draw(self, size: Size) -> UInt8[np.ndarray, "h w"]:
        """Part indices over the whole upright photo, which is of `size`."""

    def digest(self) -> str:
        """A key that changes whenever `draw` would."""


@dataclass(frozen=True)
class Item:
    """A photo, or the `crop` of one. `box` is in the item's own pixels: those of the crop."""

    name: str
    path: Path
    crop: Box | None = None
    viewpoint: Viewpoint | None = None
    box: Box | None = None
    prototype: str | None = None
    labels: Labels | None = field(default=None, repr=False, compare=False)

    def picture(self, long_edge: int | None = None) -> UInt8[np.ndarray, "h w 3"]:
        return read_photo(self.path, long_edge, self.crop)

    def size(self) -> Size:
        if self.crop is None:
            return photo_size(self.path)
        x0, y0, x1, y1 = self.crop
        return y1 - y0, x1 - x0

    def mask(self) -> UInt8[np.ndarray, "h w"]:
        """Indices into the collection's parts, 255 to ignore, at the item's size."""
        if self.labels is None:
            raise InputError(f"{self.path}: has no part labels")
        mask = self.labels.draw(photo_size(self.path))
        if self.crop is None:
            return mask
        x0, y0, x1, y1 = self.crop
        return mask[y0:y1, x0:x1]


@dataclass(frozen=True)
class Collection:
    """Items in a fixed order. `notes` say what the reader left out, one line each."""

    place: Path
    format: str
    items: tuple[Item, ...] = field(repr=False)
    parts: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.parts and (count := len(self.parts) - 1) > MAX_PARTS:
            raise InputError(f"{self.place}: {count} parts, and the limit is {MAX_PARTS}")

    def __len__(self) -> int:
        return len(self.items)

    def sample(self, count: int, seed: int) -> "Collection":
        """At most `count` items, in their order. No file is opened."""
        chosen = np.sort(np.random.default_rng(seed).permutation(len(self))[:count])
        return replace(self, items=tuple(self.items[i] for i in chosen))

    def fingerprint(self, labels: bool) -> str:
        """A key for the content, wherever the folder lies."""

        def one(item: Item) -> str:
            return cache.digest(
                (item.name, photo_digest(item), item.crop, item.box, item.prototype),
                item.viewpoint and astuple(item.viewpoint),
                labels and item.labels and item.labels.digest(),
            )

        digests = progress(in_threads(one, self.items), "Checking for changes", len(self))
        return cache.digest(list(digests), labels and self.parts)

    def check(self) -> None:
        """Read every photo and mask, so that a bad one stops a command before its long work."""
        checked = in_threads(lambda item: (item.picture(64), item.mask()), self.items)
        for _ in progress(checked, "Checking labels", len(self)):
            pass


def photo_digests(collection: Collection) -> list[str]:
    """A key for each item's photo file, whatever its name."""
    return list(in_threads(photo_digest, collection.items))


def shared_photos(digests: Iterable[str], collection: Collection) -> int:
    """How many of the collection's items come from photos among `digests`."""
    known = set(digests) - {""}
    return sum(digest in known for digest in photo_digests(collection))


def part_name(label: str) -> str:
    """A label as a part's name. Tools spell background in several ways, like `_background_`."""
    return BACKGROUND if label.strip("_ ").lower() == BACKGROUND else label.strip()


def part_key(name: str) -> str:
    """The same for `Front door`, `front-door` and `front_door`."""
    return "_".join(name.casefold().replace("-", " ").replace("_", " ").split())


def listing(names: Sequence[str], most: int = 5) -> str:
    """A few of `names`, short enough for a one-line message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require_distinct(where: Path, names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{where}: listed more than once: {listing(twice)}")


def skipped_notes(place: Path, skipped: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """A line for each kind of thing left out, given the photo that each one belonged to."""
    return tuple(
        f"{place}: skipped {what}: {len(photos)}, in {listing(list(dict.fromkeys(photos)))}"
        for what, photos in skipped.items()
    )


def photo_digest(item: Item) -> str:
    try:
        return cache.file_digest([item.path])
    except OSError:
        return ""  # whoever reads its pixels names the cause
