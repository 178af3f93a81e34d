"""Intersection over union, from one confusion matrix over whole photos at their own size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int, UInt8

from udapart_jax import hosts
from udapart_jax.data.collection import Collection
from udapart_jax.data.label_map import LabelMap
from udapart_jax.threads import in_threads

if TYPE_CHECKING:
    from udapart_jax.inference.segmenter import Segmented, Segmenter


def confusion(
    truth: UInt8[np.ndarray, "h w"], predicted: UInt8[np.ndarray, "h w"], classes: int
) -> Int[np.ndarray, "truth predicted"]:
    """Pixels whose truth is IGNORE are left out."""
    pairs = truth.astype(np.uint16) << 8 | predicted
    return np.bincount(pairs.ravel(), minlength=256**2).reshape(256, 256)[:classes, :classes]


def scores(counts: Int[np.ndarray, "truth predicted"], classes: Sequence[str]) -> dict[str, Any]:
    """Percentages. Classes that the truth never shows are listed as `absent`, and not averaged."""
    right, shown = np.diag(counts), counts.sum(axis=1)
    union = shown + counts.sum(axis=0) - right
    iou = {name: float(100 * right[i] / union[i]) for i, name in enumerate(classes) if shown[i]}
    return {
        "miou": float(np.mean(list(iou.values()))) if iou else None,
        "iou": iou,
        "absent": [name for name in classes if name not in iou],
    }


def evaluate(segmenter: "Segmenter", data: Collection, label_map: LabelMap) -> dict[str, Any]:
    """Each process counts its own share of the photos."""
    classes = len(label_map.classes)

    def count(found: "Segmented") -> np.ndarray:
        truth = label_map.from_data[found.item.mask()]
        return confusion(truth, label_map.from_model[found.mask()], classes)

    def own_counts() -> np.ndarray:
        found = segmenter.segment(hosts.own_share(data.items), "scoring")
        return sum(in_threads(count, found), np.zeros((classes, classes), np.int64))

    counts = np.sum(hosts.from_each(own_counts), axis=0)
    return scores(counts, label_map.classes) | {"images": len(data)}
