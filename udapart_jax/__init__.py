"""A vehicle part segmenter from part-labelled 3D models and unlabelled photos.

The names below are loaded when first used, so that importing the package does not start JAX.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from udapart_jax.matching.search import Matches, Search, match
    from udapart_jax.matching.spline import warp_labels

__all__ = ["Matches", "Search", "match", "warp_labels"]

# Orbax and TFDS bring in google-auth, which otherwise probes the cloud metadata address.
os.environ.setdefault("NO_GCE_CHECK", "true")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "spline" if name == "warp_labels" else "search"
    return getattr(import_module(f"{__name__}.matching.{module}"), name)
