"""A labelled model as one mesh in the vehicle's frame."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from udapart_jax.errors import InputError
from udapart_jax.synthetic.imported import pieces as p
from udapart_jax.synthetic.imported.axes import rotation
from udapart_jax.synthetic.imported.finishes import finished
from udapart_jax.synthetic.imported.labelling import Labelled
from udapart_jax.synthetic.imported.names import SPLITS
from udapart_jax.synthetic.materials import PAINT
from udapart_jax.synthetic.mesh import Mesh, Surface, join, unit

# Files come in any unit, so the longest side is set, in metres.
_SIZES = {"motorbike": 2.1, "bicycle": 1.8, "bus": 11.0, "aeroplane": 15.0}
_USUAL_SIZE = 4.5
_CREASE = np.cos(np.radians(30))
_FEW_VERTICES = 5_000


def assemble(labelled: Labelled, category: str | None) -> Mesh:
    pieces, labels = labelled.kept()
    if not pieces:
        raise InputError(f"{labelled.mapping.path or labelled.model.path}: all is background")
    size = _SIZES.get(category or "", _USUAL_SIZE)
    pieces = _placed(pieces, rotation(*labelled.axes()), size)
    mesh = join(
        _split(_welded(corners, Surface(label, material)))
        for label, material, corners in finished(pieces, labels, labelled.mapping)
    )
    if len(mesh.vertices) > _FEW_VERTICES:
        return mesh
    # Shots are framed on every third vertex, and a coarse model has none to spare.
    vertices, normals = (np.repeat(values, 3, axis=0) for values in (mesh.vertices, mesh.normals))
    return replace(mesh, vertices=vertices, normals=normals, faces=3 * mesh.faces)


def _placed(
    pieces: Sequence[p.Piece], turn: Float[np.ndarray, "3 3"], size: float
) -> list[p.Piece]:
    """Standing on the ground, about the origin."""
    low, high = np.sort(p.bounds(pieces) @ turn.T, axis=0)
    # The mean of the surface finds the centre plane where a stand or one mirror widens the box.
    weights = np.concatenate([p.areas(piece.corners) for piece in pieces])
    across = np.concatenate(
        [piece.corners[..., p.POINT].mean(axis=1) @ turn[1] for piece in pieces]
    )
    origin = (low[0] + high[0]) / 2, np.average(across, weights=weights), low[2]
    scale = size / (high - low).max()

    def place(corners: p.Corners) -> p.Corners:
        corners = corners.copy()
        corners[..., p.POINT] = (corners[..., p.POINT] @ turn.T - origin) * scale
        corners[..., p.NORMAL] = _normals(corners, corners[..., p.NORMAL] @ turn.T)
        return corners

    return [replace(piece, corners=place(piece.corners)) for piece in pieces]


def _normals(corners: p.Corners, given: Float[np.ndarray, "f 3 3"]) -> Float[np.ndarray, "f 3 3"]:
    """The file's, where it has them; otherwise smooth, except across creases."""
    missing = ~given.any(axis=2, keepdims=True)
    if not missing.any():
        return given
    points, faces = _distinct(corners[..., p.POINT])
    smooth = Mesh.of(points, faces, "", PAINT).normals[faces]
    flat = unit(p.area_vectors(corners))[:, None]
    gentle = (smooth * flat).sum(axis=2, keepdims=True) > _CREASE
    return np.where(missing, np.where(gentle, smooth, flat), given)


def _distinct(
    values: Float[np.ndarray, "f 3 k"],
) -> tuple[Float[np.ndarray, "v k"], Int[np.ndarray, "f 3"]]:
    rows = np.ascontiguousarray(values.reshape(-1, values.shape[2]), np.float32)
    # As strings of bytes, rows sort several times faster than with `axis=0`.
    _, first, index = np.unique(rows.view(f"V{rows.strides[0]}"), True, True)
    return rows[first].astype(float), index.reshape(-1, 3)


def _welded(corners: p.Corners, surface: Surface) -> Mesh:
    values, faces = _distinct(corners[..., : p.NORMAL.stop])
    index = np.zeros(len(faces), int)
    return Mesh(values[:, p.POINT], values[:, p.NORMAL], faces, index, (surface,))


def _split(mesh: Mesh) -> Mesh:
    """Resolve `{end}` along x and `{side}` along y, cutting the faces that cross the middle."""
    for axis, (mark, halves) in enumerate(SPLITS.items()):
        if mark in mesh.surfaces[0].part:
            mesh, depth = mesh.cut(mesh.vertices[:, axis], np.ones(len(mesh.faces), bool))
            behind = depth[mesh.faces].sum(axis=1) < 0
            surfaces = tuple(
                Surface(part.replace(mark, half), material)
                for part, material in mesh.surfaces
                for half in halves
            )
            mesh = replace(mesh, face_surface=2 * mesh.face_surface + behind, surfaces=surfaces)
    return mesh
