"""How much of what each row does. Every side of a row takes its work from here."""

from collections.abc import Callable

import numpy as np
from ml_collections import ConfigDict

from benchmarks.inputs import Setup, planted
from udapart_jax import parts
from udapart_jax.matching.search import Search

Work = Callable[[], int]  # does one timed pass, and says over how many pictures

PARTS = parts.PARTS["car"]
AUGMENTS = "render_augment", "augment"  # of a batch's halves
# The pools' features, under the presets of these names.
POOLS = {"quick": (120, 22, 22, 768), "paper": (24, 14, 20, 512), "tiny": (14, 8, 8, 32)}


def search(
    setup: Setup, pool: str, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Search]:
    """Photos, renders, the render that each photo was made from, and the preset's settings."""
    shape = POOLS["tiny" if setup.tiny else pool]
    photos, renders, sources, _ = planted(min(count, 32), shape, shape[1:3], noise=1)
    photos, sources = np.resize(photos, (count, *shape[1:])), np.resize(sources, count)
    settings = setup.config("quick" if pool == "quick" else "resnet50").match.search
    return photos, renders, sources, Search(**{**settings, "bending": 0.0})


def searched(setup: Setup) -> int:
    return setup.count(32, 512)


def predicted(setup: Setup) -> int:
    return setup.count(24, 512)


def training(setup: Setup, from_files: bool) -> tuple[ConfigDict, int, int]:
    """The settings, the pictures in a step (half renders, half photos) and the steps in a pass."""
    steps = setup.count(2, 60) if from_files else setup.count(1, 20)
    return setup.config("resnet50"), 2 * setup.count(2, 12), steps


def batch(config: ConfigDict, count: int) -> dict[str, np.ndarray]:
    rng, shape = np.random.default_rng(0), (count, config.model.size, config.model.size)
    return {
        "pixels": rng.integers(256, size=(*shape, 3), dtype=np.uint8),
        "labels": rng.integers(len(PARTS), size=shape, dtype=np.uint8),
    }
