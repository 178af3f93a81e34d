"""Options that several commands share. None of this starts JAX."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from udapart_jax import cache
from udapart_jax.api.request import Request
from udapart_jax.config import resolve
from udapart_jax.data.collection import Collection, Item
from udapart_jax.data.files import read_json
from udapart_jax.data.formats import open_data, open_photos
from udapart_jax.data.labelled_folder import is_as_written, mask_names
from udapart_jax.data.viewpoints import with_viewpoints
from udapart_jax.errors import InputError
from udapart_jax.progress import progress
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.prototypes import built_in
from udapart_jax.threads import in_threads

STAND_IN = "a synthetic stand-in for photos (renders in a second style)"
MARKER = ".udapart.json"
UPLOAD_SECONDS = 60


def settings(request: Request, **shortcuts: object) -> ConfigDict:
    """`shortcuts` are options that stand for a setting; None where they were not given."""
    sets = [f"{key}={value}" for key, value in shortcuts.items() if value is not None]
    return resolve(request.preset, request.config, [*request.set, *sets])


def category(request: Request) -> Category:
    if not request.models:
        return built_in(request.category or "car")
    from udapart_jax.synthetic.imported import load_models

    return load_models(request.models, request.category)


def photos(request: Request) -> Collection:
    found = open_photos(request.photos, request.category or "car")
    return with_viewpoints(found, request.viewpoints) if request.viewpoints else found


def source(request: Request) -> Collection | None:
    if request.source is None:
        return None
    if request.models:
        raise InputError("--source replaces rendering, so --models would go unused: give one")
    return open_data(request.source, request.category or "car")


def claim_output(
    folder: Path, command: str, content: object, photos: Sequence[Item] = (), adds: bool = True
) -> None:
    """Make sure that writing masks for `photos` loses none of a user's, and mixes no results.

    A command that `adds` may leave masks beside those it wrote before from the same `content`.
    """
    if folder.is_file():
        raise InputError(f"{folder}: is a file, and --out needs a folder")
    marker, mark = folder / MARKER, {"command": command, "key": cache.digest(content)}
    earlier = read_json(marker) if marker.exists() else {}
    if earlier.get("command") != command:
        ours = ["masks", "overlays", "parts.json", "matches.csv", "warps.npz"]
        ours += ["images", "viewpoints.csv", "train", "test"] if command == "render" else []
        if taken := [name for name in ours if (folder / name).exists()]:
            raise InputError(f"{folder}: its {taken[0]} would be overwritten; choose another --out")
    coming = {folder / "masks" / name for name in mask_names([item.name for item in photos])}
    if not (adds and earlier == mark):
        masks = (
            path
            for place in ("", "train", "test")
            for path in (folder / place).glob("masks/**/[!.]*.png")
        )
        if earlier and any(path not in coming for path in masks):
            raise InputError(
                f"{folder}: holds masks from other inputs, settings or counts; choose another --out"
            )
    there = [path for path in coming if path.exists()]
    intact = progress(in_threads(is_as_written, there), "checking earlier masks", len(there))
    if edited := [path for path, ours in zip(there, intact, strict=True) if not ours]:
        raise InputError(f"{min(edited)}: was edited; move it, or choose another --out")
    with cache.replacing(marker) as scratch:
        scratch.write_text(json.dumps(mark))


def now_and_then(publish: Callable[[], None]) -> Callable[[], None]:
    """Something to call often, which calls `publish` seldom."""
    last = time.monotonic()

    def perhaps() -> None:
        nonlocal last
        if time.monotonic() - last > UPLOAD_SECONDS:
            publish()
            last = time.monotonic()

    return perhaps
