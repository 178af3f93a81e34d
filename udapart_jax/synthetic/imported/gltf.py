"""glTF 2 and GLB. trimesh decodes the arrays; names come from the JSON, as trimesh alters them."""

import io
import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from udapart_jax.errors import InputError
from udapart_jax.synthetic.imported import pieces as p
from udapart_jax.synthetic.imported.assets import Assets, read_bytes
from udapart_jax.synthetic.mesh import unit
from udapart_jax.synthetic.shading import GAMMA

Json = dict[str, Any]

_STRIP, _FAN, _TRIANGLES = 5, 6, 4
_UNSUPPORTED = {
    "KHR_draco_mesh_compression": "Draco compression",
    "EXT_meshopt_compression": "meshopt compression",
    "KHR_meshopt_compression": "meshopt compression",
    "KHR_mesh_quantization": "quantised vertices",
    "EXT_mesh_gpu_instancing": "GPU instancing",
}


def read_gltf(path: Path) -> p.Model:
    assets = Assets(path)
    try:
        tree, binary = _unpack(path)
        _check(path, tree)
        pieces = tuple(_pieces(tree, _Files(assets, tree, binary)))
    except InputError:
        raise
    except Exception as error:  # a damaged file can fail anywhere inside trimesh
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(f"{path}: not a valid glTF file ({cause})") from error
    return p.Model(path.stem, path, pieces, tuple(assets.files))


def _unpack(path: Path) -> tuple[Json, bytes]:
    """The JSON, and a GLB's binary chunk."""
    data = read_bytes(path)
    if not data.startswith(b"glTF"):
        return json.loads(data), b""
    version, size, json_size = struct.unpack_from("<3I", data, 4)
    if version != 2:
        return {"asset": {"version": version}}, b""
    if size > len(data):
        raise InputError(f"{path}: cut short, at {len(data):,} of {size:,} bytes")
    return json.loads(data[20 : 20 + json_size]), data[28 + json_size :]


