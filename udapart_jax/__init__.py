"""A vehicle part segmenter from part-labelled 3D models and unlabelled photos.

The names below are loaded when first used, so that importing the package does not start JAX.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from udapart_jax.api.matching import MatchedFolder, match_photos
    from udapart_jax.api.rendering import render
    from udapart_jax.api.running import Run, report, run
    from udapart_jax.api.scoring import Scores, evaluate
    from udapart_jax.api.segmenter import PartSegmenter, Result, load
    from udapart_jax.errors import InputError
    from udapart_jax.matching.search import Matches, Search, match
    from udapart_jax.matching.spline import warp_features, warp_grid, warp_labels
    from udapart_jax.training.losses import at_cells, cross_entropy
    from udapart_jax.training.terms import Context, Term, Total

__all__ = [
    "Context",
    "InputError",
    "MatchedFolder",
    "Matches",
    "PartSegmenter",
    "Result",
    "Run",
    "Scores",
    "Search",
    "Term",
    "Total",
    "at_cells",
    "cross_entropy",
    "evaluate",
    "load",
    "match",
    "match_photos",
    "render",
    "report",
    "run",
    "warp_features",
    "warp_grid",
    "warp_labels",
]
# The lightest first, as each is imported in turn until one has the name.
_HOMES = (
    *("errors", "api.rendering", "matching.spline", "matching.search", "training.terms"),
    *("training.losses", "api.segmenter", "api.scoring", "api.matching", "api.running"),
)

# Orbax and TFDS bring in google-auth, which otherwise probes the cloud metadata address.
os.environ.setdefault("NO_GCE_CHECK", "true")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = (import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(home, name) for home in homes if hasattr(home, name))
