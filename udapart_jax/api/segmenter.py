"""A trained segmenter for your own programs and notebooks. See docs/python.md."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import overload

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from udapart_jax.api.places import brought_here
from udapart_jax.api.request import Place, Request
from udapart_jax.data.collection import Item
from udapart_jax.data.photos import Size, as_rgb, shrunk
from udapart_jax.errors import InputError
from udapart_jax.evaluation.overlays import overlay
from udapart_jax.inference.segmenter import Segmented, Segmenter

Photo = str | PathLike | Image.Image | np.ndarray


@dataclass(frozen=True)
class Result:
    mask: UInt8[np.ndarray, "h w"] = field(repr=False)  # indices into `parts`
    parts: tuple[str, ...] = field(repr=False)
    confidences: dict[str, float]  # of the parts that show
    picture: UInt8[np.ndarray, "rows columns 3"] = field(repr=False)  # perhaps shrunk

    def overlay(self) -> Image.Image:
        return overlay(self.picture, self.mask, self.parts)

    def _repr_png_(self) -> bytes:
        self.overlay().save(buffer := io.BytesIO(), "PNG", compress_level=1)
        return buffer.getvalue()


@dataclass(frozen=True)
class PartSegmenter:
    _segmenter: Segmenter = field(repr=False)

    @property
    def parts(self) -> tuple[str, ...]:
        return self._segmenter.network.parts

    @overload
    def __call__(self, photos: Photo) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, photos: Iterable[Photo]) -> list[Result]: ...
    def __call__(self, photos: Photo | Iterable[Photo]) -> Result | list[Result]:
        """A photo is a path, a PIL image, or RGB bytes [height, width, 3]."""
        if isinstance(photos, Photo):
            return self([photos])[0]
        return list(map(self._result, self._segmenter.segment(list(map(_item, photos)), None)))

    def _result(self, found: Segmented) -> Result:
        mask, sure = found.mask(), found.confidences()
        shown = np.flatnonzero(Image.fromarray(mask).histogram())
        return Result(
            mask, self.parts, {self.parts[n]: float(sure[n]) for n in shown}, found.picture
        )


def load(run: Place) -> PartSegmenter:
    """The segmenter in a folder that `udapart run` wrote."""
    request = Request(run=run)
    with brought_here(request, leads=True):
        return PartSegmenter(Segmenter.load(request.run))


@dataclass(frozen=True)
class _InMemory(Item):
    image: Image.Image = field(default_factory=Image.Image, compare=False)

    def picture(self, long_edge: int | None = None) -> UInt8[np.ndarray, "h w 3"]:
        return shrunk(self.image, self.size(), long_edge)

    def size(self) -> Size:
        return self.image.height, self.image.width


def _item(photo: Photo) -> Item:
    if isinstance(photo, str | PathLike):
        return Item(str(photo), Path(photo).expanduser())
    if isinstance(photo, np.ndarray):
        if photo.dtype != np.uint8 or photo.ndim < 2 or photo.shape[2:] not in ((), (3,), (4,)):
            raise InputError(
                f"a photo must be uint8 [height, width, 3], not {photo.dtype} {list(photo.shape)}"
            )
        photo = Image.fromarray(photo)
    return _InMemory("photo", Path(), image=as_rgb(ImageOps.exif_transpose(photo)))
