"""`udapart inspect MODEL`: the names, a starting mapping file and a picture of four sides."""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from udapart_jax.errors import InputError
from udapart_jax.parts import can_mirror
from udapart_jax.synthetic.imported import review
from udapart_jax.synthetic.imported.assembly import assemble
from udapart_jax.synthetic.imported.labelling import Collection, Labelled, read_collection
from udapart_jax.synthetic.imported.mapping import own_file, starting_text
from udapart_jax.synthetic.imported.pieces import face_count
from udapart_jax.synthetic.imported.sides import draw_sides


def inspect_model(path: str, *, category: str | None, as_json: bool, out: Path | None) -> None:
    """Files go into the folder `out`; by default beside each model, where the mapping is read."""
    collection = read_collection(Path(path).expanduser(), category)
    report = {
        "parts": collection.parts,
        "mirrored": can_mirror(collection.parts),
        "models": [_inspect(each, collection, out) for each in collection.models],
        "problems": [*review.errors(collection), *review.warnings(collection)],
    }
    print(json.dumps(report, indent=2) if as_json else _text(report))


def _inspect(each: Labelled, collection: Collection, out: Path | None) -> dict[str, Any]:
    model, (up, front) = each.model, each.axes()
    faces: Counter[tuple[str, str]] = Counter()
    materials: dict[tuple[str, str], set[str]] = defaultdict(set)
    starting: dict[str, set[str]] = defaultdict(set)
    for piece, name, label, known in zip(
        model.pieces, each.names, each.labels, each.built_in, strict=True
    ):
        faces[name, label] += len(piece.corners)
        materials[name, label] |= {piece.look.name} - {""}
        starting[known or label].add(name)

    home = own_file(model.path)
    folder = out or (home.parent if os.access(home.parent, os.W_OK) else Path())
    # Away from their models, several `scene.mapping.toml` would collide.
    if folder != home.parent and len(collection.models) > 1:
        folder = folder / model.name
    mapping = each.mapping.path or folder / home.name
    picture = folder / home.name.replace("mapping.toml", "sides.png")
    written = not mapping.exists()
    title = f"{model.name}: up {up}, front {front}"
    png = draw_sides(assemble(each, collection.category), collection.parts, title)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        picture.write_bytes(png)
        if written:
            parts = {label: sorted(names) for label, names in starting.items()}
            every = sorted(set().union(*materials.values()))
            text = starting_text(up, front, parts, every, collection.category)
            mapping.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; choose another --out") from error
    return {
        "name": model.name,
        "file": str(model.path),
        "faces": face_count(model.pieces),
        "up": up,
        "front": front,
        "names": [
            {
                "name": name,
                "part": label,
                "faces": count,
                "materials": sorted(materials[name, label]),
            }
            for (name, label), count in sorted(faces.items())
        ],
        "mapping": str(mapping),
        "mapping_written": written,
        "mapping_read_from": str(each.mapping.path or home),
        "picture": str(picture),
    }


def _text(report: dict[str, Any]) -> str:
    lines = []
    for model in report["models"]:
        lines.append("{file}: {faces:,} triangles, up {up}, front {front}".format(**model))
        rows = [("name", "part", "faces", "materials")]
        rows += [
            (row["name"], row["part"], f"{row['faces']:,}", ", ".join(row["materials"]))
            for row in model["names"]
        ]
        first, second = (max(len(row[k]) for row in rows) for k in (0, 1))
        lines += [f"  {a:{first}}  {b:{second}}  {c:>7}  {d}".rstrip() for a, b, c, d in rows]
        state = "new, to edit" if model["mapping_written"] else "left as it is"
        if Path(model["mapping"]).resolve() != Path(model["mapping_read_from"]).resolve():
            state += f"; it takes effect as {model['mapping_read_from']}"
        lines += [f"Mapping: {model['mapping']} ({state})", f"Picture: {model['picture']}", ""]
    flips = "will" if report["mirrored"] else "will not"
    lines.append(f"{len(report['parts']) - 1} parts. Training pictures {flips} be mirrored.")
    return "\n".join([*lines, *(f"Problem: {problem}" for problem in report["problems"])])
