"""What every reader returns: named triangles, in the file's own axes and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8

from udapart_jax.errors import InputError
from udapart_jax.synthetic.materials import Colour

MAX_FACES = 1_000_000

# Each corner of each triangle carries all its values, so faces can be picked or split freely.
# A normal of zero means that the file gave none. The tint is sRGB, 0 to 1.
Corners = Float[np.ndarray, "f 3 11"]
POINT, NORMAL, UV, TINT = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 11)


@dataclass(frozen=True, eq=False)
class Look:
    """A material as the file describes it."""

    name: str = ""
    colour: Colour | None = None
    opacity: float = 1.0
    shine: float = 0.2  # 0 is matt, 1 polished metal
    texture: UInt8[np.ndarray, "h w 4"] | None = None


@dataclass(frozen=True, eq=False)
class Piece:
    """The faces that share all their names."""

    groups: tuple[str, ...]  # the node or group, then those that hold it
    mesh: str
    look: Look
    corners: Corners


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    path: Path  # a file, or a folder with one OBJ a part
    pieces: tuple[Piece, ...]
    files: tuple[Path, ...]  # all that were read
    front: str = "+z"  # by the convention of its format


def blank_corners(points: Float[np.ndarray, "f 3 3"]) -> Corners:
    corners = np.zeros((len(points), 3, TINT.stop))
    corners[..., POINT], corners[..., TINT] = points, 1
    return corners


def area_vectors(corners: Corners) -> Float[np.ndarray, "f 3"]:
    a, b, c = corners[..., POINT].transpose(1, 0, 2)
    return np.cross(b - a, c - a) / 2


def areas(corners: Corners) -> Float[np.ndarray, " f"]:
    return np.linalg.norm(area_vectors(corners), axis=1)


def bounds(pieces: Sequence[Piece]) -> Float[np.ndarray, "2 3"]:
    points = [piece.corners[..., POINT] for piece in pieces]
    low = np.min([some.min(axis=(0, 1)) for some in points], axis=0)
    return np.stack([low, np.max([some.max(axis=(0, 1)) for some in points], axis=0)])


def face_count(pieces: Sequence[Piece]) -> int:
    return sum(len(piece.corners) for piece in pieces)


def check_face_count(path: Path, count: int, limit: int = MAX_FACES) -> None:
    if count > limit:
        raise InputError(
            f"{path}: at least {count:,} triangles, and the limit is {limit:,}; "
            "reduce them, as with Blender's Decimate"
        )
