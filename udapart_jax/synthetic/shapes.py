"""The few shapes that every prototype is built from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from udapart_jax.synthetic import materials
from udapart_jax.synthetic.materials import Material
from udapart_jax.synthetic.mesh import Field, Mesh, Surface, join, unit

Rows = ArrayLike | Sequence[ArrayLike]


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
    return _woven(rings, np.concatenate([index, index[:, :1]], axis=1), part, material)


def sheet(rows: Float[np.ndarray, "rows points 3"], part: str, material: Material) -> Mesh:
    """An open surface stretched over rows of points."""
    return _woven(rows, np.arange(rows[..., 0].size).reshape(rows.shape[:2]), part, material)


def points(x: ArrayLike, y: ArrayLike, z: ArrayLike) -> Float[np.ndarray, "... 3"]:
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def curve(knots: Rows, steps: int = 4) -> Float[np.ndarray, "n d"]:
    """A smooth line through some rows of numbers, with `steps` rows for each. Never overshoots."""
    rows = np.asarray(knots, float)
    last = len(rows) - 1
    return PchipInterpolator(np.arange(last + 1), rows)(np.linspace(0, last, last * steps + 1))


def pod(
    stations: ArrayLike,
    part: str,
    material: Material,
    boxy: float = 0.0,
    steps: int = 4,
    sides: int = 24,
) -> Mesh:
    """A closed body along x through stations (x, bottom, top, half width); `boxy` as in `blob`."""
    x, low, high, half = curve(stations, steps).T[..., None]
    across, up = _squared(np.stack([np.cos(_circle(sides)), np.sin(_circle(sides))]), boxy)
    rings = points(x, half * across, (high + low) / 2 + (high - low) / 2 * up)
    return _capped(rings, part, material)


def slab(outline: ArrayLike, half_width: float, part: str, material: Material) -> Mesh:
    """An outline of points (x, z), thickened to both sides of y = 0, its edges bevelled."""
    x, z = np.asarray(outline, float).T
    shrink, y = np.array([[0.85, 1, 1, 0.85], [-1, -0.6, 0.6, 1]])[..., None]
    x, z = (values.mean() + shrink * (values - values.mean()) for values in (x, z))
    return _capped(points(x, half_width * y, z), part, material)


def blob(
    centre: ArrayLike, radii: ArrayLike, part: str, material: Material, boxy: float = 0.5
) -> Mesh:
    """An ellipsoid at `boxy` = 0, nearing a box towards 1."""
    up, around = np.linspace(-np.pi / 2, np.pi / 2, 11)[:, None], _circle(20)
    sphere = np.stack(
        np.broadcast_arrays(np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)),
        axis=-1,
    )
    return skin(_squared(sphere, boxy) * np.asarray(radii) + np.asarray(centre), part, material)


def tube(path: Rows, radius: ArrayLike, part: str, material: Material, sides: int = 8) -> Mesh:
    """A capped pipe through some points, with one radius or one for each point."""
    line = np.asarray(path, float)
    along = unit(np.gradient(line, axis=0))
    # Any fixed direction that the path never follows keeps the rings from twisting.
    across = unit(np.cross(along, np.eye(3)[np.abs(along).max(axis=0).argmin()]))
    angle = _circle(sides)[None, :, None]
    ring = np.cos(angle) * across[:, None] + np.sin(angle) * np.cross(along, across)[:, None]
    return _capped(line[:, None] + ring * np.reshape(radius, (-1, 1, 1)), part, material)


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
    return repeated(spoke, count)


def repeated(mesh: Mesh, count: int) -> Mesh:
    """Copies spaced evenly about the y axis."""
    turns = Rotation.from_rotvec(points(0, _circle(count), 0)).as_matrix().transpose(0, 2, 1)
    return join(
        replace(mesh, vertices=mesh.vertices @ turn, normals=mesh.normals @ turn) for turn in turns
    )


def road_wheel(rng: np.random.Generator, radius: float, width: float, part: str) -> Mesh:
    """A tyre on an alloy wheel whose face looks along +y."""
    rim, face = radius * rng.uniform(0.6, 0.76), 0.42 * width
    count = int(rng.choice([5, 5, 6, 7, 8, 10, 12]))
    thickness = rim * rng.uniform(0.55, 1.2) / count * np.array([1, rng.uniform(0.7, 1.4)])
    lip = [(rim * 1.02, face + 0.005), (rim * 0.92, face + 0.005), (rim * 0.9, face - 0.05)]
    hub = [
        (0, face + 0.01),
        (rim * 0.25, face + 0.005),
        (rim * rng.uniform(0.3, 0.45), face - 0.03),
    ]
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


def arc(radius: float, start: float, end: float, count: int = 16) -> Float[np.ndarray, "count 3"]:
    """Points round the y axis, in degrees from straight ahead over the top."""
    angle = np.radians(np.linspace(start, end, count))
    return radius * points(np.cos(angle), 0.0, np.sin(angle))


def mudguard(
    radius: float, half_width: float, start: float, end: float, part: str, material: Material
) -> Mesh:
    """A gutter along an `arc`, narrowing at both ends."""
    across = np.linspace(-1.7, 1.7, 9)
    width = half_width * (1 - 0.5 * np.linspace(-1, 1, 16)[:, None] ** 6)
    reach = radius + 0.9 * width * (np.cos(across) - 1)
    rows = arc(1, start, end)[:, None] * reach[..., None] + points(0, width * np.sin(across), 0)
    return sheet(rows, part, material)


def _woven(vertices: np.ndarray, index: np.ndarray, part: str, material: Material) -> Mesh:
    """Two triangles for each cell of a grid of vertex numbers."""
    corners = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    quads = np.stack(corners, axis=-1).reshape(-1, 4)
    faces = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    return Mesh.of(vertices.reshape(-1, 3), faces, part, material)


def _capped(rings: Float[np.ndarray, "rings points 3"], part: str, material: Material) -> Mesh:
    # The end rings come twice, so that the caps' edges stay sharp.
    first, last = (np.broadcast_to(rings[i].mean(axis=0), rings[:1].shape) for i in (0, -1))
    return skin(np.concatenate([first, rings[:1], rings, rings[-1:], last]), part, material)


def _squared(directions: np.ndarray, boxy: float) -> np.ndarray:
    tidy = directions.round(9)
    return np.sign(tidy) * np.abs(tidy) ** (1 - boxy)


def _circle(sides: int) -> Float[np.ndarray, " sides"]:
    return np.linspace(0, 2 * np.pi, sides, endpoint=False)
