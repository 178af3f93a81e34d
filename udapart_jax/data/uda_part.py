"""The published UDA-Part: its renders, and its real test set. Mask values follow `parts.PARTS`."""

import re
from pathlib import Path

from udapart_jax.data.collection import Collection, Item, Viewpoint
from udapart_jax.data.masks import MaskFile
from udapart_jax.data.pascal import read_ids
from udapart_jax.data.photos import list_photos
from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS

_ANGLES = re.compile(r"_a(-?\d+)_e(-?\d+)_t-?\d+_d\d+\.")


def recognise(folder: Path) -> bool:
    renders = any(_holds_renders(folder / name) for name in (".", "airplane", *PARTS))
    return renders or (_real_root(folder) / "Annotations_png").is_dir()


def read(folder: Path, split: str | None, category: str) -> Collection:
    if _holds_renders(folder):  # one category's own folder
        own = folder.resolve().name.replace("airplane", "aeroplane")
        category = own if own in PARTS else category
    if category not in PARTS:
        raise InputError(f"{folder}: UDA-Part has no {category!r}, only {', '.join(PARTS)}")
    if (_real_root(folder) / "Annotations_png").is_dir():
        kind, items = "UDA-Part photos", _photos(_real_root(folder), split, category)
    elif split:
        raise InputError(f"{folder}: UDA-Part's renders have no split {split!r}")
    else:
        kind, items = "UDA-Part renders", _renders(folder, category)
    return Collection(folder, kind, tuple(items), PARTS[category])


def _holds_renders(folder: Path) -> bool:
    return (folder / "image").is_dir() and (folder / "seg").is_dir()


def _real_root(folder: Path) -> Path:
    return folder / "CGPart_real" if (folder / "CGPart_real").is_dir() else folder


def _mask(folder: Path, photo: str, category: str) -> MaskFile:
    return MaskFile((folder / photo).with_suffix(".png"), len(PARTS[category]))


def _photos(root: Path, split: str | None, category: str) -> list[Item]:
    images, masks = (
        root / top / f"{category}_imagenet_cropped" for top in ("Images", "Annotations_png")
    )
    names = list_photos(images)
    # The set's one list is called `val`, and the paper calls it the test set.
    id_list = (
        root / f"Image_sets/{category}_imagenet_{'val' if split in (None, 'test') else split}.txt"
    )
    if split or id_list.exists():
        listed = read_ids(id_list)
        names = [name for name in names if Path(name).stem in listed]
    return [Item(name, images / name, labels=_mask(masks, name, category)) for name in names]


def _renders(folder: Path, category: str) -> list[Item]:
    places = (folder / name for name in (".", category, category.replace("aeroplane", "airplane")))
    root = next(filter(_holds_renders, places), folder / category)
    return [
        Item(
            name,
            root / "image" / name,
            viewpoint=_viewpoint(name),
            prototype=Path(name).parent.name or None,
            labels=_mask(root / "seg", name, category),
        )
        for name in list_photos(root / "image")
    ]


def _viewpoint(name: str) -> Viewpoint | None:
    angles = _ANGLES.search(name)
    # Their azimuth 0 shows the right side, and 90 the front.
    return Viewpoint((float(angles[1]) - 90) % 360, float(angles[2])) if angles else None
