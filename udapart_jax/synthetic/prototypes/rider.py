"""A person astride a two-wheeler. Photos often show one, and they must be learnt as background."""

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

from udapart_jax.parts import BACKGROUND
from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.fields import between, within
from udapart_jax.synthetic.mesh import Mesh, join, unit
from udapart_jax.synthetic.prototypes.variation import one_of
from udapart_jax.synthetic.shapes import blob, curve, pod, points, tube

Point = Float[np.ndarray, " 3"]
_SPINE, _ARM, _LEG = 0.52, 0.29, 0.44  # a limb has two bones of this length
_MIRROR = np.array([1, -1, 1])


def rider(
    rng: Generator, seat: Point, left_hand: Point, feet: tuple[Point, Point], armoured: bool
) -> Mesh:
    """Leans forward as far as the hands need. The left foot comes first."""
    hip = seat + points(0, 0, 0.08)
    lean = np.radians(np.arange(0, 75, 3))
    necks = hip + _SPINE * np.stack([np.sin(lean), 0 * lean, np.cos(lean)], axis=1)
    reach = np.linalg.norm(necks - left_hand * (1, 0, 1), axis=1)
    best = np.abs(reach - rng.uniform(0.42, 0.56)).argmin()
    pieces = [
        _torso(rng).turned((0, 1, 0), np.degrees(lean[best]) - 90).moved(hip),
        _head(rng, armoured).moved(necks[best] + points(0.06, 0, 0.16)),
    ]
    forearm, shin = (
        cloth if armoured else one_of(rng, cloth, m.SKIN) for cloth in (m.JACKET, m.TROUSERS)
    )
    glove = one_of(rng, m.LEATHER, m.SKIN)
    for side, foot in zip((np.ones(3), _MIRROR), feet, strict=True):
        shoulder, hand = necks[best] + side * (0, 0.18, -0.03), side * left_hand
        top, ankle = hip + side * (0, 0.1, 0), foot + points(-0.05, 0, 0.09)
        pieces += [
            _limb(shoulder, hand, _ARM, side * (-0.3, 0.5, -1), 0.062, m.JACKET, forearm),
            _limb(top, ankle, _LEG, side * (1, 0.4, 0.4), 0.092, m.TROUSERS, shin),
            blob(hand, (0.055, 0.045, 0.04), BACKGROUND, glove, 0.1),
            blob(ankle + points(0.05, 0, -0.04), (0.14, 0.05, 0.05), BACKGROUND, m.LEATHER, 0.2),
        ]
    return join(pieces)


def _torso(rng: Generator) -> Mesh:
    """Lying along x from the hips, its back upwards."""
    x = _SPINE * np.array([-0.2, -0.05, 0.35, 0.75, 1.0, 1.12])
    deep = np.array([0.04, 0.125, 0.125, 0.14, 0.1, 0.04]) * rng.uniform(0.9, 1.15)
    wide = np.array([0.1, 0.18, 0.17, 0.2, 0.2, 0.05])
    body = pod(np.stack([x, -deep, deep, wide], axis=1), BACKGROUND, m.JACKET, 0.15)
    band = rng.uniform(0.15, 0.45)
    body = body.painted(lambda x, y, z: x - 0.07, None, m.TROUSERS)
    flash = one_of(rng, m.INK, m.JACKET)
    return body.painted(lambda x, y, z: np.abs(x + 0.6 * z - band) - 0.05, None, flash)


def _head(rng: Generator, armoured: bool) -> Mesh:
    if armoured and rng.random() < 0.75:
        helmet = blob((0, 0, 0), (0.15, 0.125, 0.14), BACKGROUND, m.SECOND_PAINT, 0.05)
        return helmet.painted(
            lambda x, y, z: within(0.02 - x, between(z, -0.05, 0.05)), None, m.SHADE
        )
    head = blob((0, 0, 0), (0.1, 0.08, 0.115), BACKGROUND, m.SKIN, 0.05)
    cap = blob(
        (-0.025, 0, 0.05), (0.115, 0.09, 0.085), BACKGROUND, one_of(rng, m.HAIR, m.INK), 0.05
    )
    return join([head, cap, tube([(-0.02, 0, 0), (-0.06, 0, -0.16)], 0.05, BACKGROUND, m.SKIN)])


def _limb(
    start: Point,
    end: Point,
    bone: float,
    bend: Point,
    radius: float,
    upper: m.Material,
    lower: m.Material,
) -> Mesh:
    """Two bones, their joint pushed towards `bend`."""
    along, span = unit(end - start), np.linalg.norm(end - start)
    out = np.sqrt(max(bone**2 - span**2 / 4, 0.001)) * unit(bend - (bend @ along) * along)
    joint = (start + end) / 2 + out
    taper = radius * np.array([0.95, 1, 0.92, 0.82, 0.72])
    return join(
        [
            blob(start, [radius] * 3, BACKGROUND, upper, 0),
            tube(curve([start, joint]), taper, BACKGROUND, upper),
            blob(joint, [0.73 * radius] * 3, BACKGROUND, lower, 0),
            tube(curve([joint, end]), 0.74 * taper, BACKGROUND, lower),
        ]
    )
