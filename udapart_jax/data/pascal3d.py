"""PASCAL3D+ 1.1: a crop and a viewpoint for each vehicle. It has no part labels."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from udapart_jax.data import pascal
from udapart_jax.data.collection import Collection, Viewpoint, skipped_notes
from udapart_jax.data.files import list_files, reading
from udapart_jax.data.photos import list_photos, photo_size
from udapart_jax.errors import InputError
from udapart_jax.progress import progress

_ID_LISTS = {
    "imagenet": "Image_sets/{category}_imagenet_{split}.txt",
    "pascal": "PASCAL/VOCdevkit/VOC2012/ImageSets/Main/{category}_{split}.txt",
}


def recognise(folder: Path) -> bool:
    return any(any(folder.glob(f"Annotations/*_{half}")) for half in _ID_LISTS)


def read(folder: Path, split: str | None, category: str) -> Collection:
    """`split` is `train` or `val`, a half (`imagenet`, `pascal`), or both, as in `imagenet_val`."""
    items = []
    skipped = defaultdict(list)
    for name, photo, path in progress(_files(folder, split or "", category), "Reading PASCAL3D+"):
        with reading(path, "a PASCAL3D+ annotation"):
            for index, thing in enumerate(
                pascal.structs(pascal.load_mat(path)["record"]["objects"])
            ):
                if thing["class"] != category:
                    continue
                x0, y0, x1, y1 = (round(float(value)) for value in thing["bbox"])
                box = x0 - 1, y0 - 1, x1, y1  # MATLAB counts from 1 and includes the end
                item = pascal.crop_item(
                    f"{name}_{index}.jpg", photo, photo_size(photo), box, _viewpoint(thing)
                )
                if item and not thing.get("difficult"):
                    items.append(item)
                else:
                    skipped["difficult or tiny objects"].append(name)
    return Collection(folder, "PASCAL3D+", tuple(items), None, skipped_notes(folder, skipped))


def _files(folder: Path, split: str, category: str) -> list[tuple[str, Path, Path]]:
    """Each photo's name, path and annotation file."""
    first, _, rest = split.partition("_")
    halves, subset = ([first], rest) if first in _ID_LISTS else (list(_ID_LISTS), split)
    files = []
    for half in halves:
        annotations, images = (
            folder / top / f"{category}_{half}" for top in ("Annotations", "Images")
        )
        ids = [name[:-4] for name in list_files(annotations, (".mat",))]
        if ids and subset:
            listed = pascal.read_ids(
                folder / _ID_LISTS[half].format(category=category, split=subset)
            )
            ids = [name for name in ids if name in listed]
        photos = {Path(name).stem: images / name for name in list_photos(images)}
        for name in ids:
            if name not in photos:
                raise InputError(f"{annotations / name}.mat: has no photo in {images}")
            files.append((f"{half}/{name}", photos[name], annotations / f"{name}.mat"))
    return files


def _viewpoint(thing: dict[str, Any]) -> Viewpoint | None:
    angles = thing.get("viewpoint")
    if not isinstance(angles, dict):
        return None
    # With no distance there was no fine fit, and its zeros would pass for a front view.
    fitted = isinstance(angles.get("distance"), int | float) and angles["distance"] != 0
    azimuth, elevation = (
        angles.get(angle if fitted else f"{angle}_coarse") for angle in ("azimuth", "elevation")
    )
    if isinstance(azimuth, int | float) and isinstance(elevation, int | float):
        return Viewpoint(float(azimuth) % 360, float(elevation))
    return None
