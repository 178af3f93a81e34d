"""Assembled meshes in the cache. A builder is just a path, so it is cheap to send to a worker."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from udapart_jax.synthetic.materials import Material
from udapart_jax.synthetic.mesh import Mesh, Surface

_STRETCH = 0.06
_ARRAYS = ("vertices", "normals", "faces", "face_surface")


def save(path: Path, mesh: Mesh) -> None:
    materials = {material: k for k, material in enumerate({s.material: 0 for s in mesh.surfaces})}
    surfaces = [(part, materials[material]) for part, material in mesh.surfaces]
    table = json.dumps([[asdict(material) for material in materials], surfaces])
    np.savez(path, table=table, **{name: getattr(mesh, name) for name in _ARRAYS})


def individual(path: Path, rng: np.random.Generator) -> Mesh:
    return _load(path).scaled(rng.uniform(1 - _STRETCH, 1 + _STRETCH, 3))


@cache
def _load(path: Path) -> Mesh:
    with np.load(path) as stored:
        entries, surfaces = json.loads(stored["table"].item())
        arrays = {name: stored[name] for name in _ARRAYS}
    materials = [Material(**entry) for entry in entries]
    return Mesh(**arrays, surfaces=tuple(Surface(part, materials[k]) for part, k in surfaces))
