"""Masks kept as pictures whose pixel values are part indices."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import ImageOps

from udapart_jax import cache
from udapart_jax.data.files import reading
from udapart_jax.data.photos import Size, opened
from udapart_jax.errors import InputError
from udapart_jax.parts import IGNORE


@dataclass(frozen=True)
class MaskFile:
    path: Path
    part_count: int

    def read(self) -> UInt8[np.ndarray, "h w"]:
        with opened(self.path) as image:
            if image.format == "JPEG":
                raise InputError(f"{self.path}: a JPEG, which blurs part indices; save it as PNG")
            ImageOps.exif_transpose(image, in_place=True)
            values = np.array(image)
        if values.ndim == 3:
            channels = values[..., : 3 if values.shape[-1] > 2 else 1]
            values = channels[..., 0]
            if (channels != values[..., None]).any():
                raise InputError(
                    f"{self.path}: a colour mask with no colour table; "
                    "save the part indices as a palette or greyscale PNG"
                )
        outside = ((values < 0) | (values >= self.part_count)) & (values != IGNORE)
        if outside.any():
            raise InputError(
                f"{self.path}: the value {values[outside].max()} is outside the part list "
                f"(0 to {self.part_count - 1}, or {IGNORE} to ignore)"
            )
        return values.astype(np.uint8, copy=False)

    def draw(self, size: Size) -> UInt8[np.ndarray, "h w"]:
        mask = self.read()
        require_size(self.path, mask.shape, size)
        return mask

    def digest(self) -> str:
        with reading(self.path, "a mask"):
            return cache.file_digest([self.path])


def require_size(where: Path | str, labelled: Sequence[int], photo: Size) -> None:
    """Refuse labels that were drawn on a picture of another size."""
    height, width = labelled
    if (height, width) != photo:
        turned = "; labels must follow the photo's EXIF rotation" * ((width, height) == photo)
        raise InputError(
            f"{where}: the mask is {width}x{height} pixels "
            f"but its photo is {photo[1]}x{photo[0]}{turned}"
        )


def require_foreground(masks: Sequence[MaskFile]) -> None:
    """Refuse a set of 0/255 masks. One such mask is fair: background and ignored pixels."""
    binary = None
    for file in masks:
        try:
            mask = file.read()
        except InputError:
            return  # reported with its item
        if ((mask != 0) & (mask != IGNORE)).any():
            return
        binary = binary or (file.path if mask.any() else None)
    if binary:
        raise InputError(
            f"{binary}: the masks hold only 0 and {IGNORE}, and {IGNORE} means ignore, "
            "which leaves no foreground; save each part as its index (1, 2, ...)"
        )
