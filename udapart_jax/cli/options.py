"""Options that several commands share. None of this starts JAX."""

import json
from argparse import Namespace
from pathlib import Path

from ml_collections import ConfigDict

from udapart_jax import cache
from udapart_jax.config import resolve
from udapart_jax.data.collection import Collection
from udapart_jax.data.files import read_json
from udapart_jax.data.formats import open_data, open_photos
from udapart_jax.data.viewpoints import with_viewpoints
from udapart_jax.errors import InputError
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.prototypes import built_in

MARKER = ".udapart.json"


def settings(arguments: Namespace, **shortcuts: object) -> ConfigDict:
    """`shortcuts` are options that stand for a setting; None where they were not given."""
    sets = [f"{key}={value}" for key, value in shortcuts.items() if value is not None]
    return resolve(arguments.preset, arguments.config, [*arguments.set, *sets])


def category(arguments: Namespace) -> Category:
    if not arguments.models:
        return built_in(arguments.category or "car")
    from udapart_jax.synthetic.imported import load_models

    return load_models(arguments.models, arguments.category)


def photos(arguments: Namespace) -> Collection:
    found = open_photos(arguments.photos, arguments.category or "car")
    return with_viewpoints(found, arguments.viewpoints) if arguments.viewpoints else found


def source(arguments: Namespace) -> Collection | None:
    if arguments.source is None:
        return None
    if arguments.models:
        raise InputError("--source replaces rendering, so --models would go unused: give one")
    return open_data(arguments.source, arguments.category or "car")


def claim_output(folder: Path, command: str, *content: object) -> None:
    """Write only where the same kind of output lies, or none: never over a user's own labels."""
    marker, mark = folder / MARKER, {"command": command, "key": cache.digest(*content)}
    if marker.exists():
        if (found := read_json(marker)) != mark:
            raise InputError(
                f"{folder}: holds the output of `udapart {found.get('command')}` for other "
                "inputs or settings; choose another --out"
            )
        return
    ours = ["masks", "overlays", "parts.json", "matches.csv", "warps.npz"]
    ours += ["images", "viewpoints.csv", "train", "test"] if command == "render" else []
    if taken := [name for name in ours if (folder / name).exists()]:
        raise InputError(f"{folder}: its {taken[0]} would be overwritten; choose another --out")
    with cache.replacing(marker) as scratch:
        scratch.write_text(json.dumps(mark))
