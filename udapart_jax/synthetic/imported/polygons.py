"""Polygons into triangles."""

import numpy as np
from jaxtyping import Float, Int

from udapart_jax.synthetic.mesh import unit

_LARGEST_CLIPPED = 300  # ear clipping is cubic at worst; larger polygons are nearly all discs


def triangulate(polygons: Float[np.ndarray, "p n 3"]) -> Int[np.ndarray, "p triangles 3"]:
    """Positions within each polygon. A fan would fill hollows, such as a panel's wheel arch."""
    count, size, _ = polygons.shape
    fan = np.array([(0, k, k + 1) for k in range(1, size - 1)])
    triangles = np.tile(fan, (count, 1, 1))
    if 3 < size <= _LARGEST_CLIPPED:
        spokes = polygons - polygons[:, :1]
        blades = np.cross(spokes[:, 1:-1], spokes[:, 2:])
        normals = blades.sum(axis=1)
        folded = (np.einsum("pki,pi->pk", blades, normals) < 0).any(axis=1)
        for index in np.flatnonzero(folded):
            triangles[index] = _clip_ears(spokes[index], unit(normals[index]))
    return triangles


def _clip_ears(
    points: Float[np.ndarray, "n 3"], normal: Float[np.ndarray, " 3"]
) -> list[list[int]]:
    left, triangles = list(range(len(points))), []

    def is_ear(ear: list[int]) -> bool:
        corners = points[ear]
        inwards = np.cross(normal, np.roll(corners, -1, axis=0) - corners)
        depths = np.einsum("nki,ki->nk", points[left, None] - corners, inwards)
        elsewhere = (points[left, None] != corners).any(axis=2).all(axis=1)
        convex = (corners[2] - corners[0]) @ inwards[0] > 0
        return bool(convex and not (elsewhere & (depths >= 0).all(axis=1)).any())

    while len(left) > 2:
        ears = ([left[k - 2], left[k - 1], left[k]] for k in range(len(left)))
        triangles.append(next(filter(is_ear, ears), left[:3]))
        left.remove(triangles[-1][1])
    return triangles
