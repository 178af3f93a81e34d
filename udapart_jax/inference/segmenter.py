"""The trained segmenter, applied to photos of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import UInt8
from ml_collections import ConfigDict

from udapart_jax.config import restored
from udapart_jax.data.collection import Item
from udapart_jax.data.files import in_threads
from udapart_jax.data.views import pasted, squashed
from udapart_jax.errors import InputError
from udapart_jax.features import batch_size
from udapart_jax.inference.network import Network
from udapart_jax.inference.predict import CANVAS, predict
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.parallel import Tree
from udapart_jax.progress import log, progress

LONG_EDGE = 1600  # at which photos are read, and overlays drawn


class Segmented(NamedTuple):
    item: Item
    picture: UInt8[np.ndarray, "rows columns 3"]  # perhaps shrunk
    mask: UInt8[np.ndarray, "h w"]  # at the photo's own size


@dataclass(frozen=True)
class Segmenter:
    network: Network
    weights: Tree
    config: ConfigDict
    category: str

    @classmethod
    def load(cls, run: Path | str) -> "Segmenter":
        folder = RunFolder(Path(run))
        record = folder.record()
        config = restored(record["config"])
        network = Network.of(config, tuple(record["parts"]))
        return cls(network, jax.device_put(folder.weights()), config, record["category"])

    def segment(
        self, items: Sequence[Item], title: str, skip_unreadable: bool = False
    ) -> Iterator[Segmented]:
        def read(item: Item) -> tuple[Item, np.ndarray, np.ndarray] | None:
            try:
                picture = item.picture(LONG_EDGE)
            except InputError as error:
                if not skip_unreadable:
                    raise
                log.warning("skipped %s", error)
                return None
            return item, picture, squashed(picture, CANVAS * self.network.size)

        photos = filter(None, progress(in_threads(read, items), title, len(items)))
        size = 1 if len(items) < batch_size() else batch_size()
        while batch := list(islice(photos, size)):
            filled = batch + batch[-1:] * (size - len(batch))
            found = predict(
                self.weights,
                np.stack([canvas for _, _, canvas in filled]),
                np.array([p.shape[1] / p.shape[0] for _, p, _ in filled], np.float32),
                network=self.network,
                zoom=self.config.model.zoom,
                every=self.config.subjects == "all",
            )
            for (item, picture, _), *placed in zip(batch, *jax.device_get(found), strict=False):
                yield Segmented(item, picture, pasted(placed[0], placed[1], item.size()))
