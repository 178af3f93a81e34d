"""Where rays meet a mesh."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from udapart_jax.errors import InputError
from udapart_jax.synthetic.mesh import Mesh, unit


class Hits(NamedTuple):
    ray: Int[np.ndarray, " n"]  # which of the rays
    surface: Int[np.ndarray, " n"]
    point: Float[np.ndarray, "n 3"]
    normal: Float[np.ndarray, "n 3"]  # on the side that the ray came from
    direction: Float[np.ndarray, "n 3"]


class Tracer:
    def __init__(self, mesh: Mesh) -> None:
        try:
            from embreex import mesh_construction, rtcore_scene
        except ImportError as error:
            raise InputError(
                "rendering needs embreex, which has no build for this platform: "
                "render on another machine and pass the folder as --source"
            ) from error

        self.mesh = mesh
        self.low, self.high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
        self._corner_normals = mesh.normals.astype(np.float32)[mesh.faces]
        self._scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(
            self._scene, mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32)
        )

    def trace(self, origins: Float[np.ndarray, "... 3"], rays: Float[np.ndarray, "n 3"]) -> Hits:
        starts = np.ascontiguousarray(np.broadcast_to(origins, rays.shape), np.float32)
        found = self._scene.run(starts, rays, output=1)
        ray = np.flatnonzero(found["primID"] >= 0)
        face, u, v, distance = (found[name][ray] for name in ("primID", "u", "v", "tfar"))
        direction = rays.take(ray, axis=0)
        weights = np.stack([1 - u - v, u, v], axis=1)
        normal = unit(np.einsum("nk,nki->ni", weights, self._corner_normals.take(face, axis=0)))
        normal *= -np.sign(np.einsum("ni,ni->n", normal, direction))[:, None]
        point = starts.take(ray, axis=0) + distance[:, None] * direction
        return Hits(ray, self.mesh.face_surface[face], point, normal, direction)
