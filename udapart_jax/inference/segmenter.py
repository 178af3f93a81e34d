"""The trained segmenter, applied to photos of any size."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, UInt8
from ml_collections import ConfigDict

from udapart_jax import cache, hosts, parallel
from udapart_jax.config import restored
from udapart_jax.data.collection import Item
from udapart_jax.data.loader import batched
from udapart_jax.data.views import Example, pasted, squashed
from udapart_jax.errors import InputError
from udapart_jax.features import for_inference
from udapart_jax.inference.network import Network
from udapart_jax.inference.predict import Prediction, canvas_side, predict, settings_of
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.parallel import Tree
from udapart_jax.progress import log, progress
from udapart_jax.threads import in_threads

LONG_EDGE = 1600  # at which photos are read, and overlays drawn


class Segmented(NamedTuple):
    item: Item
    picture: UInt8[np.ndarray, "rows columns 3"]  # perhaps shrunk
    labels: UInt8[np.ndarray, "s s"]
    window: Float[np.ndarray, " 4"]  # where the labels lie
    beliefs: Float[np.ndarray, "winner parts"]  # see `Prediction`

    def mask(self) -> UInt8[np.ndarray, "h w"]:
        """At the photo's own size."""
        return pasted(self.labels, self.window, self.item.size())

    def confidences(self, class_of: np.ndarray | None = None) -> Float[np.ndarray, " classes"]:
        """Each part's or class's mean probability where it is the likeliest; 0 if nowhere."""
        beliefs = self.beliefs
        if class_of is not None:
            members = np.eye(256)[class_of[: len(beliefs)]]
            beliefs = members.T @ beliefs @ members
        return np.diag(beliefs) / beliefs.sum(axis=1).clip(1e-6)


@dataclass(frozen=True)
class Segmenter:
    network: Network
    weights: Tree
    config: ConfigDict
    category: str
    key: str  # for the weights and settings

    @classmethod
    def load(cls, run: Path | str) -> "Segmenter":
        folder = RunFolder(Path(run))
        record = hosts.from_leader(folder.record)
        config = restored(record["config"])
        network = Network.of(config, tuple(record["parts"]))
        weights = for_inference(hosts.from_leader(folder.weights), network.encoder.dtype)
        key = hosts.from_leader(
            lambda: cache.file_digest([folder.record_file, folder.weights_file])
        )
        return cls(network, weights, config, record["category"], key)

    def segment(
        self,
        items: Sequence[Item],
        title: str | None,
        skip_unreadable: bool = False,
        short_edge: int | None = None,
    ) -> Iterator[Segmented]:
        """Larger photos are first shrunk to `short_edge`."""
        zoom = self.config.model.zoom
        under_way: deque[tuple[Item, np.ndarray]] = deque()

        def read(item: Item) -> tuple[Item, np.ndarray, Example] | None:
            try:
                long_edge = LONG_EDGE
                if short_edge:
                    least, most = sorted(item.size())
                    long_edge = round(short_edge * most / least)
                picture = item.picture(long_edge)
            except InputError as error:
                if not skip_unreadable:
                    raise
                log.warning("skipped %s", error)
                return None
            return item, picture, _on_canvas(picture, canvas_side(self.network, zoom), bool(zoom))

        def examples() -> Iterator[Example]:
            for item, picture, example in filter(None, in_threads(read, items)):
                under_way.append((item, picture))
                yield example

        batches = batched(examples(), parallel.batch_size(len(items)))
        settings = {"network": self.network, **settings_of(self.config)}
        with progress(None, title, len(items)) as bar:
            for found in parallel.spread(_predict, self.weights, batches, **settings):
                for one in zip(*jax.device_get(found), strict=True):
                    if under_way:  # else a repeat that fills the last batch
                        yield Segmented(*under_way.popleft(), *one)
                        bar.update()


def _on_canvas(picture: UInt8[np.ndarray, "h w 3"], side: int, resampled: bool) -> Example:
    """An accelerator would wait for a small picture to be enlarged, only to resample it again."""
    height, width, _ = picture.shape
    if resampled and parallel.has_accelerator() and max(height, width) <= side:
        canvas = np.pad(picture, ((0, side - height), (0, side - width), (0, 0)), mode="edge")
        sides = width, height
    else:
        canvas, sides = squashed(picture, side), (side, side)
    aspect, extent = np.array(width / height, np.float32), np.array(sides, np.float32) / side
    return {"canvases": canvas, "aspects": aspect, "extents": extent}


def _predict(weights: Tree, batch: Example, **settings: Any) -> Prediction:
    return predict(weights, **batch, **settings)
