"""DINOv2 (Oquab et al., 2023), a vision transformer on patches of 14×14 pixels.

Layers carry the names of the original's weights.
"""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from udapart_jax import parallel
from udapart_jax.models.backbone_io import Features, standardise

PATCH = 14
TRAINED_GRID = 37


def resampling(old: int, new: int) -> Float[np.ndarray, "new old"]:
    """Bicubic resizing of one axis of the position embeddings, as transformers does it.

    `jax.image.resize` differs twice: PyTorch's kernel has a = -0.75, and it repeats the edges.
    """
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    t = np.abs(centres - taps)
    weights = np.where(t <= 1, (1.25 * t - 2.25) * t**2 + 1, -0.75 * (t - 1) * (t - 2) ** 2)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix


def positions(table: Float[Array, "trained c"], rows: int, columns: int) -> Float[Array, "n c"]:
    grid = table.reshape(TRAINED_GRID, TRAINED_GRID, -1)
    down, across = resampling(TRAINED_GRID, rows), resampling(TRAINED_GRID, columns)
    resized = jnp.einsum("yi,xj,ijc->yxc", down, across, grid, precision="highest")
    return resized.reshape(rows * columns, -1)


def dense(width: int, dtype: DTypeLike, name: str) -> nn.Dense:
    """A CPU uses its bfloat16 units only for a float32 result; elsewhere that slows gradients."""
    result = dtype if parallel.has_accelerator() else jnp.float32
    dot = partial(jax.lax.dot_general, preferred_element_type=result)
    return nn.Dense(width, dtype=dtype, dot_general=dot, name=name)


def attend(qkv: Float[Array, "b n 3 heads d"], dtype: DTypeLike) -> Float[Array, "b n heads d"]:
    if qkv.dtype == jnp.bfloat16 and parallel.is_recent_nvidia():
        return _attend_by_cudnn(qkv)

    def one(qkv: Float[Array, "n 3 heads d"]) -> Float[Array, "n heads d"]:
        query, key, value = qkv.transpose(1, 2, 0, 3)
        dot = partial(jnp.matmul, preferred_element_type=jnp.float32)
        logits = dot((query * query.shape[-1] ** -0.5).astype(dtype), key.mT.astype(dtype))
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=-1, keepdims=True)))
        # Dividing afterwards saves a pass over the n×n weights.
        mixed = dot(weights.astype(dtype), value.astype(dtype))
        return (mixed / weights.sum(axis=-1, keepdims=True)).swapaxes(0, 1)

    # One picture's weights fit a CPU's cache; a batch's do not.
    return jax.lax.platform_dependent(qkv, cpu=partial(jax.lax.map, one), default=jax.vmap(one))


def _attend_by_cudnn(qkv: Float[Array, "b n 3 heads d"]) -> Float[Array, "b n heads d"]:
    """It never stores the n×n weights. Its gradient needs an even number of tokens."""
    tokens = qkv.shape[1]
    even = jnp.pad(qkv, ((0, 0), (0, tokens % 2), (0, 0), (0, 0), (0, 0)))
    # Made from `qkv`, because JAX 0.10 cannot vmap over that without them.
    lengths = jnp.where(qkv[:, 0, 0, 0, 0] > 0, tokens, tokens).astype(jnp.int32)
    return jax.nn.dot_product_attention(
        *jnp.unstack(even, axis=2),
        query_seq_lengths=lengths + tokens % 2,
        key_value_seq_lengths=lengths,
        implementation="cudnn",
    )[:, :tokens]


def gelu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The exact GELU. `jax.nn.gelu` goes through erfc, which takes a CPU twice as long."""
    x = x.astype(jnp.float32)
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2


class Block(nn.Module):
    heads: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "b n c"]) -> Float[Array, "b n c"]:
        batch, tokens, width = x.shape
        y = dense(3 * width, self.dtype, "qkv")(nn.LayerNorm(name="norm1")(x))
        y = attend(y.reshape(batch, tokens, 3, self.heads, -1), self.dtype).reshape(x.shape)
        y = dense(width, self.dtype, "proj")(y)
        x = x + y * self.param("ls1", nn.initializers.ones, (width,))[None, None]
        y = gelu(dense(4 * width, self.dtype, "fc1")(nn.LayerNorm(name="norm2")(x)))
        y = dense(width, self.dtype, "fc2")(y)
        return x + y * self.param("ls2", nn.initializers.ones, (width,))[None, None]


class DINOv2(nn.Module):
    """`deep` joins the normalised patch tokens of `layers`, which count from 1."""

    width: int
    depth: int
    heads: int
    layers: tuple[int, ...]
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, pictures: Float[Array, "b h w 3"], train: bool = False) -> Features:
        batch, height, width, _ = pictures.shape
        if height % PATCH or width % PATCH:
            raise ValueError(f"DINOv2 needs sides that are multiples of {PATCH}: {height}×{width}")
        rows, columns = height // PATCH, width // PATCH

        # A matmul over patches: XLA's strided convolutions are slow on CPUs.
        patches = standardise(pictures, self.dtype).reshape(batch, rows, PATCH, columns, PATCH, 3)
        patches = patches.swapaxes(2, 3).reshape(batch, rows * columns, -1)
        x = dense(self.width, self.dtype, "patch_embed")(patches)

        small = nn.initializers.normal(0.02)
        first = self.param("cls_token", small, (1, 1, self.width))
        table = self.param("pos_embed", small, (1, 1 + TRAINED_GRID**2, self.width))
        first = jnp.broadcast_to(first + table[:, :1], (batch, 1, self.width))
        # The sum of residuals stays in float32 whatever `dtype`: each adds little to it.
        x = jnp.concatenate([first, x + positions(table[0, 1:], rows, columns)[None]], axis=1)

        outputs = {}
        for index in range(max(self.layers)):
            x = outputs[index + 1] = Block(self.heads, self.dtype, name=f"blocks_{index}")(x)
        norm = nn.LayerNorm(dtype=self.dtype, name="norm")
        deep = jnp.concatenate([norm(outputs[layer][:, 1:]) for layer in self.layers], axis=-1)
        return Features(deep.reshape(batch, rows, columns, -1), None)
