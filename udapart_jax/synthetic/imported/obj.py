"""OBJ and MTL.

trimesh reads the MTL but not the OBJ: it fuses object, group and material names, reorders the
vertices that label files count, and takes negative indices from the end of the file.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from udapart_jax.errors import InputError
from udapart_jax.progress import log
from udapart_jax.synthetic.imported import pieces as p
from udapart_jax.synthetic.imported.assets import Assets, find, read_text
from udapart_jax.synthetic.imported.polygons import triangulate
from udapart_jax.synthetic.mesh import unit

# For each face corner: which vertex, texture coordinate and normal. They count from 1; 0 is none.
References = Int[np.ndarray, "f 3 3"]
# Of faces' vertices, counted from 0, and the number of vertices: the faces that take each name.
Labeller = Callable[[Int[np.ndarray, "p n"], int], dict[str, np.ndarray]]


class _Contents:
    def __init__(self, path: Path) -> None:
        # A first row of defaults makes the file's indices, from 1, usable as they are.
        self.points: list[list[float]] = [[0, 0, 0, 1, 1, 1]]
        self.uvs: list[list[float]] = [[0, 0]]
        self.normals: list[list[float]] = [[0, 0, 0]]
        self.libraries: list[str] = []
        # By group, object and material; then by number of corners.
        self.polygons: dict[tuple[str, str, str], dict[int, list[int]]]
        self.polygons = defaultdict(lambda: defaultdict(list))

        text = read_text(path)
        p.check_face_count(path, text.count("\nf "))
        names = {"g": "", "o": "", "usemtl": ""}
        group_used, carried = False, ""
        for number, line in enumerate(text.splitlines(), 1):
            line, carried = carried + line, ""
            if line.endswith("\\") and not line.startswith("#"):
                carried = line[:-1] + " "
                continue
            keyword, *values = line.split() or [""]
            if keyword in names:
                names[keyword] = " ".join(values)
                if keyword == "o" and group_used:
                    names["g"] = ""
                group_used = group_used and keyword != "g"
            elif keyword == "mtllib":
                self.libraries.append(" ".join(values))
            elif keyword in ("v", "vt", "vn", "f"):
                try:
                    values = line.partition("#")[0].split()[1:] if "#" in line else values
                    self._add(keyword, values, (names["g"], names["o"], names["usemtl"]))
                except ValueError as error:
                    raise InputError(f"{path}, line {number}: cannot read {line[:60]!r}") from error
                group_used = group_used or keyword == "f"

    def _add(self, keyword: str, values: list[str], names: tuple[str, str, str]) -> None:
        if keyword == "f":
            counts = len(self.points), len(self.uvs), len(self.normals)
            references = self.polygons[names][len(values)]
            for value in values:
                for written, count in zip(f"{value}//".split("/"), counts, strict=False):
                    index = int(written or 0)
                    references.append(index if index >= 0 else (index + count or -1))
        elif keyword == "vt":
            u, v, *_ = *map(float, values), 0.0
            self.uvs.append([u, v])
        else:
            x, y, z, *tint = map(float, values)
            if keyword == "v":
                self.points.append([x, y, z, *(tint[:3] if len(tint) >= 3 else (1, 1, 1))])
            else:
                self.normals.append([x, y, z])


def read_obj(path: Path, labeller: Labeller | None = None) -> p.Model:
    """A `labeller` replaces the file's own group names."""
    contents, assets = _Contents(path), Assets(path)
    points, uvs, normals = map(np.array, (contents.points, contents.uvs, contents.normals))
    if points[:, 3:].max() > 1:
        points[:, 3:] = points[:, 3:] / 255
    found = {
        names: [_array(path, flat, size, len(points)) for size, flat in sizes.items() if size > 2]
        for names, sizes in contents.polygons.items()
    }
    count = sum(len(some) * (some.shape[1] - 2) for sizes in found.values() for some in sizes)
    p.check_face_count(path, count)
    looks = _looks(contents.libraries, assets)

    def triangles(polygons: Int[np.ndarray, "p n 3"]) -> References:
        places = triangulate(points[polygons[..., 0], :3])
        return polygons[np.arange(len(polygons))[:, None, None], places].reshape(-1, 3, 3)

    def corners(references: References) -> p.Corners:
        point, uv, normal = references.transpose(2, 0, 1)
        values = p.blank_corners(points[point, :3])
        values[..., p.TINT] = points[point, 3:]
        # Exporters leave references to coordinates that they did not write; the shape is whole.
        values[..., p.UV] = uvs[np.where((uv > 0) & (uv < len(uvs)), uv, 0)]
        known = np.where((normal > 0) & (normal < len(normals)), normal, 0)
        values[..., p.NORMAL] = unit(normals[known].astype(float))
        return values

    pieces = []
    for (group, item, material), sizes in found.items():
        look = looks.setdefault(material, p.Look(material))
        named = defaultdict(list)
        for polygons in sizes:
            if labeller:
                for name, chosen in labeller(polygons[..., 0] - 1, len(points) - 1).items():
                    named[name, ""].append(triangles(polygons[chosen]))
            else:
                named[group, item].append(triangles(polygons))
        for names, some in named.items():
            groups = tuple(filter(None, names))
            pieces.append(p.Piece(groups, "", look, corners(np.concatenate(some))))
    return p.Model(path.stem, path, tuple(pieces), tuple(assets.files))


def _array(path: Path, flat: list[int], size: int, end: int) -> Int[np.ndarray, "p n 3"]:
    if min(flat[::3]) < 1 or max(flat[::3]) >= end or max(map(abs, flat)) >= 2**62:
        raise InputError(f"{path}: a face refers to a vertex that is not among its {end - 1:,}")
    return np.array(flat).reshape(-1, size, 3)


def _looks(libraries: list[str], assets: Assets) -> dict[str, p.Look]:
    from trimesh.exchange.obj import parse_mtl

    looks = {}
    for line in dict.fromkeys(libraries):
        # One name with spaces, several names, or a name from before the files were renamed.
        files = [assets.find(line)] if assets.find(line) else list(map(assets.find, line.split()))
        if not any(files) and find(assets.model.parent, own := f"{assets.model.stem}.mtl"):
            files = [assets.find(own)]
        if not any(files):
            log.warning("%s: %s is missing, so colours are made up", assets.model, line)
        for file in filter(None, files):
            for name, entry in parse_mtl(read_text(file), assets).items():
                try:
                    looks[name] = _look(entry, assets)
                except ValueError as error:
                    raise InputError(f"{file}: in material {name}, {error}") from error
    return looks


def _look(entry: dict[str, Any], assets: Assets) -> p.Look:
    texture = assets.texture(entry.get("image"))
    # With a texture, exporters write any Kd, black included.
    colour = entry.get("kd") if texture is None else 1.0
    if colour is not None:
        colour = tuple(np.resize(colour, 3).clip(0, 1).tolist())
    opacity = float(entry["d"][-1]) if "d" in entry else 1 - float(entry.get("tr", [0])[-1])
    shine = 0.5 * float(np.mean(entry.get("ks", 0.4)))
    # Exporters disagree on which way d and Tr count; none means a part to be invisible.
    return p.Look(entry["name"], colour, opacity or 1.0, shine, texture)
