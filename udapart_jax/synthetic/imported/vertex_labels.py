"""The JSON of UDA-Part's Blender plugin: each part's name, and the indices of its vertices."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Int

from udapart_jax.errors import InputError
from udapart_jax.synthetic.imported.assets import find, read_bytes
from udapart_jax.synthetic.imported.names import UNLABELLED
from udapart_jax.synthetic.imported.obj import Labeller


def find_labels(model: Path) -> tuple[Path, Labeller] | None:
    """From `<name>.json` beside an OBJ, or from where the published archive keeps it."""
    places = [find(model.parent, f"{model.stem}.json")]
    folders = model.resolve().parents
    if len(folders) > 4 and folders[0].name == "models":  # models/<category>/<id>/models/
        category, name = folders[2].name.replace("aeroplane", "airplane"), folders[1].name
        places += [find(folders[4], f"labels/{c}/{name}.json") for c in (category, folders[2].name)]
    for path in filter(None, places):
        if lists := _vertex_lists(path):
            return path, _labeller(path, lists)
    return None


def _vertex_lists(path: Path) -> dict[str, list[int]]:
    """Empty for JSON of another kind, such as ShapeNet's notes on a model."""
    try:
        lists = json.loads(read_bytes(path))
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error
    if not isinstance(lists, dict) or not all(isinstance(v, list) for v in lists.values()):
        return {}
    for name, indices in lists.items():
        if wrong := [index for index in indices if type(index) is not int]:
            raise InputError(f"{path}: {name} lists {wrong[0]!r}, which is not a vertex index")
    return {name: indices for name, indices in lists.items() if indices}


def _labeller(path: Path, lists: dict[str, list[int]]) -> Labeller:
    @cache
    def members(name: str, vertex_count: int) -> np.ndarray:
        if not 0 <= min(lists[name]) <= max(lists[name]) < vertex_count:
            raise InputError(
                f"{path}: {name} lists a vertex outside the model's 0 to {vertex_count - 1}"
            )
        return np.bincount(lists[name], minlength=vertex_count) > 0

    def label(faces: Int[np.ndarray, "p n"], vertex_count: int) -> dict[str, np.ndarray]:
        free, chosen = np.ones(len(faces), bool), {}
        # A part's border vertices are its neighbour's too, so the smaller part chooses first.
        for name in sorted(lists, key=lambda name: (len(lists[name]), name)):
            chosen[name] = free & members(name, vertex_count)[faces].all(axis=1)
            free = free & ~chosen[name]
        chosen[UNLABELLED] = free | chosen.get(UNLABELLED, False)
        return {name: mask for name, mask in chosen.items() if mask.any()}

    return label
