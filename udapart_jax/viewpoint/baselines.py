"""The adaptations that the viewpoint paper compares itself with. See `clusters.adapt`."""

import numpy as np
from jaxtyping import Float
from ml_collections import ConfigDict
from scipy.optimize import Bounds, minimize

from udapart_jax.viewpoint.angles import Examples, Rows, nearest
from udapart_jax.viewpoint.classifiers import one_against_all
from udapart_jax.viewpoint.clusters import Map

Basis = Float[np.ndarray, "d k"]

# MMDT's costs: of a render's error and of a photo's in the SVMs, and of a photo's in the transform.
RENDER_COST, PHOTO_COST, TRANSFORM_COST = 0.05, 1.0, 5e-5
ALTERNATIONS = 2


def geodesic_flow(
    renders: Examples, photos: Examples, _: int, settings: ConfigDict
) -> tuple[Map, Map]:
    """The geodesic flow kernel (Gong et al., 2012), as a map for both domains."""
    count = min(settings.dimensions, len(photos.rows) - 1, len(renders.rows) - 1)
    if count < 1:
        return np.asarray, np.asarray
    root = flow_root(*(_principal(some.rows, count) for some in (renders, photos)))
    return (lambda rows: rows @ root,) * 2


def flow_root(start: Basis, end: Basis) -> Float[np.ndarray, "d 2*k"]:
    """R, where R·Rᵀ is the mean projection onto the subspaces on the way from one to the other."""
    left, cosines, right = np.linalg.svd(start.T @ end)
    angles = np.arccos(cosines.clip(0, 1)).clip(1e-4)
    along = start @ left
    across = (end @ right.T - along * cosines) / np.sin(angles)
    even, mixed = np.sin(2 * angles) / (2 * angles), (1 - np.cos(2 * angles)) / (2 * angles)
    middle = np.block([[np.diag(1 + even), np.diag(mixed)], [np.diag(mixed), np.diag(1 - even)]])
    values, vectors = np.linalg.eigh(middle / 2)
    return np.hstack([along, across]) @ (vectors * np.sqrt(values.clip(0)))


def max_margin(
    renders: Examples, photos: Examples, _: int, settings: ConfigDict
) -> tuple[Map, Map]:
    """The maximum-margin domain transform (Hoffman et al., 2014), learnt from the coarse views."""
    basis = _principal(np.concatenate([renders.rows, photos.rows]), settings.dimensions)

    def reduced(rows: Rows) -> Rows:
        return np.pad(rows @ basis, ((0, 0), (0, 1)), constant_values=1)

    sources, targets = reduced(renders.rows), reduced(photos.rows)
    labels = nearest(np.concatenate([renders.azimuths, photos.azimuths]), 4)
    costs = np.repeat([RENDER_COST, PHOTO_COST], [len(sources), len(targets)])
    signs = np.where(labels[len(sources) :, None] == np.arange(4), 1, -1)
    transform = np.eye(sources.shape[1])
    for _ in range(ALTERNATIONS if len(targets) else 0):
        rows = np.concatenate([sources, targets @ transform.T])[:, :-1]
        planes = one_against_all(rows, labels, 4, costs)
        transform = margin_transform(planes, targets, signs, TRANSFORM_COST)
    return reduced, lambda rows: reduced(rows) @ transform.T


def margin_transform(
    planes: Float[np.ndarray, "k d"], rows: Rows, signs: Float[np.ndarray, "n k"], cost: float
) -> Float[np.ndarray, "d d"]:
    """The A that minimises ½‖A − I‖² + cost·Σ max(0, 1 − sign·planeᵀ·A·row), through its dual."""
    wanting = 1 - signs * (rows @ planes.T)

    def change(shares: np.ndarray) -> np.ndarray:
        return cost * planes.T @ (shares.reshape(signs.shape) * signs).T @ rows

    def dual(shares: np.ndarray) -> tuple[float, np.ndarray]:
        gained = signs * (rows @ (planes @ change(shares)).T)
        return shares @ (gained / 2 - wanting).ravel(), (gained - wanting).ravel()

    best = minimize(dual, np.zeros(signs.size), method="L-BFGS-B", jac=True, bounds=Bounds(0, 1))
    return np.eye(rows.shape[1]) + change(best.x)


def _principal(rows: Rows, count: int) -> Basis:
    from sklearn.decomposition import PCA

    return PCA(min(count, *rows.shape), random_state=0).fit(rows).components_.T.astype(float)