def _check(path: Path, tree: Json) -> None:
    """Refuse, before decoding anything, what trimesh would silently get wrong."""
    if not (version := str(tree["asset"]["version"])).startswith("2"):
        raise InputError(f"{path}: glTF {version}; export it again as glTF 2")
    nodes, accessors = tree.setdefault("nodes", []), tree.get("accessors", [])
    children = [child for node in nodes for child in node.get("children", [])]
    if not tree.get("scenes"):
        tree["scenes"] = [{"nodes": sorted(set(range(len(nodes))) - set(children))}]
    used = {*tree.get("extensionsUsed", []), *tree.get("extensionsRequired", [])}
    faces, seen, waiting = 0, set(), list(tree["scenes"][tree.get("scene", 0)].get("nodes", []))
    refused = []
    while waiting:
        if (index := waiting.pop()) in seen:
            raise InputError(f"{path}: node {index} has two parents, or is its own ancestor")
        seen.add(index)
        node = nodes[index]
        waiting += node.get("children", [])
        for primitive in tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []:
            position, mode = primitive["attributes"]["POSITION"], primitive.get("mode", _TRIANGLES)
            count = accessors[primitive.get("indices", position)]["count"]
            faces += {_TRIANGLES: count // 3, _STRIP: count - 2}.get(mode, 0)
            used.update(primitive.get("extensions", {}))
            refused += ["triangle fans"] * (mode == _FAN)
            refused += ["sparse positions"] * ("sparse" in accessors[position])
    if refused := [what for name, what in _UNSUPPORTED.items() if name in used] + refused:
        raise InputError(f"{path}: uses {refused[0]}, which is not supported; export it without")
    p.check_face_count(path, faces)


class _Files:
    """What trimesh gets when it asks for a URI."""

    def __init__(self, assets: Assets, tree: Json, binary: bytes) -> None:
        self.assets = assets
        self.buffers: dict[str, bytes] = {}
        for buffer in tree.get("buffers", []):
            uri = buffer.setdefault("uri", "")
            if uri.startswith("data:"):
                continue
            if uri and not (found := assets.find(uri)):
                remark = "; addresses are never fetched" if "://" in uri else ""
                raise InputError(f"{assets.model}: its buffer {uri} is missing{remark}")
            self.buffers[uri] = read_bytes(found) if uri and found else binary
            if len(self.buffers[uri]) < buffer["byteLength"]:
                raise InputError(f"{assets.model}: its buffer {uri or 'chunk'} is cut short")

    def __getitem__(self, uri: str) -> bytes:
        return self.buffers[uri] if uri in self.buffers else self.assets.get(uri)


def _pieces(tree: Json, files: _Files) -> Iterator[p.Piece]:
    from trimesh.exchange.gltf import load_gltf

    names: dict[str, str] = {}
    for kind in ("nodes", "meshes", "materials"):
        for index, item in enumerate(tree.get(kind, [])):
            names[f"{kind}{index}"] = str(item.get("name") or "")
            item["name"] = f"{kind}{index}"
            item.pop("camera", None)  # trimesh would drop the node, and orphan its children
    scene = load_gltf(io.BytesIO(json.dumps(tree).encode()), resolver=files)  # type: ignore[arg-type]
    materials = {item["name"]: item for item in tree.get("materials", [])}
    looks: dict[str | None, p.Look] = {None: p.Look()}
    placed: dict[str, tuple[np.ndarray, tuple[str, ...]]] = {scene["base_frame"]: (np.eye(4), ())}
    for edge in scene["graph"]:  # parents come first
        matrix, groups = placed[edge["frame_from"]]
        own = names.get(edge["frame_to"])
        matrix, groups = matrix @ edge["matrix"], (own, *groups) if own else groups
        placed[edge["frame_to"]] = matrix, groups
        arrays = scene["geometry"].get(edge.get("geometry"), {})
        if "faces" not in arrays:
            continue
        material = getattr(arrays.get("visual"), "material", None)
        key = getattr(material, "name", None)
        if key and key not in looks:
            looks[key] = _look(names[key], materials[key], material, files.assets)
        mesh = names[re.sub(r"_\d+$", "", edge["geometry"])]
        yield p.Piece(groups, mesh, looks[key], _corners(arrays, matrix))


def _corners(arrays: Json, matrix: Float[np.ndarray, "4 4"]) -> p.Corners:
    faces, linear = arrays["faces"], matrix[:3, :3]
    corners = p.blank_corners((arrays["vertices"] @ linear.T + matrix[:3, 3])[faces])
    if "vertex_normals" in arrays:
        corners[..., p.NORMAL] = unit(arrays["vertex_normals"] @ np.linalg.pinv(linear))[faces]
    tint = arrays.get("vertex_colors")
    if visual := arrays.get("visual"):
        tint = visual.vertex_attributes.get("color")
        if visual.uv is not None:
            corners[..., p.UV] = visual.uv[faces]
    if tint is not None:
        full = np.iinfo(tint.dtype).max if tint.dtype.kind in "ui" else 1
        corners[..., p.TINT] = (tint[faces, :3] / full).clip(0, 1) ** (1 / GAMMA)
    return corners


def _look(name: str, written: Json, material: Any, assets: Assets) -> p.Look:
    factor = np.ones(4) if material.baseColorFactor is None else material.baseColorFactor / 255
    texture = assets.texture(material.baseColorTexture)
    mode = written.get("alphaMode", "OPAQUE")
    if texture is not None and mode == "OPAQUE":
        texture = texture | np.array([0, 0, 0, 255], np.uint8)
    transmission = written.get("extensions", {}).get("KHR_materials_transmission", {})
    opacity = (factor[3] if mode == "BLEND" else 1) * (
        1 - transmission.get("transmissionFactor", 0)
    )
    metal, rough = (
        1 if value is None else value
        for value in (material.metallicFactor, material.roughnessFactor)
    )
    red, green, blue = (factor[:3] ** (1 / GAMMA)).tolist()
    known = material.baseColorFactor is not None or texture is not None
    shine = (1 - rough) * (0.4 + 0.6 * metal)
    return p.Look(name, (red, green, blue) if known else None, float(opacity), shine, texture)
