"""Intersection over union, from one confusion matrix over whole photos at their own size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int, UInt8

from udapart_jax import hosts
from udapart_jax.data.collection import Collection
from udapart_jax.data.label_map import LabelMap
from udapart_jax.data.views import WHOLE, pasted
from udapart_jax.threads import in_threads

if TYPE_CHECKING:
    from udapart_jax.inference.segmenter import Segmented, Segmenter

PAPER_EDGE = 224


def confusion(
    truth: UInt8[np.ndarray, "h w"], predicted: UInt8[np.ndarray, "h w"], classes: int
) -> Int[np.ndarray, "truth predicted"]:
    """Pixels whose truth is IGNORE are left out."""
    pairs = truth.astype(np.uint16) << 8 | predicted
    return np.bincount(pairs.ravel(), minlength=256**2).reshape(256, 256)[:classes, :classes]


def scores(
    counts: Int[np.ndarray, "truth predicted"], classes: Sequence[str], every: bool = False
) -> dict[str, Any]:
    """Percentages. Classes that the truth never shows are `absent`; with `every`, they score 0."""
    right, shown = np.diag(counts), counts.sum(axis=1)
    union = np.maximum(shown + counts.sum(axis=0) - right, 1)
    iou = {n: float(100 * right[i] / union[i]) for i, n in enumerate(classes) if shown[i] or every}
    return {
        "miou": float(np.mean(list(iou.values()))) if iou else None,
        "iou": iou,
        "absent": [name for name in classes if name not in iou],
    }


def evaluate(
    segmenter: "Segmenter", data: Collection, label_map: LabelMap, protocol: str = "whole"
) -> dict[str, Any]:
    """Each process counts its own share of the photos."""
    classes, short_edge = len(label_map.classes), PAPER_EDGE if protocol == "paper" else None

    def count(found: "Segmented") -> np.ndarray:
        truth = label_map.from_data[found.item.mask()]
        if short_edge:
            size = [round(side * short_edge / min(truth.shape)) for side in truth.shape]
            truth = pasted(truth, WHOLE, (size[0], size[1]))
        predicted = pasted(found.labels, found.window, truth.shape)
        return confusion(truth, label_map.from_model[predicted], classes)

    def own_counts() -> np.ndarray:
        found = segmenter.segment(hosts.own_share(data.items), "scoring", short_edge=short_edge)
        return sum(in_threads(count, found), np.zeros((classes, classes), np.int64))

    counts = np.sum(hosts.from_each(own_counts), axis=0)
    more = {"images": len(data), "classes": list(label_map.classes), "confusion": counts.tolist()}
    return scores(counts, label_map.classes, protocol == "paper") | more
