"""Which models a file or folder holds."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS
from udapart_jax.synthetic.imported import pieces as p
from udapart_jax.synthetic.imported.assets import find
from udapart_jax.synthetic.imported.gltf import read_gltf
from udapart_jax.synthetic.imported.names import own_names, recognise
from udapart_jax.synthetic.imported.obj import read_obj
from udapart_jax.synthetic.imported.vertex_labels import find_labels

MAX_FILES = 2_000
MAX_TOTAL_FACES = 5 * p.MAX_FACES
_READ = (".glb", ".gltf", ".obj")
_FOREIGN = (".3ds", ".blend", ".dae", ".fbx", ".ply", ".stl", ".usd", ".usdz")
_DEPTH = 5  # enough for models/<category>/<id>/models/
_STOCK_NAMES = ("scene", "model", "models", "model_normalized")
_SHAPENET_FRONT = "-z"


def is_model(path: str | Path) -> bool:
    """Whether this is a 3D model or a folder of them, rather than a data set."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return path.suffix.lower() in _READ + _FOREIGN
    return not (path / "masks").is_dir() and any(_walk(path, _READ + _FOREIGN))


def read_models(path: Path, category: str | None) -> tuple[list[p.Model], str | None]:
    """Also returns the category, which UDA-Part's folders name if the user did not."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    path, category = _within_uda_part(path, category)
    files = list(islice(_walk(path, _READ), MAX_FILES + 1)) if path.is_dir() else [path]
    if len(files) > MAX_FILES:
        raise InputError(f"{path}: more than the limit of {MAX_FILES:,} model files")
    if not files or files[0].suffix.lower() not in _READ:
        raise InputError(f"{path}: no .glb, .gltf or .obj model; export other formats as GLB")
    models: list[p.Model] = []
    faces = 0
    for folder, beside in groupby(files, lambda file: file.parent):
        found = []
        for file in beside:
            found.append(_read(file))
            faces += p.face_count(found[-1].pieces)
            p.check_face_count(path, faces, MAX_TOTAL_FACES)
        models += [_assembled(folder, found)] if path.is_dir() and _are_parts(found) else found
    for model in models:
        if not model.pieces:
            raise InputError(f"{model.path}: holds no faces")
    return _named(models, path), category


def _walk(root: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for folder, folders, files in os.walk(root, followlinks=True):
        deep = len(Path(folder).relative_to(root).parts) >= _DEPTH
        folders[:] = [] if deep else sorted(f for f in folders if not f.startswith((".", "__MAC")))
        chosen = (name for name in files if name.lower().endswith(suffixes) and name[0] != ".")
        yield from (Path(folder, name) for name in sorted(chosen))


def _within_uda_part(path: Path, category: str | None) -> tuple[Path, str | None]:
    """The archive holds each model twice, for five categories: take one category's part files."""
    if (path / "partobjs").is_dir():
        path = path / "partobjs"
    if path.is_dir() and path.resolve().name == "partobjs":
        kinds = sorted(name for name in PARTS if (path / name).is_dir())
        chosen = category or (kinds[0] if len(kinds) == 1 else None)
        if kinds and chosen not in kinds:
            raise InputError(f"{path}: choose with --category from {', '.join(kinds)}")
        path = path / chosen if kinds and chosen else path
    steps = path.resolve().parts
    if not category and "partobjs" in steps[-3:-1]:
        category = next((step for step in steps[-2:] if step in PARTS), None)
    return path, category


def _read(path: Path) -> p.Model:
    if path.suffix.lower() != ".obj":
        model = read_gltf(path)
    elif labels := find_labels(path):
        model = read_obj(path, labels[1])
        model = replace(model, files=(*model.files, labels[0]))
    else:
        model = read_obj(path)
    pieces = []
    for piece in model.pieces:
        if not np.isfinite(piece.corners[..., p.POINT]).all():
            raise InputError(f"{path}: a vertex is not a finite number")
        # Faces with no area include all those of a node hidden by a scale of zero.
        corners = np.nan_to_num(piece.corners[p.areas(piece.corners) > 0], False, 0, 0, 0)
        pieces += [replace(piece, corners=corners)] if len(corners) else []
    front = _SHAPENET_FRONT if path.stem == "model_normalized" else model.front
    return replace(model, pieces=tuple(pieces), front=front)


def _is_published(folder: Path) -> bool:
    folder = folder.resolve()
    return "partobjs" in folder.parts[-3:] or bool(find(folder.parent, "part_list.txt"))


def _are_parts(models: Sequence[p.Model]) -> bool:
    """Whether one folder's files are the parts of one vehicle."""
    if any(model.path.suffix.lower() != ".obj" for model in models):
        return False
    folder = models[0].path.parent
    if _is_published(folder) or find(folder, "part_list.txt"):
        return True
    known = sum(any(recognise(model.name, kind) for kind in PARTS) for model in models)
    single = all(len(set(own_names(model.pieces))) < 2 for model in models)
    return len(models) > 1 and (single or 2 * known > len(models))


def _assembled(folder: Path, parts: Sequence[p.Model]) -> p.Model:
    pieces = [replace(piece, groups=(part.name,)) for part in parts for piece in part.pieces]
    p.check_face_count(folder, p.face_count(pieces))
    files = tuple(file for part in parts for file in part.files)
    front = _SHAPENET_FRONT if _is_published(folder) else parts[0].front
    return p.Model(folder.resolve().name, folder, tuple(pieces), files, front)


def _named(models: Sequence[p.Model], root: Path) -> list[p.Model]:
    """Distinct names for the prototypes. Many downloads are all called `scene.gltf`."""
    places = [model.path.relative_to(root) for model in models]
    names = []
    for model, place in zip(models, places, strict=True):
        steps = [step for step in (*place.parts[:-1], model.name) if step not in _STOCK_NAMES]
        names.append("-".join(steps) or model.name)
    uses = Counter(names)
    return [
        replace(model, name=name if uses[name] == 1 else "-".join(place.parts))
        for model, place, name in zip(models, places, names, strict=True)
    ]
