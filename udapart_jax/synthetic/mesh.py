"""Labelled triangle meshes.

The vehicle's frame is right-handed, in metres: x forward, y to its left, z up, the ground at z = 0.
Every face has exactly one surface, and so one part.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from udapart_jax.parts import twin
from udapart_jax.synthetic.materials import Material

Values = Float[np.ndarray, "..."]
# Of x, y and z: roughly the distance to a region's border, negative inside it.
Field = Callable[[Values, Values, Values], Values]


class Surface(NamedTuple):
    part: str
    material: Material


@dataclass(frozen=True)
class Mesh:
    vertices: Float[np.ndarray, "v 3"]
    normals: Float[np.ndarray, "v 3"]
    faces: Int[np.ndarray, "f 3"]
    face_surface: Int[np.ndarray, " f"]
    surfaces: tuple[Surface, ...]

    @classmethod
    def of(
        cls,
        vertices: Float[np.ndarray, "v 3"],
        faces: Int[np.ndarray, "f 3"],
        part: str,
        material: Material,
    ) -> "Mesh":
        """One surface, shaded smoothly across shared vertices."""
        a, b, c = vertices[faces.T]
        areas = np.repeat(np.cross(b - a, c - a), 3, axis=0)
        sums = np.stack([np.bincount(faces.ravel(), n, len(vertices)) for n in areas.T], axis=1)
        surfaces = (Surface(part, material),)
        return cls(vertices, unit(sums), faces, np.zeros(len(faces), int), surfaces)

    def moved(self, offset: ArrayLike) -> "Mesh":
        return replace(self, vertices=self.vertices + np.asarray(offset))

    def scaled(self, factors: ArrayLike) -> "Mesh":
        scale = np.asarray(factors)
        return replace(self, vertices=self.vertices * scale, normals=unit(self.normals / scale))

    def turned(self, axis: ArrayLike, degrees: float, pivot: ArrayLike = (0, 0, 0)) -> "Mesh":
        turn = Rotation.from_rotvec(unit(np.asarray(axis, float)) * degrees, degrees=True)
        vertices = turn.apply(self.vertices - np.asarray(pivot)) + np.asarray(pivot)
        return replace(self, vertices=vertices, normals=turn.apply(self.normals))

    def with_mirror(self) -> "Mesh":
        """This and its mirror image across the centre plane, where left parts are right ones."""
        twins = tuple(Surface(twin(part), material) for part, material in self.surfaces)
        return join([self, replace(self.scaled((1, -1, 1)), surfaces=twins)])

    def cut(self, depth: Float[np.ndarray, " v"], among: np.ndarray) -> tuple["Mesh", np.ndarray]:
        """Split the chosen faces where `depth` crosses zero. Also returns each vertex's depth."""
        inside = (depth < 0)[self.faces]
        count = inside[:, 0].astype(np.int8) + inside[:, 1] + inside[:, 2]
        crossing = np.flatnonzero(among & (count % 3 != 0))
        # Roll each face so that its first corner is the one alone on its side.
        alone = np.argmax(inside[crossing] == (count[crossing, None] == 1), axis=1)
        a, b, c = (self.faces[crossing, (alone + k) % 3] for k in range(3))
        start, end = np.concatenate([a, a]), np.concatenate([b, c])
        share = (depth[start] / (depth[start] - depth[end]))[:, None]
        ab, ac = len(depth) + np.arange(len(start)).reshape(2, -1)

        def extended(values: np.ndarray) -> np.ndarray:
            return np.concatenate([values, values[start] + share * (values[end] - values[start])])

        faces = np.concatenate([self.faces, np.stack([ab, b, c], 1), np.stack([ab, c, ac], 1)])
        faces[crossing] = np.stack([a, ab, ac], 1)
        surface = np.concatenate([self.face_surface, np.tile(self.face_surface[crossing], 2)])
        mesh = Mesh(extended(self.vertices), extended(self.normals), faces, surface, self.surfaces)
        return mesh, np.concatenate([depth, np.zeros(len(start))])

    def painted(
        self,
        region: Field,
        part: str | None = None,
        material: Material | None = None,
        *,
        on: Iterable[str] | None = None,
        rim: tuple[float, Material] | None = None,
    ) -> "Mesh":
        """Give a region another part, material or both, cutting faces along its border.

        `on` limits it to faces of those parts. `rim` is the width and material of a band just
        inside the border: a seam or a seal, however thin.
        """
        allowed = np.array([on is None or surface.part in on for surface in self.surfaces])
        depth = region(*np.ascontiguousarray(self.vertices.T))
        mesh, depth = self.cut(depth, allowed[self.face_surface])
        zone = mesh._inside(depth).astype(int)
        if rim:
            mesh, depth = mesh.cut(depth + rim[0], allowed[mesh.face_surface] & (zone > 0))
            core = mesh._inside(depth)
            zone = mesh._inside(depth - rim[0]).astype(int) + core
        layers = [rim[1], material] if rim else [material]
        surfaces = list(self.surfaces)
        surfaces += [
            Surface(part or old.part, new or old.material)
            for new in layers
            for old in self.surfaces
        ]
        index = mesh.face_surface + len(self.surfaces) * zone * allowed[mesh.face_surface]
        return mesh._resurfaced(index, surfaces)

    def _inside(self, depth: Float[np.ndarray, " v"]) -> np.ndarray:
        a, b, c = self.faces.T
        return depth[a] + depth[b] + depth[c] < 0

    def _resurfaced(self, face_surface: np.ndarray, surfaces: list[Surface]) -> "Mesh":
        """With unused and repeated surfaces dropped."""
        places: dict[Surface, int] = {}
        table = np.zeros(len(surfaces), int)
        for used in np.flatnonzero(np.bincount(face_surface)):
            table[used] = places.setdefault(surfaces[used], len(places))
        return replace(self, face_surface=table[face_surface], surfaces=tuple(places))


def unit(vectors: Float[np.ndarray, "... 3"]) -> Float[np.ndarray, "... 3"]:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-24)[..., None]


def join(meshes: Iterable[Mesh]) -> Mesh:
    pieces = list(meshes)
    first_vertex = np.cumsum([0] + [len(m.vertices) for m in pieces[:-1]])
    first_surface = np.cumsum([0] + [len(m.surfaces) for m in pieces[:-1]])
    surfaces = [surface for m in pieces for surface in m.surfaces]
    index = np.concatenate([m.face_surface + n for m, n in zip(pieces, first_surface, strict=True)])
    return Mesh(
        np.concatenate([m.vertices for m in pieces]),
        np.concatenate([m.normals for m in pieces]),
        np.concatenate([m.faces + n for m, n in zip(pieces, first_vertex, strict=True)]),
        index,
        tuple(surfaces),
    )._resurfaced(index, surfaces)
