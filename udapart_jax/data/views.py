"""Windows on pictures, squashed to squares of one size so that nothing is compiled twice.

A window is (x0, y0, x1, y1) in shares of its picture's width and height.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from udapart_jax import cache
from udapart_jax.data.photos import read_photo
from udapart_jax.threads import in_threads

if TYPE_CHECKING:
    from udapart_jax.data.builders import Prepared
    from udapart_jax.data.collection import Item

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
Example = dict[str, Any]  # of arrays, on the host or on a device


def squashed(
    array: UInt8[np.ndarray, "h w ..."], side: int, window: Float[np.ndarray, " 4"] = WHOLE
) -> UInt8[np.ndarray, "side side ..."]:
    """A picture is smoothed; a mask, which has no channels, is not."""
    image = Image.fromarray(array)
    method = Image.Resampling.BICUBIC if array.ndim == 3 else Image.Resampling.NEAREST
    x0, y0, x1, y1 = window * np.tile(image.size, 2)
    return np.asarray(image.resize((side, side), method, (x0, y0, x1, y1)))


def pasted(
    labels: UInt8[np.ndarray, "s s"],
    window: Float[np.ndarray, " 4"],
    size: tuple[int, int],
    outside: int = 0,
) -> UInt8[np.ndarray, "h w"]:
    """A window's labels, put back in a picture of `size` (height, width)."""
    image = Image.fromarray(np.asarray(labels))
    scale = image.size / (window[2:] - window[:2])
    extent = (*(-window[:2] * scale), *((1 - window[:2]) * scale))
    return np.asarray(
        image.transform(size[::-1], Image.Transform.EXTENT, extent, fillcolor=outside)
    )


@dataclass(frozen=True)
class Views:
    """A source of examples: `pixels`, any `labels`, the true `aspect`, `picture` and `window`."""

    pictures: "Prepared"
    indices: Int[np.ndarray, " n"]
    windows: Float[np.ndarray, "n 4"]
    side: int = 0
    labels: UInt8[np.ndarray, "n s s"] | None = None  # instead of the pictures' own
    relabel: UInt8[np.ndarray, " 256"] | None = None  # a table applied to the pictures' own
    repainted: np.ndarray | None = None  # paths of files, instead of the pixels
    wanted: tuple[str, ...] = ("pixels", "labels")

    @classmethod
    def whole(cls, pictures: "Prepared") -> "Views":
        return cls(pictures, np.arange(len(pictures)), np.tile(WHOLE, (len(pictures), 1)))

    def at(self, side: int) -> "Views":
        return replace(self, side=side)

    def only(self, wanted: str) -> "Views":
        return replace(self, wanted=(wanted,))

    def within(self, windows: Float[np.ndarray, "n 4"]) -> "Views":
        return replace(self, windows=windows)

    def take(self, some: Int[np.ndarray, " m"]) -> "Views":
        own = {name: getattr(self, name) for name in ("indices", "windows", "labels", "repainted")}
        return replace(self, **{name: x[some] for name, x in own.items() if x is not None})

    def all_labels(self) -> UInt8[np.ndarray, "n s s"]:
        examples = in_threads(self.only("labels").__getitem__, range(len(self)))
        return np.stack([example["labels"] for example in examples])

    @property
    def items(self) -> list["Item"]:
        return [self.pictures.items[index] for index in self.indices]

    @property
    def key(self) -> str:
        """For the pixels alone."""
        # A repainted picture lies in the cache, in a folder named by its key.
        files = [] if self.repainted is None else [path.parts[-2:] for path in self.repainted]
        return cache.digest(self.pictures.key, self.indices, self.windows, self.side, files)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> Example:
        stored, window = self.pictures[int(self.indices[index])], self.windows[index]
        width, height = (window[2:] - window[:2]) * stored["image"].shape[1::-1]
        example = {
            "aspect": np.array(width / height, np.float32),
            "picture": np.array(self.indices[index], np.int32),
            "window": window.astype(np.float32),
        }
        if "pixels" in self.wanted and self.repainted is not None:
            example["pixels"] = read_photo(self.repainted[index])
        elif "pixels" in self.wanted:
            example["pixels"] = squashed(stored["image"], self.side, window)
        if "labels" in self.wanted and self.labels is not None:
            example["labels"] = self.labels[index]
        elif "labels" in self.wanted and "mask" in stored:
            labels = squashed(stored["mask"], self.side, window)
            example["labels"] = labels if self.relabel is None else self.relabel[labels]
        return example
