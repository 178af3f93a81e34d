"""Opening `PATH` or `PATH:split`, whichever format the files are in."""

from pathlib import Path

from udapart_jax.data import coco, labelled_folder
from udapart_jax.data.collection import Collection, Item
from udapart_jax.data.files import read_json
from udapart_jax.data.photos import list_photos
from udapart_jax.errors import InputError
from udapart_jax.progress import log


def open_data(spec: str | Path, category: str = "car") -> Collection:
    """A data set with part labels."""
    place, split = _place_and_split(str(spec))
    if split and (place / split).is_dir():
        place = place / split
    if labelled_folder.recognise(place):
        collection = labelled_folder.read(place)
    elif (file := place if place.is_file() else place / "annotations.json").exists():
        collection = coco.read(file, read_json(file), True)
    else:
        raise InputError(f"{place}: holds no labels in a known format")
    for note in collection.notes:
        log.warning(note)
    return collection


def open_photos(spec: str | Path, category: str = "car") -> Collection:
    """A photo, a folder of photos, or the photos of a data set without its labels."""
    place, split = _place_and_split(str(spec))
    if split:
        place = place / split
    if place.is_file():
        collection = Collection(place.parent, "photos", (Item(place.name, place),))
    else:
        if (place / "images").is_dir() and any(place.glob("*.json")):
            place = place / "images"
        items = tuple(Item(name, place / name) for name in list_photos(place))
        collection = Collection(place, "photos", items)
    if not collection.items:
        raise InputError(f"{place}: holds no photo")
    for item in collection.items:
        try:
            item.picture(64)
            return collection
        except InputError as error:
            cause = error
    raise InputError(f"{place}: holds no readable photo ({cause})")


def _place_and_split(spec: str) -> tuple[Path, str | None]:
    whole = Path(spec).expanduser()
    if spec and whole.exists():
        return whole, None
    path, _, split = spec.rpartition(":")
    if path and Path(path).expanduser().exists():
        return Path(path).expanduser(), split
    raise InputError(f"{spec}: no such file or folder")
