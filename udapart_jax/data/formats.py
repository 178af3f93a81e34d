"""Opening `PATH` or `PATH:split`, whichever format the files are in."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from udapart_jax.data import coco, epfl, labelled_folder, pascal3d, pascal_part, uda_part, via
from udapart_jax.data.collection import Collection, Item, listing
from udapart_jax.data.files import child, folded, read_json, read_text
from udapart_jax.data.photos import list_photos
from udapart_jax.data.viewpoints import with_viewpoints
from udapart_jax.errors import InputError
from udapart_jax.progress import log

_PUBLISHED = (uda_part, pascal3d, pascal_part, epfl)
_ANNOTATIONS = (".json", ".csv")
_FORMATS = "masks/ with parts.json, COCO, VIA, UDA-Part or PASCAL-Part"


def open_data(spec: str | Path, category: str = "car") -> Collection:
    """A data set with part labels."""
    collection = open_any(spec, category)
    if collection.parts is None:
        raise InputError(f"{spec}: holds no part labels in a known format ({_FORMATS})")
    for note in collection.notes:
        log.warning("%s", note)
    return collection


def open_photos(spec: str | Path, category: str = "car") -> Collection:
    """A photo, a folder of photos, or a data set's photos without its labels or viewpoints."""
    place, split = _place_and_split(str(spec))
    collection = _open(place, split, category, labels=False)
    causes = []
    for item in collection.items:
        try:
            item.picture(64)
        except InputError as error:
            causes.append(str(error))
        else:
            bare = tuple(Item(item.name, item.path, item.crop) for item in collection.items)
            return replace(collection, items=bare, parts=None)
    if collection.items[0].path == place:
        raise InputError(causes[0])
    raise InputError(f"{spec}: holds no readable photo ({causes[0]})")


def open_any(spec: str | Path, category: str = "car") -> Collection:
    """Photos with whatever they come with: part labels, viewpoints, or nothing."""
    return _open(*_place_and_split(str(spec)), category, labels=True)


def _place_and_split(spec: str) -> tuple[Path, str | None]:
    path, _, split = spec.rpartition(":")
    for name, rest in ((spec, None), (path, split or None)):
        if name and os.path.exists(place := Path(name).expanduser()):  # noqa: PTH110
            return place, rest
    raise InputError(f"{spec}: no such file or folder")


def _open(place: Path, split: str | None, category: str, labels: bool) -> Collection:
    if not place.is_dir():
        if place.suffix.lower() in _ANNOTATIONS:
            return _read_annotations(place, _load(place), split, labels)
        return Collection(place.parent, "photos", (Item(place.name, place),))

    for reader in _PUBLISHED:
        if reader.recognise(place):
            collection = reader.read(place, split, category)
            if not collection.items:
                raise InputError(
                    f"{place}: {collection.format} with no {category}; is it for another category?"
                )
            return collection
    if split:
        return _open_split(place, split, category, labels)
    return _open_with_labels(place) if labels else _plain_folder(place)


def _open_split(folder: Path, split: str, category: str, labels: bool) -> Collection:
    files, own = _annotation_files(folder), child(folder, split)
    named = [file for file in files if folded(split) in re.split(r"[_.-]", folded(file.stem))]
    # `val/` may be a whole data set, or only the photos of `annotations/instances_val.json`.
    only_photos = labels and named and not _is_labelled(own)
    if own.is_dir() and not only_photos:
        return _open(own, None, category, labels)
    if annotated := _read_only_one(folder, named, labels):
        return annotated
    others = listing(sorted(path.name for path in folder.glob("[!.]*") if path.is_dir()))
    raise InputError(f"{folder}: has no split {split!r}; its folders: {others or 'none'}")


def _open_with_labels(folder: Path) -> Collection:
    masks = labelled_folder.recognise(folder)
    files = [] if masks and child(folder, "parts.json").exists() else _annotation_files(folder)
    if annotated := _read_only_one(folder, files, labels=True):
        return annotated
    if masks:
        return labelled_folder.read(folder)
    if splits := sorted(path.name for path in folder.glob("[!.]*") if _is_labelled(path)):
        raise InputError(f"{folder}: holds {listing(splits)}; choose one: {folder}:{splits[0]}")
    photos, table = _plain_folder(folder), child(folder, "viewpoints.csv")
    return with_viewpoints(photos, table) if table.exists() else photos


def _is_labelled(folder: Path) -> bool:
    """A quick look for the usual names. No file is opened."""
    usual = ("masks", "annotations.json", "_annotations.coco.json", "via_region_data.json")
    return folder.is_dir() and any(path.name.lower() in usual for path in folder.glob("*"))


def _plain_folder(folder: Path) -> Collection:
    if _is_labelled(folder):
        folder = labelled_folder.images_of(folder)
    items = tuple(Item(name, folder / name) for name in list_photos(folder))
    if not items:
        raise InputError(f"{folder}: holds no photo (JPEG, PNG, WebP, HEIC, AVIF, TIFF or BMP)")
    return Collection(folder, "photos", items)


def _annotation_files(folder: Path) -> list[Path]:
    files = sorted([*folder.glob("[!.]*"), *child(folder, "annotations").glob("[!.]*")])
    usual = [file for file in files if file.name.lower() == "annotations.json"]
    return usual or [file for file in files if file.suffix.lower() in _ANNOTATIONS]


def _load(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        return read_json(path)
    return via.load_csv(path) if via.CSV_COLUMN in read_text(path).lower() else None


def _read_only_one(folder: Path, files: list[Path], labels: bool) -> Collection | None:
    """The one COCO or VIA file among `files`, if there is any."""
    documents = {file: _load(file) for file in files}
    known = [f for f, found in documents.items() if coco.recognise(found) or via.recognise(found)]
    if len(known) > 1:
        names = listing([file.name for file in known])
        raise InputError(
            f"{folder}: holds several annotation files ({names}); give the path of one"
        )
    return _read_annotations(known[0], documents[known[0]], None, labels) if known else None


def _read_annotations(path: Path, document: Any, split: str | None, labels: bool) -> Collection:
    if via.recognise(document):
        return via.read(path, document, split, labels)
    if not coco.recognise(document):
        raise InputError(f"{path}: neither COCO nor VIA 1 or 2 annotations")
    if split:
        raise InputError(f"{path}: a COCO file has no split {split!r}")
    return coco.read(path, document, labels)
