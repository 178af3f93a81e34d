"""The pool: for each prototype, the renders nearest to a fixed set of views."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float, UInt8

from udapart_jax import pieces
from udapart_jax.data.builders import Prepared, prepare
from udapart_jax.data.collection import Collection, Item, Viewpoint
from udapart_jax.data.renders import pool_views
from udapart_jax.data.viewpoints import VIEWS, turn
from udapart_jax.data.views import Views
from udapart_jax.features import Draw, Encoder, stored_pieces
from udapart_jax.matching import locate
from udapart_jax.parts import IGNORE

# A coarse view spans 90°. People disagree near its borders, so it gets a little more.
COARSE_REACH = 60.0
UNPOSED_PROTOTYPES = 5


@dataclass(frozen=True)
class Pool:
    """`views` runs through each prototype's views in turn. Unknown angles are NaN."""

    views: Views
    azimuths: Float[np.ndarray, "prototypes views"]
    elevations: Float[np.ndarray, "prototypes views"]
    _labels: dict[int, np.ndarray] = field(default_factory=dict, repr=False)

    def labels(self, side: int) -> UInt8[np.ndarray, "candidates side side"]:
        if side not in self._labels:
            self._labels[side] = self.views.at(side).all_labels()
        return self._labels[side]

    def cells(
        self, encoder: Encoder
    ) -> tuple[Float[np.ndarray, "k h w c"], Bool[np.ndarray, "k h w"]]:
        """Features, and where the vehicle is. A third of a cell counts, so that thin frames do."""
        stored = stored_pieces(encoder, Draw(self.views.at(encoder.size)), "encoding the pool")
        features = pieces.joined(piece.arrays["encoded"] for piece in stored)
        side = features.shape[1]
        samples = ((np.arange(4 * side) + 0.5) * encoder.size / (4 * side)).astype(int)
        fine = self.labels(encoder.size)[:, samples][:, :, samples] % IGNORE > 0
        return features, fine.reshape(-1, side, 4, side, 4).mean(axis=(2, 4)) > 1 / 3

    def item(self, candidate: int) -> Item:
        return self.views.pictures.items[self.views.indices[candidate]]

    def allowed(self, viewpoint: Viewpoint | None) -> Bool[np.ndarray, "prototypes views"]:
        """Each prototype's nearest view to a known angle, or all those within a coarse view."""
        known = viewpoint or Viewpoint()
        if np.isnan(self.azimuths).any() or (known.azimuth is None and known.view is None):
            return np.ones(self.azimuths.shape, bool)
        if known.azimuth is None:
            apart = turn(self.azimuths, VIEWS[str(known.view)])
            return apart <= np.maximum(COARSE_REACH, apart.min(axis=1, keepdims=True))
        apart = turn(self.azimuths, known.azimuth)
        if known.elevation is not None:
            apart += np.nan_to_num(np.abs(self.elevations - known.elevation))
        return apart <= apart.min(axis=1, keepdims=True) + 1


def choose_pool(
    renders: Collection, azimuths: int, elevations: tuple[float, ...], long_edge: int
) -> Pool:
    """From any labelled set. If it has no viewpoints, a seeded sample stands in for them."""
    wanted = np.array(pool_views(azimuths, elevations))
    angles = np.array([_angles(item) for item in renders.items])
    posed = np.flatnonzero(~np.isnan(angles[:, 0]))
    names = np.array([renders.items[index].prototype or "" for index in posed])
    rows = []
    for name in dict.fromkeys(names):
        own = posed[names == name]
        apart = turn(angles[own, :1], wanted[:, 0])
        rows.append(own[(apart + np.nan_to_num(np.abs(angles[own, 1:] - wanted[:, 1]))).argmin(0)])
    sample = np.random.default_rng(0).permutation(len(renders))
    chosen = np.array(rows) if rows else np.resize(sample, (UNPOSED_PROTOTYPES, len(wanted)))

    distinct, indices = np.unique(chosen.ravel(), return_inverse=True)
    subset = replace(renders, items=tuple(renders.items[index] for index in distinct))
    pictures = prepare(subset, long_edge, labels=True)
    views = Views(pictures, indices, vehicle_windows(pictures, locate.MARGIN)[indices])
    return Pool(views, angles[chosen, 0], angles[chosen, 1])


def vehicle_windows(pictures: Prepared, margin: np.ndarray | float) -> Float[np.ndarray, "n 4"]:
    """Round the labelled vehicle of each picture."""
    boxes = np.stack(
        [_box(labels % IGNORE > 0) for labels in Views.whole(pictures).at(128).all_labels()]
    )
    margins = jnp.broadcast_to(margin, boxes.shape)
    return np.asarray(jax.vmap(locate.with_margin)(jnp.asarray(boxes), margins))


_box = jax.jit(locate.box)


def _angles(item: Item) -> Float[np.ndarray, " 2"]:
    known = item.viewpoint or Viewpoint()
    return np.array([known.azimuth, known.elevation], float)
