"""Predictions as a labelled folder, with overlays."""

from collections.abc import Sequence
from pathlib import Path

from udapart_jax import cache
from udapart_jax.data.collection import Item
from udapart_jax.data.files import in_threads
from udapart_jax.data.label_map import LabelMap
from udapart_jax.data.labelled_folder import mask_names, write_mask, write_parts
from udapart_jax.evaluation.overlays import overlay
from udapart_jax.inference.segmenter import Segmented, Segmenter


def write_predictions(
    folder: Path, segmenter: Segmenter, items: Sequence[Item], label_map: LabelMap | None = None
) -> list[Path]:
    """Returns the overlays' paths. An unreadable photo is named and skipped."""
    parts = label_map.classes if label_map else segmenter.network.parts
    names = [item.name for item in items]
    mask_name = dict(zip(names, mask_names(names), strict=True))

    def write(found: Segmented) -> Path:
        name = mask_name[found.item.name]
        mask = label_map.from_model[found.mask] if label_map else found.mask
        write_mask(folder / "masks" / name, mask)
        path = (folder / "overlays" / name).with_suffix(".jpg")
        with cache.replacing(path) as scratch:
            overlay(found.picture, mask, parts).save(scratch, quality=90)
        return path

    write_parts(folder, parts)
    return list(in_threads(write, segmenter.segment(items, "predicting", skip_unreadable=True)))
