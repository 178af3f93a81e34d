"""The few shapes that every prototype is built from."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from skimage.measure import marching_cubes

from udapart_jax.synthetic import materials
from udapart_jax.synthetic.materials import Material
from udapart_jax.synthetic.mesh import Field, Mesh, Surface, join, unit


def solid(
    field: Field, low: ArrayLike, high: ArrayLike, cell: float, part: str, material: Material
) -> Mesh:
    """The skin of a region inside a box. Start the box at y = 0 for the half of a body."""
    x, y, z = (
        np.arange(start, stop + cell, cell, dtype=np.float32)
        for start, stop in zip(np.asarray(low), np.asarray(high), strict=True)
    )
    volume = field(x[:, None, None], y[None, :, None], z[None, None, :])
    corners, faces, _, _ = marching_cubes(volume, 0.0)
    vertices = corners.astype(float) * cell + np.asarray(low)
    # The field's slope gives smoother reflections than the faces would.
    here = field(*vertices.T)
    slope = np.stack([field(*(vertices + 1e-3 * axis).T) - here for axis in np.eye(3)], axis=1)
    return Mesh(vertices, unit(slope), faces, np.zeros(len(faces), int), (Surface(part, material),))


def skin(rings: Float[np.ndarray, "rings points 3"], part: str, material: Material) -> Mesh:
    """A surface stretched over closed rings of points."""
    index = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], beside[:-1], beside[1:], index[1:]], axis=-1).reshape(-1, 4)
    faces = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    return Mesh.of(rings.reshape(-1, 3), faces, part, material)


def blob(
    centre: ArrayLike, radii: ArrayLike, part: str, material: Material, boxy: float = 0.5
) -> Mesh:
    """An ellipsoid at `boxy` = 0, nearing a box towards 1."""
    up, around = np.linspace(-np.pi / 2, np.pi / 2, 11)[:, None], _circle(20)
    sphere = np.stack(
        np.broadcast_arrays(np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)),
        axis=-1,
    ).round(9)
    squared = np.sign(sphere) * np.abs(sphere) ** (1 - boxy)
    return skin(squared * np.asarray(radii) + np.asarray(centre), part, material)


def tube(path: ArrayLike, radius: ArrayLike, part: str, material: Material, sides: int = 8) -> Mesh:
    """A capped pipe through some points, with one radius or one for each point."""
    points = np.asarray(path, float)
    along = unit(np.gradient(points, axis=0))
    # Any fixed direction that the path never follows keeps the rings from twisting.
    across = unit(np.cross(along, np.eye(3)[np.abs(along).max(axis=0).argmin()]))
    angle = _circle(sides)[None, :, None]
    ring = np.cos(angle) * across[:, None] + np.sin(angle) * np.cross(along, across)[:, None]
    rings = points[:, None] + ring * np.reshape(radius, (-1, 1, 1))
    first, last = (np.broadcast_to(points[i], (1, sides, 3)) for i in (0, -1))
    return skin(np.concatenate([first, rings[:1], rings, rings[-1:], last]), part, material)


def lathe(profile: ArrayLike, part: str, material: Material, sides: int = 32) -> Mesh:
    """Points (radius, y) turned about the y axis."""
    radius, y = np.asarray(profile, float).T[..., None]
    angle = _circle(sides)
    rings = np.stack(np.broadcast_arrays(radius * np.cos(angle), y, radius * np.sin(angle)), -1)
    return skin(rings, part, material)


def tyre(radius: float, inner: float, width: float, part: str) -> Mesh:
    """Centred on the origin, its axle along y."""
    wall = radius - inner
    half = [(inner, 0.42), (inner + 0.45 * wall, 0.5), (inner + 0.85 * wall, 0.46), (radius, 0.33)]
    profile = [(r, side * y * width) for side in (1, -1) for r, y in half[::side]]
    return lathe([*profile, profile[0]], part, materials.RUBBER)


def spokes(
    count: int, hub: ArrayLike, rim: ArrayLike, radius: ArrayLike, part: str, material: Material
) -> Mesh:
    """A rod from `hub` to `rim`, repeated about the y axis."""
    spoke = tube([hub, rim], radius, part, material, sides=4)
    return join(spoke.turned((0, 1, 0), 360 * i / count) for i in range(count))


def road_wheel(rng: np.random.Generator, radius: float, width: float, part: str) -> Mesh:
    """A tyre on an alloy wheel whose face looks along +y."""
    rim, face = radius * rng.uniform(0.6, 0.76), 0.42 * width
    count = int(rng.choice([5, 5, 6, 7, 8, 10, 12]))
    thickness = rim * rng.uniform(0.55, 1.2) / count * np.array([1, rng.uniform(0.7, 1.4)])
    lip = [(rim * 1.02, face + 0.005), (rim * 0.92, face + 0.005), (rim * 0.9, face - 0.05)]
    hub = [(0, face + 0.01), (rim * 0.25, face + 0.005), (rim * rng.uniform(0.3, 0.45), face - 0.03)]
    star = spokes(count, (0, 0, 0), (rim * 0.95, 0, 0), thickness, part, materials.ALLOY)
    return join(
        [
            tyre(radius, rim, width, part),
            lathe(lip, part, materials.ALLOY),
            lathe(hub, part, materials.ALLOY, 16),
            lathe([(0, face - 0.06), (rim, face - 0.06)], part, materials.SHADE, 16),
            star.scaled((1, 0.4, 1)).moved((0, face - 0.012, 0)),
        ]
    ).turned((0, 1, 0), rng.uniform(0, 360))


def _circle(sides: int) -> Float[np.ndarray, " sides"]:
    return np.linspace(0, 2 * np.pi, sides, endpoint=False)
