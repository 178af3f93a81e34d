"""What the benchmarks work on. Nothing is downloaded: weights are random, photos are renders."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from ml_collections import ConfigDict
from scipy.ndimage import gaussian_filter, map_coordinates

from udapart_jax.config import resolve
from udapart_jax.data.collection import Collection
from udapart_jax.data.formats import open_data, open_photos
from udapart_jax.data.renders import write_renders
from udapart_jax.matching import spline
from udapart_jax.presets import QUICK
from udapart_jax.synthetic.prototypes import built_in
from udapart_jax.synthetic.renderer import Style

RENDERS = 64
NETWORKS = {
    "quick": ("quick",),
    "resnet50": ("paper", "model.backbone=resnet50", "model.zoom=0"),
    # Only to check that the benchmarks run.
    "tiny": ("smoke", "model.frozen=false", "model.label_stride=1"),
}


@dataclass(frozen=True)
class Setup:
    folder: Path  # for scratch files, shared by all sides
    device: str  # cpu, cuda or tpu
    precision: str
    tiny: bool

    def count(self, cpu: int, accelerator: int) -> int:
        return min(cpu, 2) if self.tiny else cpu if self.device == "cpu" else accelerator

    def config(self, network: str, *more: str) -> ConfigDict:
        preset, *sets = NETWORKS["tiny" if self.tiny else network]
        random = [f"weights.{backbone}=random" for backbone in QUICK["weights"]]
        return resolve(preset, None, [*sets, *random, f"precision={self.precision}", *more])

    def renders(self) -> Collection:
        """Labelled JPEGs of mixed sizes, each about the area of 640×480."""
        folder, count = self.folder / "renders", self.count(RENDERS, RENDERS)
        if not (folder / "parts.json").exists():
            write_renders(folder, built_in("car"), range(count), 0, Style(640, 480, empty=0))
        return open_data(folder)

    def own(self, name: str) -> Path:
        """A place for this side alone."""
        return self.folder / f"{name}-{os.getpid()}"

    def photos(self, count: int) -> Collection:
        folder, items = self.own(f"photos-{count}"), self.renders().items
        folder.mkdir(exist_ok=True)
        for number in range(count):
            shutil.copy(items[number % len(items)].path, folder / f"{number:05d}.jpg")
        return open_photos(folder)


def planted(
    count: int, pool_shape: tuple[int, ...], grid: tuple[int, int], noise: float, seed: int = 0
) -> tuple[
    Float[np.ndarray, "n h w c"],
    Float[np.ndarray, "k rows columns c"],
    Int[np.ndarray, " n"],
    Float[np.ndarray, "n 25 2"],
]:
    """Photos, their pool, and the candidate and warp that each photo was made from."""
    rng = np.random.default_rng(seed)
    pool = gaussian_filter(rng.standard_normal(pool_shape, np.float32), (0, 1.5, 1.5, 0))
    pool += pool.mean(axis=0) * len(pool) ** 0.5  # Views of vehicles resemble one another.
    pool /= np.linalg.norm(pool, axis=-1, keepdims=True)
    sources = rng.integers(len(pool), size=count)
    moves = rng.normal(0, 0.04, (count, 1, 2)) + rng.normal(0, 0.03, (count, spline.ANCHORS, 2))
    warps = (0.85 * np.array(spline.identity()) + moves).astype(np.float32)
    positions = np.einsum("hwa,nax->nxhw", spline.basis(*grid), warps)[:, ::-1]
    indices = ((positions + 1) * np.reshape(pool_shape[1:3], (2, 1, 1)) - 1) / 2
    clean = [
        [map_coordinates(plane, places, order=1, mode="grid-constant") for plane in render]
        for render, places in zip(pool[sources].transpose(0, 3, 1, 2), indices, strict=True)
    ]
    photos = np.moveaxis(clean, 1, -1)
    photos = photos + rng.normal(0, noise * pool.std(), photos.shape)
    return np.ascontiguousarray(photos, np.float32), pool, sources, warps
