"""Pictures through a frozen backbone, cached on disk and read back as memory maps."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache as remembered
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float16, UInt8
from ml_collections import ConfigDict

from udapart_jax import cache, parallel, weights
from udapart_jax.data.augment import Augment, augment_labels, augment_pixels
from udapart_jax.data.loader import in_order
from udapart_jax.data.views import Example, Views
from udapart_jax.errors import InputError
from udapart_jax.models import backbones
from udapart_jax.progress import progress

PLAIN = Augment()


@dataclass(frozen=True)
class Encoder:
    backbone: str
    source: str  # of the weights
    layers: tuple[int, ...]
    size: int
    precision: str

    @classmethod
    def of(cls, config: ConfigDict, use: str) -> "Encoder":
        """`use` names a group of settings: model, locate or match."""
        group = config[use]
        source = config.weights.get(group.backbone, "")
        return cls(group.backbone, source, group.layers, group.size, config.precision)

    @property
    def dtype(self) -> Any:
        return parallel.dtype(self.precision, dense=self.backbone.startswith("dinov2"))

    def module(self, axis_name: str | None = None) -> Any:
        return backbones.build(
            self.backbone, dtype=self.dtype, axis_name=axis_name, layers=self.layers
        )

    def check(self) -> None:
        """Fail now, not after long work. Downloads the weights."""
        blank = jax.ShapeDtypeStruct((1, self.size, self.size, 3), jnp.float32)
        try:
            jax.eval_shape(self.module().init, jax.random.key(0), blank)
        except ValueError as error:
            raise InputError(f"{error}; see the settings size, zoom and second_look") from None
        self.variables()

    def variables(self) -> dict[str, Any]:
        return _loaded(self.backbone, self.source)

    @property
    def weights_key(self) -> str:
        return _fingerprint(self.backbone, self.source)

    @property
    def key(self) -> str:
        precision = jnp.dtype(self.dtype).name
        code = cache.code_digest("models/dinov2.py", "models/resnet.py", "models/vgg.py")
        return cache.digest(self.weights_key, self.layers, self.size, precision, code)

    def __call__(
        self, variables: Any, pixels: UInt8[Array, "b s s 3"]
    ) -> Float16[Array, "b g g c"]:
        def encode(some: Array) -> Array:
            return self.module().apply(variables, some / 255).deep.astype(jnp.float16)

        if parallel.has_accelerator():
            return encode(pixels)
        # One picture's activations fit in a CPU's cache.
        return jax.lax.map(encode, pixels[:, None])[:, 0]


@dataclass(frozen=True)
class Draw:
    """One fixed augmentation of each of some views."""

    views: Views
    augment: Augment = PLAIN
    seed: int = 0

    def pixels(self, size: int) -> Iterator[tuple[slice, Example]]:
        for place, batch, keys in self._batches():
            drawn = _pixels(keys, batch["pixels"], batch["aspect"], self.augment, size)
            yield place, batch | {"pixels": drawn}

    def labels(self, size: int, side: int, parts: tuple[str, ...]) -> UInt8[np.ndarray, "n s s"]:
        labels = np.empty((len(self.views), side, side), np.uint8)
        for place, batch, keys in self._batches():
            drawn = _labels(keys, batch["labels"], batch["aspect"], self.augment, size, side, parts)
            fill(labels, place, drawn)
        return labels

    def _batches(self) -> Iterator[tuple[slice, Example, Array]]:
        for place, batch in in_order(self.views, batch_size()):
            yield place, batch, _keys(self.seed, place.start + np.arange(batch_size()))


def batch_size() -> int:
    """For work without gradients."""
    return 32 if parallel.has_accelerator() else 4


def fill(array: np.ndarray, place: slice, batch: Any) -> None:
    """Store a batch without the repeats that pad the last one."""
    array[place] = np.asarray(batch)[: place.stop - place.start]


def encoded(encoder: Encoder, draw: Draw, title: str) -> dict[str, np.ndarray]:
    """The drawn `pixels`, their `encoded` features, and each view's `aspect`."""
    count = len(draw.views)

    def build(folder: Path) -> None:
        variables, arrays = jax.device_put(encoder.variables()), {}
        with progress(None, title, count) as bar:
            for place, batch in draw.pixels(encoder.size):
                batch["encoded"] = _encode(encoder, variables, batch["pixels"])
                for name in ("pixels", "encoded", "aspect"):
                    if name not in arrays:
                        kind, shape = batch[name].dtype, (count, *batch[name].shape[1:])
                        path = folder / f"{name}.npy"
                        arrays[name] = np.lib.format.open_memmap(path, "w+", kind, shape)
                    fill(arrays[name], place, batch[name])
                bar.update(place.stop - place.start)
        for array in arrays.values():
            array.flush()

    code = cache.code_digest("data/augment.py", "data/views.py")
    key = cache.digest(encoder.key, draw.views.key, asdict(draw.augment), draw.seed, code)
    folder = cache.cached("features", key, build)
    return {path.stem: np.load(path, mmap_mode="r") for path in folder.glob("*.npy")}


_loaded = remembered(weights.load)
_fingerprint = remembered(weights.fingerprint)
_encode = jax.jit(Encoder.__call__, static_argnums=0)


@jax.jit
def _keys(seed: int, numbers: Array) -> Array:
    return jax.vmap(partial(jax.random.fold_in, jax.random.key(seed)))(numbers)


@partial(jax.jit, static_argnums=(3, 4))
def _pixels(keys: Array, pixels: Array, aspects: Array, *settings: Any) -> Array:
    return jax.vmap(lambda *one: augment_pixels(*one, *settings))(keys, pixels, aspects)


@partial(jax.jit, static_argnums=(3, 4, 5, 6))
def _labels(keys: Array, labels: Array, aspects: Array, *settings: Any) -> Array:
    return jax.vmap(lambda *one: augment_labels(*one, *settings))(keys, labels, aspects)
