"""A kind of vehicle: its parts, its 3D prototypes and how it is photographed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from udapart_jax.synthetic.mesh import Mesh

# Builds one individual of a prototype: the generator varies its shape.
Builder = Callable[[np.random.Generator], Mesh]


@dataclass(frozen=True)
class Category:
    name: str
    parts: tuple[str, ...]  # background first
    prototypes: Mapping[str, Builder]
    key: str = ""  # a digest of the files it was read from, if any
    elevations: tuple[float, float, float] = (-2, 7, 35)  # least, likeliest and most, in degrees
    pool_elevations: tuple[float, ...] = (5, 20)
    roll: float = 2.0  # the usual tilt of the picture, in degrees
    airborne: float = 0.0  # the share of pictures with sky all round and no ground shadow
