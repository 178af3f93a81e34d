"""Pictures through a frozen backbone: on the fly, or cached on disk and read as memory maps."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache as remembered
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float16, UInt8
from ml_collections import ConfigDict

from udapart_jax import cache, parallel, pieces, weights
from udapart_jax.data.augment import Augment, augment_labels, augment_pixels
from udapart_jax.data.loader import Columns, in_order
from udapart_jax.data.views import Example, Views
from udapart_jax.errors import InputError
from udapart_jax.models import backbones
from udapart_jax.parallel import Tree

PLAIN = Augment()
LABEL_BATCH = 16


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
        return parallel.dtype(self.precision)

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
        """The same on any device, so that one machine can prepare a run for another."""
        code = cache.code_digest("models")
        return cache.digest(self.weights_key, self.layers, self.size, self.precision, code)

    def __call__(
        self, variables: Any, pixels: UInt8[Array, "b s s 3"]
    ) -> Float16[Array, "b g g c"]:
        return self.module().apply(variables, pixels / 255).deep.astype(jnp.float16)


@dataclass(frozen=True)
class Draw:
    """One fixed augmentation of each of some views."""

    views: Views
    augment: Augment = PLAIN
    seed: int = 0

    def take(self, piece: pieces.Piece) -> "Draw":
        return replace(self, views=self.views.take(piece))

    def batches(self, size: int, encoder: Encoder | None = None) -> Iterator[Example]:
        """On the devices: the drawn `pixels`, any `encoded` features, `aspect` and `picture`."""
        variables = encoder and _kept(encoder.backbone, encoder.source, encoder.dtype)
        batches = in_order(self.views.only("pixels"), parallel.batch_size(len(self.views)))
        settings = {"augment": self.augment, "size": size, "encoder": encoder}
        return parallel.spread(_drawn, (variables, np.int32(self.seed)), batches, **settings)

    def labels(self, size: int, side: int, parts: tuple[str, ...]) -> UInt8[np.ndarray, "n s s"]:
        batches = in_order(self.views.only("labels"), LABEL_BATCH)
        drawn = (_labels(self.seed, batch, self.augment, size, side, parts) for batch in batches)
        return parallel.unbatched(drawn, len(self.views))


def stored(encoder: Encoder, draw: Draw) -> Columns:
    """`Draw.batches` of one piece, from the cache."""

    def build(folder: Path) -> None:
        arrays = parallel.unbatched(draw.batches(encoder.size, encoder), len(draw.views))
        # One file a piece, because a memory map holds its file open.
        fields = np.dtype([(name, x.dtype, x.shape[1:]) for name, x in arrays.items()], align=True)
        table = np.rec.fromarrays(list(arrays.values()), fields)
        with (folder / "features.npy").open("wb") as file:
            # `np.save` would lose the cause of a failed write.
            header = np.lib.format.header_data_from_array_1_0(table)
            np.lib.format.write_array_header_1_0(file, header)
            file.write(table.view(np.uint8).data)

    code = cache.code_digest("data/augment.py", "data/views.py", "features.py")
    key = cache.digest(encoder.key, draw.views.key, asdict(draw.augment), draw.seed, code)
    table = np.load(cache.cached("features", key, build) / "features.npy", mmap_mode="r")
    return Columns({name: table[name] for name in table.dtype.names})


def stored_pieces(encoder: Encoder, draw: Draw, title: str) -> list[Columns]:
    return pieces.cached(lambda piece: stored(encoder, draw.take(piece)), len(draw.views), title)


def encoded(encoder: Encoder, draw: Draw, keep: bool) -> Iterator[Example]:
    """One piece in batches. Only features that training will read are worth the disk."""
    if keep:
        return in_order(stored(encoder, draw), parallel.batch_size(len(draw.views)))
    return draw.batches(encoder.size, encoder)


def for_inference(variables: Tree, dtype: Any) -> Tree:
    """On the devices, with the kernels rounded once instead of at every call."""

    def rounded(path: tuple[Any, ...], x: np.ndarray) -> np.ndarray:
        return x.astype(dtype) if path[-1].key == "kernel" else x

    return parallel.kept(jax.tree.map_with_path(rounded, variables))


_loaded = remembered(weights.load)
_fingerprint = remembered(weights.fingerprint)


@remembered
def _kept(backbone: str, source: str, dtype: Any) -> Tree:
    return for_inference(_loaded(backbone, source), dtype)


def draw_keys(seed: Array | int, batch: Example) -> Array:
    return jax.vmap(partial(jax.random.fold_in, jax.random.key(seed)))(batch["picture"])


def _drawn(
    whole: tuple[Tree, Array], batch: Example, augment: Augment, size: int, encoder: Encoder | None
) -> dict[str, Any]:
    variables, seed = whole
    draw = jax.vmap(partial(augment_pixels, settings=augment, size=size))
    pixels = draw(draw_keys(seed, batch), batch["pixels"], batch["aspect"])
    features = {"encoded": encoder(variables, pixels)} if encoder else {}
    return {"pixels": pixels, "aspect": batch["aspect"], "picture": batch["picture"], **features}


@partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _labels(seed: Array, batch: Example, *settings: Any) -> Array:
    draw = jax.vmap(lambda *one: augment_labels(*one, *settings))
    return draw(draw_keys(seed, batch), batch["labels"], batch["aspect"])
