"""DeepLabv3+ (Chen et al., 2018): an atrous pyramid, then a decoder at stride 4."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from udapart_jax.models.backbone_io import Features, standardise
from udapart_jax.models.convolution import convolved, convolved_enlarged
from udapart_jax.models.norms import BatchNorm, GroupNorm

STRIDE = 4


class Outputs(NamedTuple):
    logits: Float[Array, "b fh fw classes"]
    features: Float[Array, "b fh fw c"]  # what the logits are made from


def resized(
    x: Float[Array, "b h w c"], rows: int, columns: int
) -> Float[Array, "b rows columns c"]:
    return jax.image.resize(x, (len(x), rows, columns, x.shape[-1]), "bilinear", precision=None)


class Layer(nn.Module):
    """A convolution, a normalisation and a ReLU.

    The input is `x`, after the channels of `coarse` enlarged to its size, if that is given.
    """

    width: int
    size: int
    rate: int
    norm: Callable[[], nn.Module]
    dtype: DTypeLike

    @nn.compact
    def __call__(
        self, x: Float[Array, "b h w c"], coarse: Float[Array, "b gh gw g"] | None = None
    ) -> Float[Array, "b h w width"]:
        if coarse is not None and x.shape[1] < 3 * coarse.shape[1]:  # too little to be saved
            x, coarse = jnp.concatenate([resized(coarse, *x.shape[1:3]), x], axis=-1), None
        first = 0 if coarse is None else coarse.shape[-1]
        shape = self.size, self.size, first + x.shape[-1], self.width
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        y = convolved(x, kernel[:, :, first:], rate=self.rate, dtype=self.dtype)
        if coarse is not None:
            _, rows, columns, _ = x.shape
            y += convolved_enlarged(coarse, kernel[:, :, :first], rows, columns, self.dtype)
        return nn.relu(self.norm()(y))


class Classifier(nn.Module):
    classes: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w classes"]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (x.shape[-1], self.classes))
        bias = self.param("bias", nn.initializers.zeros, (self.classes,))
        return convolved(x, kernel[None, None], dtype=self.dtype) + bias[None, None, None]


class DeepLab(nn.Module):
    """Logits at a quarter of the picture's size. The defaults are the published network's.

    Without a `backbone`, the deep features come from a frozen one, as `encoded`. Where there are
    no stride-4 features, a small stem makes them from the pixels.
    """

    classes: int
    backbone: nn.Module | None
    neck: int = 0  # channels that the deep features are first reduced to, with their place added
    width: int = 256
    rates: tuple[int, ...] = (6, 12, 18)
    sub_cells: int = 1  # the pyramid's output has this many cells each way for each of its own
    fine_width: int = 48
    decoder_width: int = 256
    decoder_kernels: tuple[int, ...] = (3, 3)
    norm: str = "batch"
    feature_dropout: float = 0.0  # whole channels of the deep features
    dropout: float = 0.5  # after the pyramid
    axis_name: str | None = None
    dtype: DTypeLike = jnp.float32

    def __call__(
        self, pictures: Array, encoded: Array | None = None, keys: Array | None = None
    ) -> Float[Array, "b fh fw classes"]:
        return self.outputs(pictures, encoded, keys).logits

    @nn.compact
    def outputs(
        self,
        pictures: Float[Array, "b h w 3"],
        encoded: Float[Array, "b gh gw c"] | None = None,
        keys: Array | None = None,
    ) -> Outputs:
        """`keys`, one an example, switch training on."""
        train = keys is not None
        deep, fine = self.backbone(pictures, train) if self.backbone else Features(encoded, None)  # type: ignore[arg-type]
        self.sow("intermediates", "deep", deep)
        layer = partial(self._layer, train=train)

        x = deep.astype(self.dtype)
        x = _dropped(x, keys, 0, self.feature_dropout, (1, 1, x.shape[-1]))
        if self.neck:
            x = _with_place(layer(self.neck, name="neck")(x))
        branches = [layer(self.width, name="point")(x)]
        branches += [layer(self.width, 3, rate, name=f"rate_{rate}")(x) for rate in self.rates]
        mean = layer(self.width, name="mean")(x.mean(axis=(1, 2), keepdims=True))
        branches.append(jnp.broadcast_to(mean, branches[0].shape))
        merge = layer(self.decoder_width * self.sub_cells**2, name="merge")
        x = _subdivided(merge(jnp.concatenate(branches, axis=-1)), self.sub_cells)
        x = _dropped(x, keys, 1, self.dropout, x.shape[1:])

        if fine is None:
            fine = _cells(standardise(pictures, self.dtype))
        fine = layer(self.fine_width, name="fine")(fine)
        for index, size in enumerate(self.decoder_kernels):
            inputs = (x,) if index else (fine, x)
            x = layer(self.decoder_width, size, name=f"decoder_{index}")(*inputs)
        logits = Classifier(self.classes, self.dtype, name="logits")(x)
        return Outputs(logits, x.astype(jnp.float32))

    @nn.nowrap
    def _layer(self, width: int, size: int = 1, rate: int = 1, *, train: bool, name: str) -> Layer:
        norm = partial(BatchNorm, train, self.axis_name) if self.norm == "batch" else GroupNorm
        return Layer(width, size, rate, norm, self.dtype, name=name)


def _dropped(x: Array, keys: Array | None, use: int, rate: float, shape: tuple[int, ...]) -> Array:
    if keys is None or not rate:
        return x
    kept = jax.vmap(lambda k: jax.random.bernoulli(jax.random.fold_in(k, use), 1 - rate, shape))
    return x * (kept(keys) / (1 - rate)).astype(x.dtype)


def _with_place(x: Float[Array, "b h w c"]) -> Float[Array, "b h w c+2"]:
    """Left and right lamps look alike: where each lies tells them apart."""
    axes = (jnp.linspace(-2, 2, n, dtype=x.dtype) for n in x.shape[1:3])
    place = jnp.stack(jnp.meshgrid(*axes, indexing="ij"), axis=-1)
    return jnp.concatenate([x, jnp.broadcast_to(place, (*x.shape[:3], 2))], axis=-1)


def _subdivided(x: Float[Array, "b h w c"], n: int) -> Float[Array, "b h*n w*n c/n/n"]:
    """A token knows where in its patch an edge lies; interpolation would lose that."""
    batch, rows, columns, _ = x.shape
    cells = x.reshape(batch, rows, columns, n, n, -1).swapaxes(2, 3)
    return cells.reshape(batch, rows * n, columns * n, -1)


def _cells(pictures: Float[Array, "b h w 3"]) -> Float[Array, "b fh fw 48"]:
    """Each 4×4 block of pixels as one cell's channels."""
    batch, rows, columns, _ = pictures.shape
    spare = (0, 0), (0, -rows % STRIDE), (0, -columns % STRIDE), (0, 0)
    rows, columns = -(-rows // STRIDE), -(-columns // STRIDE)
    blocks = jnp.pad(pictures, spare, mode="edge").reshape(batch, rows, STRIDE, columns, STRIDE, 3)
    return blocks.swapaxes(2, 3).reshape(batch, rows, columns, -1)
