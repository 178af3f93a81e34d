"""The network that some settings describe: a frozen `encode`, if any, and a trained remainder."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8
from ml_collections import ConfigDict

from udapart_jax import parallel
from udapart_jax.data.augment import Augment, coverage
from udapart_jax.features import Encoder
from udapart_jax.models.deeplab import STRIDE, DeepLab
from udapart_jax.parallel import Tree


class Seen(NamedTuple):
    probabilities: Float[Array, "b g g parts"]
    last_layer: Float[Array, "b h w c"]  # the backbone's, over the whole framed square


@dataclass(frozen=True)
class Network:
    parts: tuple[str, ...]
    encoder: Encoder
    frozen: bool
    model: DeepLab
    framing: Augment  # how a photo lies in the square input
    label_side: int

    @classmethod
    def of(cls, config: ConfigDict, parts: tuple[str, ...]) -> "Network":
        encoder, settings = Encoder.of(config, "model"), config.model
        model = DeepLab(
            len(parts),
            None if settings.frozen else encoder.module(parallel.AXIS),
            axis_name=parallel.AXIS,
            dtype=encoder.dtype,
            **settings.head,
        )
        framing = Augment(**config.joint.augment).plain()
        label_side = -(-settings.size // settings.label_stride)
        return cls(parts, encoder, settings.frozen, model, framing, label_side)

    @property
    def size(self) -> int:
        return self.encoder.size

    @property
    def grid(self) -> int:
        """The side of the logits."""
        return -(-self.size // STRIDE)

    def at(self, size: int) -> "Network":
        """The same weights fit a larger input."""
        return replace(self, encoder=replace(self.encoder, size=size))

    def initial(self, seed: int) -> Tree:
        """What is trained: a fresh head and, unless it is frozen, the pretrained backbone."""
        pixels = jnp.zeros((1, self.size, self.size, 3), jnp.uint8)
        shape = jax.eval_shape(self.encode, self.frozen_variables(), pixels)
        encoded = jax.tree.map(jnp.zeros_like, shape)

        def head_only(key: Array) -> Tree:
            # Leaving the backbone out lets XLA drop its slow random initialisation.
            fresh = self.model.init(key, pixels / 255, encoded)
            return {
                kind: {name: x for name, x in tree.items() if name != "backbone"}
                for kind, tree in fresh.items()
            }

        variables = jax.device_get(jax.jit(head_only)(jax.random.key(seed)))
        if not self.frozen:
            for kind, tree in self.encoder.variables().items():
                variables[kind]["backbone"] = tree
        return variables

    def frozen_variables(self) -> Tree:
        return self.encoder.variables() if self.frozen else {}

    def encode(self, frozen: Tree, pixels: UInt8[Array, "b s s 3"]) -> Array | None:
        return self.encoder(frozen, pixels) if self.frozen else None

    def logits(self, weights: Tree, pictures: Float[Array, "b s s 3"]) -> Any:
        """From pictures in 0..1, with no rounding on the way: gradients reach them."""
        backbone = self.encoder.module()
        encoded = backbone.apply(weights["frozen"], pictures).deep if self.frozen else None
        return self.model.apply(weights["trained"], pictures, encoded)

    def seen(
        self,
        trained: Tree,
        pixels: UInt8[Array, "b s s 3"],
        encoded: Array | None,
        aspects: Float[Array, " b"],
    ) -> Seen:
        logits, noted = self.model.apply(trained, pixels / 255, encoded, mutable="intermediates")
        [deep] = noted["intermediates"]["deep"]
        last_layer = deep[..., -deep.shape[-1] // len(self.encoder.layers) :]
        return Seen(jax.nn.softmax(self.unframed(logits, aspects)), last_layer)

    def unframed(self, x: Float[Array, "b g g c"], aspects: Float[Array, " b"]) -> Array:
        """Over each picture itself, without the padding that its framing may have added."""
        if self.framing == Augment():
            return x
        covered = jax.vmap(lambda aspect: coverage(aspect, self.framing, self.size))(aspects)
        windows = jnp.concatenate([1 - covered, 1 + covered], axis=1) / 2
        return jax.vmap(lambda one, window: cut(one, window, len(one)))(x, windows)


def cut(
    x: Float[Array, "s s c"], window: Float[Array, " 4"], side: int, method: str = "linear"
) -> Float[Array, "side side c"]:
    """A window (x0, y0, x1, y1), in shares of the sides, resampled to a square."""
    start, end = window[:2][::-1] * len(x), window[2:][::-1] * len(x)
    scale = side / (end - start)
    shape = side, side, x.shape[-1]
    return jax.image.scale_and_translate(
        x, shape, (0, 1), scale, -start * scale, method, precision=None
    )
