"""Predictions as a labelled folder, with overlays."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

from udapart_jax import cache
from udapart_jax.data.collection import Item, photo_digest
from udapart_jax.data.label_map import LabelMap
from udapart_jax.data.labelled_folder import origin_of, write_mask, write_parts
from udapart_jax.evaluation.overlays import overlay
from udapart_jax.inference.segmenter import Segmented, Segmenter
from udapart_jax.progress import log
from udapart_jax.threads import in_threads


def write_predictions(
    folder: Path,
    segmenter: Segmenter,
    photos: Sequence[tuple[Item, str]],
    label_map: LabelMap | None = None,
) -> Iterator[Path]:
    """For photos and their masks' names, yields the overlays' paths.

    An unreadable photo is named and skipped. One that these weights have done is not done again.
    """
    parts = label_map.classes if label_map else segmenter.network.parts
    code = cache.code_digest("inference/predict.py", "evaluation/predictions.py")
    maker = cache.digest(segmenter.key, label_map and astuple(label_map), code)
    name_of = dict(photos)

    def origin(item: Item) -> str:
        return cache.digest(maker, photo_digest(item), item.crop)

    def places(item: Item) -> tuple[Path, Path]:
        name = name_of[item]
        return folder / "masks" / name, (folder / "overlays" / name).with_suffix(".jpg")

    def is_done(item: Item) -> bool:
        mask_path, overlay_path = places(item)
        return overlay_path.exists() and origin_of(mask_path) == origin(item)

    def write(found: Segmented) -> Path:
        if label_map:
            found = found._replace(labels=label_map.from_model[found.labels])
        mask, (mask_path, overlay_path) = found.mask(), places(found.item)
        with cache.replacing(overlay_path) as scratch:
            overlay(found.picture, mask, parts).save(scratch, quality=90)
        sure = found.confidences(label_map.from_model if label_map else None)[: len(parts)]
        write_mask(mask_path, mask, origin(found.item), sure.tolist())
        return overlay_path

    write_parts(folder, parts)
    done = dict(zip(name_of, in_threads(is_done, name_of), strict=True))
    left = [item for item in name_of if not done[item]]
    if 0 < len(left) < len(done):
        log.info("%d of the photos are done already", len(done) - len(left))
    yield from (places(item)[1] for item in name_of if done[item])
    yield from in_threads(write, segmenter.segment(left, "predicting", skip_unreadable=True))
