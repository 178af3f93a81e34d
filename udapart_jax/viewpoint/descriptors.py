"""One row of numbers for each vehicle's crop: HOG, or a backbone's features on a coarse grid."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from skimage.feature import hog

from udapart_jax import cache, parallel
from udapart_jax.data.views import Example, Views
from udapart_jax.features import Draw, Encoder
from udapart_jax.threads import in_threads
from udapart_jax.viewpoint.angles import Rows

HOG_SIDE = 128
ASPECT_COPIES = 64  # Standardising would undo a weight. This is about 1% of the row.
GRID = 8
CHANNELS = 128


def described(crops: Views, encoder: Encoder | None) -> Float[np.ndarray, "n ..."]:
    """One piece, from the cache. Without an encoder it is HOG and the aspect ratio."""
    crops = crops.at(encoder.size if encoder else HOG_SIDE).only("pixels")

    def compute() -> dict[str, np.ndarray]:
        if encoder is None:
            return {"x": np.stack(list(in_threads(lambda n: _hog(crops[n]), range(len(crops)))))}
        features = (batch["encoded"] for batch in Draw(crops).batches(encoder.size, encoder))
        return {"x": parallel.unbatched(parallel.spread(_pooled, None, features), len(crops))}

    code = cache.code_digest("viewpoint/descriptors.py", "data/views.py", "features.py")
    key = cache.digest(encoder and encoder.key, crops.key, code)
    return cache.arrays("descriptors", key, compute)["x"]


def flattener(renders: Float[np.ndarray, "n ..."]) -> Callable[[np.ndarray], Rows]:
    """Turns what `described` gives into rows.

    A grid's cells are centred, partly whitened as the renders' are, and made equally long, so that
    neither the paint nor the scenery outweighs the shape.
    """
    if renders.ndim == 2:
        return np.asarray
    cells = renders.reshape(-1, renders.shape[-1])[::3].astype(np.float32)
    variances, axes = (x[..., -CHANNELS:] for x in np.linalg.eigh(np.cov(cells.T, dtype="f4")))
    return partial(_flattened, mean=cells.mean(axis=0), axes=axes / variances.clip(1e-6) ** 0.25)


def _flattened(grids: Float[np.ndarray, "n g g c"], mean: np.ndarray, axes: np.ndarray) -> Rows:
    cells = (grids.reshape(-1, len(mean)) - mean) @ axes
    cells /= GRID * np.linalg.norm(cells, axis=-1, keepdims=True) + 1e-12
    return cells.reshape(len(grids), -1)


def _hog(crop: Example) -> Float[np.ndarray, " d"]:
    gradients = hog(crop["pixels"], cells_per_block=(2, 2), channel_axis=-1)
    aspect = np.full(ASPECT_COPIES, crop["aspect"])
    return np.concatenate([gradients / (gradients.mean() + 1e-12), aspect], dtype=np.float32)


def _pooled(_: None, features: Float[Array, "b h w c"]) -> Float[Array, "b g g c"]:
    shape = len(features), GRID, GRID, features.shape[-1]
    return jax.image.resize(features.astype(jnp.float32), shape, "linear").astype(jnp.float16)
