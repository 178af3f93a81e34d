"""What aeroplanes are assembled from. The nose is at x = 0, the fuselage's axis at z = 0."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from numpy.random import Generator
from numpy.typing import ArrayLike

from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.mesh import Mesh, Values, join
from udapart_jax.synthetic.prototypes.decals import wrapped
from udapart_jax.synthetic.prototypes.variation import one_of
from udapart_jax.synthetic.shapes import blob, curve, lathe, pod, points, repeated, skin, tube, tyre


@dataclass(frozen=True)
class Fuselage:
    stations: Float[np.ndarray, "n 4"]  # as for `pod`, from the nose back
    boxy: float = 0.0

    def mesh(self, material: m.Material) -> Mesh:
        return pod(self.stations, "body", material, self.boxy, steps=10, sides=48)

    def flank(self, flat: Mesh) -> Mesh:
        """Flat artwork, wrapped onto the left side."""
        along, *profile = curve(self.stations, 10)[::-1].T
        power, lift = 2 / (1 - self.boxy), 0.004 * self.stations[:, 3].max()

        def place(x: Values, layer: Values, z: Values) -> np.ndarray:
            low, high, half = (np.interp(x, along, values) for values in profile)
            up = np.minimum(np.abs(2 * z - low - high) / (high - low), 1)
            return points(x, half * (1 - up**power) ** (1 / power) + lift * layer, z)

        return wrapped(flat, place)


def aerofoil(ribs: ArrayLike, part: str, material: m.Material, thickness: float = 0.12) -> Mesh:
    """Through ribs (x of the leading edge, y, z, chord), with seams along its control surfaces."""
    knots = np.asarray(ribs, float)
    spread = np.linspace(knots[:-1], knots[1:], 10, axis=1).reshape(-1, 4)
    tip = knots[-1] + knots[-1, 3] * np.array([-0.3, 0.06, 0, -0.6])
    x, y, z, chord = np.vstack([spread, tip]).T[..., None]
    turn = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    back = (1 - np.cos(turn)) / 2
    depth = 0.75 * thickness * chord * np.sin(turn) * (1 - 0.75 * back)
    depth[-1] = 0
    foil = skin(points(x - chord * back, y, z + depth), part, material)

    def hinge(at: Values, out: Values, _: Values) -> Values:
        lead, width = (np.interp(out, knots[:, 1], knots[:, i]) for i in (0, 3))
        return np.abs((lead - at) / width - 0.655) - 0.008

    return foil.painted(hinge, None, m.METAL)


def wing(
    root: ArrayLike,
    span: float,
    chord: float,
    taper: float,
    sweep: float,
    dihedral: float,
    part: str,
    material: m.Material,
    thickness: float = 0.12,
) -> Mesh:
    """A straight-edged left wing from the leading edge of its root. Angles are in degrees."""
    back, up = span * np.tan(np.radians([sweep, dihedral]))
    ribs = [(0, 0, 0, chord), (-back, span, up, taper * chord)]
    return aerofoil(ribs, part, material, thickness).moved(root)


def fin(
    root: ArrayLike, height: float, chord: float, taper: float, sweep: float, material: m.Material
) -> Mesh:
    blade = wing((0, 0, 0), height, chord, taper, sweep, 0, "fin", material, 0.09)
    return blade.turned((1, 0, 0), 90).moved(root)


def turned_about_x(profile: ArrayLike, part: str, material: m.Material) -> Mesh:
    """Points (radius, x)."""
    return lathe(profile, part, material, 20).turned((0, 0, 1), -90)


def jet_engine(radius: float, length: float, material: m.Material) -> Mesh:
    """A left one, its intake at the origin."""
    part, size = "engine_left", np.array([radius, length])
    pieces = (
        ([(0.93, -0.06), (1, -0.25), (0.98, -0.5), (0.8, -0.78), (0, -0.7)], material),
        ([(0.76, -0.06), (0.79, -0.01), (0.85, 0), (0.93, -0.06)], m.CHROME),
        ([(0, -0.15), (0.76, -0.15), (0.76, -0.06)], m.SHADE),
        ([(0, -0.05), (0.2, -0.15)], m.METAL),
        ([(0.62, -0.7), (0.4, -1), (0.25, -0.98), (0, -1.15)], m.METAL),
    )
    return join(turned_about_x(size * profile, part, finish) for profile, finish in pieces)


def propeller(rng: Generator, radius: float, blades: int) -> Mesh:
    finish = one_of(rng, m.PLASTIC, m.PLASTIC, m.ALLOY)
    blade = blob((0.52, 0, 0), (0.5, 0.03, 0.1), "propeller", finish, 0.15).turned((1, 0, 0), 30)
    disc = repeated(blade, blades).turned((0, 1, 0), rng.uniform(0, 180)).turned((0, 0, 1), 90)
    cone = [(0, 0.3), (0.09, 0.2), (0.17, 0.02), (0.18, -0.12)]
    return join([disc, turned_about_x(cone, "propeller", m.SECOND_PAINT)]).scaled([radius] * 3)


def leg(place: str, top: ArrayLike, foot: ArrayLike, radius: float, axles: int = 0) -> Mesh:
    """Landing gear standing on `foot`, with a pair of wheels on each axle, or else a single one."""
    gear, part = f"landing_gear_{place}", f"wheel_{place}"
    head, hub = np.asarray(top), np.asarray(foot) + points(0, 0, radius)
    cap = blob((0, 0, 0), radius * np.array([0.55, 0.3, 0.55]), part, m.ALLOY, 0.2)
    wheel = join([tyre(radius, 0.5 * radius, 0.7 * radius, part), cap])
    along = 2.3 * (np.arange(axles) - (axles - 1) / 2)
    offsets = [(x, y, 0) for x in along for y in (-0.65, 0.65)] or [(0, 0, 0)]
    knee = (head + hub) / 2
    pieces = [
        tube([head, hub], radius * np.array([0.36, 0.24]), gear, m.ALLOY),
        tube([head + points(2 * radius, 0, 0), knee], 0.16 * radius, gear, m.METAL),
    ]
    if axles:
        pieces.append(blob((head + knee) / 2, radius * np.array([1, 0.1, 0.9]), gear, m.WING, 0.8))
    return join(pieces + [wheel.moved(hub + radius * np.array(offset)) for offset in offsets])


def store(rng: Generator, under: ArrayLike) -> Mesh:
    """A bomb, missile or drop tank on a pylon under the left wing."""
    part, half, radius = "bomb_left", rng.uniform(1.3, 1.9), one_of(rng, 0.13, 0.2, 0.3)
    finish = one_of(rng, m.DRAB, m.AIRFRAME, m.WING)
    shape = np.array([(0, 1), (0.6, 0.85), (1, 0.5), (1, -0.5), (0.4, -1), (0, -1)])
    vane = blob((-0.85 * half, 0, 0), (0.22, 0.02, radius + 0.17), part, finish, 0.7)
    pieces = [
        turned_about_x(shape * (radius, half), part, finish),
        *(vane.turned((1, 0, 0), degrees) for degrees in (45, -45)),
        blob((0, 0, radius + 0.1), (0.7, 0.05, 0.22), "wing_left", m.DRAB, 0.7),
    ]
    return join(pieces).moved(np.asarray(under) - points(0, 0, radius + 0.3))
