"""What the PASCAL family shares: MATLAB files, lists of ids, and crops of one object."""

import zlib
from pathlib import Path
from typing import Any

from udapart_jax.data.collection import Item, Labels, Viewpoint
from udapart_jax.data.files import read_text, reading
from udapart_jax.data.photos import Box, Size
from udapart_jax.errors import InputError

MARGIN = 0.1  # of the object's width and height, on each side
MIN_SIDE = 32  # an object smaller than this both ways shows no parts


def load_mat(path: Path) -> dict[str, Any]:
    """The file's variables, with structs as dicts."""
    from scipy.io import matlab

    with reading(path, "a MATLAB file"), path.open("rb") as file:
        try:
            return matlab.loadmat(file, simplify_cells=True)
        except (matlab.MatReadError, zlib.error, NotImplementedError) as error:
            raise ValueError(error) from error


def structs(value: Any) -> list[dict[str, Any]]:
    """A struct array as a list. Loading turns one of length 1 into the struct itself."""
    return [value] if isinstance(value, dict) else list(value)


def read_ids(path: Path) -> set[str]:
    """The ids in a split's list. Where VOC adds a flag, -1 means the category is absent."""
    if not path.is_file():
        raise InputError(f"{path}: missing, so there is no such split")
    rows = [line.split() for line in read_text(path).splitlines()]
    return {row[0] for row in rows if row and row[1:] != ["-1"]}


def crop_item(
    name: str,
    photo: Path,
    size: Size,
    box: Box,
    viewpoint: Viewpoint | None = None,
    labels: Labels | None = None,
) -> Item | None:
    """The object in `box` with a margin around it, or None if it is too small."""
    height, width = size
    x0, y0, x1, y1 = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
    if max(x1 - x0, y1 - y0) < MIN_SIDE or x1 <= x0 or y1 <= y0:
        return None
    dx, dy = round(MARGIN * (x1 - x0)), round(MARGIN * (y1 - y0))
    left, top = max(x0 - dx, 0), max(y0 - dy, 0)
    crop = left, top, min(x1 + dx, width), min(y1 + dy, height)
    return Item(
        name, photo, crop, viewpoint, (x0 - left, y0 - top, x1 - left, y1 - top), None, labels
    )
