"""Finding the photos that an annotation file names, wherever its tool thought they lay."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from udapart_jax.data.collection import Item, listing, require_distinct
from udapart_jax.data.files import folded, plain_name
from udapart_jax.data.photos import list_photos
from udapart_jax.errors import InputError


def find_photos(annotations: Path, names: Sequence[str]) -> list[Item]:
    """An item for each name. A missing photo keeps its item, which fails when it is read."""
    folder = annotations.parent
    # COCO's own layout has `annotations/` beside the folders of photos.
    beside = folder.absolute().name.lower() == "annotations"
    root = Path(os.path.normpath(folder / "..")) if beside else folder
    by_file_name: dict[str, list[str]] = defaultdict(list)
    for photo in list_photos(root):
        by_file_name[folded(photo).rpartition("/")[2]].append(photo)

    def likeness(photo: str, name: str) -> tuple[int, bool]:
        ours, theirs = plain_name(photo).split("/"), name.split("/")
        tail = sum(a == b for a, b in zip(ours[::-1], theirs[::-1], strict=False))
        return tail, any(part in annotations.stem for part in ours[:-1])

    def find(name: str) -> Path:
        if (folder / name).is_file():
            return folder / name
        photos = by_file_name[folded(name).rpartition("/")[2]]
        best = max((likeness(photo, name) for photo in photos), default=None)
        photos = [photo for photo in photos if likeness(photo, name) == best]
        if len(photos) > 1:
            raise InputError(f"{annotations}: {name} could be any of {listing(photos)}")
        return root / photos[0] if photos else folder / name

    if not names:
        raise InputError(f"{annotations}: names no photo")
    paths = [find(plain_name(name)) for name in names]
    if not any(path.is_file() for path in paths):
        raise InputError(f"{annotations}: none of its photos is in {root}: {listing(names, 3)}")
    require_distinct(annotations, map(str, paths))
    top = os.path.commonpath([os.path.abspath(path.parent) for path in paths])  # noqa: PTH100
    return [Item(Path(os.path.relpath(path, top)).as_posix(), path) for path in paths]
