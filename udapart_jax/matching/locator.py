"""Locating the subjects of some photos, by their likeness to the pool."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float
from ml_collections import ConfigDict
from PIL import Image

from udapart_jax import cache, parallel
from udapart_jax.data.builders import Prepared
from udapart_jax.data.collection import Item
from udapart_jax.data.views import Views
from udapart_jax.errors import InputError
from udapart_jax.features import Draw, Encoder, encoded
from udapart_jax.matching import locate
from udapart_jax.matching.pool import Pool
from udapart_jax.pieces import Arrays
from udapart_jax.synthetic.scenery import Picture

LEAST_CELLS = 4  # of a subject, above the threshold
STRIP_HEIGHT = 0.1  # the least that is of use, as a share of a photo's
OVERHANG = 0.2  # of a given box, as a share of its photo
MOST_STRIPS = 400


class Located(NamedTuple):
    windows: Float[np.ndarray, "n 4"]  # round the main subject
    extents: Float[np.ndarray, "n 4"]  # round every subject
    found: Bool[np.ndarray, " n"]

    @property
    def crowded(self) -> Bool[np.ndarray, " n"]:
        return (self.windows != self.extents).any(axis=1)


@dataclass(frozen=True)
class Locator:
    encoder: Encoder
    probe: locate.Probe
    threshold: float
    every: bool
    key: str

    @classmethod
    def of(cls, pool: Pool, config: ConfigDict) -> "Locator":
        encoder, every = Encoder.of(config, "locate"), config.subjects == "all"
        probe = parallel.kept(locate.fit_probe(*pool.cells(encoder)))
        code = cache.code_digest("matching", "data/views.py")
        key = cache.digest(encoder.key, pool.views.key, config.locate, every, code)
        return cls(encoder, probe, config.locate.threshold, every, key)

    def __call__(self, wholes: Views, keep: bool = False) -> Arrays:
        """The fields of `Located`, for one piece. `keep` caches its features."""
        batches = encoded(self.encoder, Draw(wholes.at(self.encoder.size)), keep)
        features = (batch["encoded"] for batch in batches)
        settings = {"threshold": self.threshold, "every": self.every}
        found = parallel.spread(_locate, self.probe, features, **settings)
        located = parallel.unbatched(found, len(wholes))
        for index, item in enumerate(wholes.items):
            if (given := given_window(item)) is not None:
                located.windows[index] = located.extents[index] = given
                located.found[index] = True
        return located._asdict()


def check_boxes(items: Iterable[Item]) -> None:
    """Before any long work. An unreadable photo is named later, and skipped."""
    for item in items:
        try:
            size = item.box and item.size()
        except InputError:
            continue
        if size:
            given_window(item)


def given_window(item: Item) -> Float[Array, " 4"] | None:
    """Round the box that the user gave, if any. It may stick out a little."""
    if item.box is None:
        return None
    height, width = item.size()
    box = np.array(item.box, np.float32) / np.array([width, height] * 2, np.float32)
    if (
        box.min() < -OVERHANG
        or box.max() > 1 + OVERHANG
        or box[:2].max() >= 1
        or box[2:].min() <= 0
    ):
        raise InputError(
            f"{item.path}: its box {item.box} lies outside its {width}×{height} pixels; "
            "was the photo resized?"
        )
    return _with_margin(box)


def scenery(photos: Prepared, located: Located, width: int) -> list[Picture]:
    """Strips from above and below the subjects, for renders' backgrounds."""
    strips = []
    for index in np.flatnonzero(located.found)[: MOST_STRIPS // 2]:
        picture, (_, top, _, bottom) = photos[index]["image"], located.extents[index]
        thinning = max(1, picture.shape[1] // width)
        for start, end in ((0, top), (bottom, 1)):
            strip = picture[int(start * len(picture)) : int(end * len(picture))]
            if end - start >= STRIP_HEIGHT and len(strip) >= 8 * thinning:
                strips.append(np.asarray(Image.fromarray(strip).reduce(thinning)))
    return strips


_with_margin = jax.jit(locate.with_margin)


def _locate(
    probe: locate.Probe, features: Float[Array, "n h w c"], threshold: float, every: bool
) -> Located:
    def one(cells: Array) -> tuple[Array, Array, Array]:
        scores = probe(cells)
        found = locate.subjects(locate.standing_out(scores, threshold), every)
        windows = (locate.with_margin(locate.box(mask)) for mask in found)
        sure = found.main & (scores > threshold)
        return *windows, sure.sum() >= LEAST_CELLS  # type: ignore[return-value]

    return Located(*jax.vmap(one)(features))  # type: ignore[arg-type]
