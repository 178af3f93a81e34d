"""The adaptation of Panareda Busto, Liebelt and Gall (2015).

Within each coarse view, clusters of photos are assigned to the renders' fine views. A linear map
then carries each fine view's centroid to those of its clusters.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from udapart_jax.viewpoint.angles import COARSE, Examples, Known, Rows, nearest

Map = Callable[[Rows], Rows]

STIFFNESS = 0.01  # the pull towards the identity, as a share of a centroid's squared length


def adapt(renders: Examples, photos: Examples, views: int, settings: ConfigDict) -> tuple[Map, Map]:
    """The maps for renders and for photos. The photos' azimuths are their coarse views'."""
    own, pairs = nearest(renders.azimuths, views), []
    for middle in np.unique(photos.azimuths):
        [allowed] = Known(np.array([middle]), np.array([COARSE])).allowed(views)
        if len(fine := np.intersect1d(np.flatnonzero(allowed), own)):
            sources = np.stack([renders.rows[own == view].mean(axis=0) for view in fine])
            some = photos.rows[photos.azimuths == middle]
            targets = centroids(some, settings.clusters * len(fine))
            pairs.append((sources[assigned(sources, targets)], targets))
    if not pairs:
        return np.asarray, np.asarray
    return linear_map(*map(np.concatenate, zip(*pairs, strict=True))), np.asarray


def centroids(rows: Rows, count: int) -> Float[np.ndarray, "k d"]:
    """With too few photos, each is a cluster."""
    from sklearn.cluster import KMeans

    distinct = np.unique(rows, axis=0)
    if len(distinct) <= count:
        return distinct
    return KMeans(count, n_init=3, random_state=0).fit(rows).cluster_centers_


def assigned(sources: Float[np.ndarray, "v d"], targets: Rows) -> Int[np.ndarray, " n"]:
    """Each target's source, at the least squared distance in all. No source takes more than its
    even share, rounded up."""
    costs = np.tile(cdist(targets, sources, "sqeuclidean"), -(-len(targets) // len(sources)))
    return linear_sum_assignment(costs)[1] % len(sources)


def linear_map(sources: Rows, targets: Rows) -> Map:
    """The W that minimises ‖sources·W − targets‖² + λ‖W − I‖², which is too large to form."""
    gram = sources.astype(float) @ sources.T
    gram += (STIFFNESS * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
    moves = np.linalg.solve(gram, targets - sources).astype(sources.dtype)
    return lambda rows: rows + (rows @ sources.T) @ moves
