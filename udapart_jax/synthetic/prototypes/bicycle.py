"""Four bicycles. The back axle is at x = 0.

Thin parts are somewhat thicker than life, so that they outlast a small picture. `drive_chain`
includes the chainring, sprockets and chain guard; brakes and cables count as `frame`.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.random import Generator

from udapart_jax.parts import PARTS
from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.mesh import Mesh, join
from udapart_jax.synthetic.prototypes.rider import rider
from udapart_jax.synthetic.prototypes.variation import one_of, varied
from udapart_jax.synthetic.shapes import (
    arc,
    blob,
    curve,
    lathe,
    mudguard,
    pod,
    points,
    slab,
    spokes,
    tube,
)

PAINT = m.BRIGHT_PAINT
_CRANK, _CHAINRING, _CHAIN_LINE = 0.175, 0.1, -0.06


@dataclass(frozen=True)
class Layout:
    style: Literal["utility", "sports", "road", "tandem"]
    wheel_radius: float
    tyre: float  # the radius of its section
    tubing: float
    front_centre: float  # from the foremost bottom bracket to the front axle
    head_height: float
    head_slope: float  # how far the fork leans back for each metre of height
    seat_tube: float  # the height at which the top tube meets it
    saddle_height: float
    stem: float  # of the handlebars above the frame
    equipped: float  # the chance of each of fenders, carrier, light and stand

    @property
    def brackets(self) -> list[np.ndarray]:
        """One bottom bracket a seat, from the back."""
        places = (0.44, 1.12) if self.style == "tandem" else (0.44,)
        return [points(x, 0, self.wheel_radius - 0.06) for x in places]

    @property
    def front_axle(self) -> np.ndarray:
        return points(self.brackets[-1][0] + self.front_centre, 0, self.wheel_radius)

    @property
    def crown(self) -> float:
        return 2 * self.wheel_radius + (0.12 if self.style == "sports" else 0.05)

    def on_fork(self, height: float) -> np.ndarray:
        up = height - self.wheel_radius
        return self.front_axle + points(-0.04 - self.head_slope * up, 0, up)

    def on_seat_tube(self, height: float, seat: int) -> np.ndarray:
        up = height - self.brackets[seat][2]
        return self.brackets[seat] + points(-0.3 * up, 0, up)


LAYOUTS = (
    Layout("utility", 0.345, 0.021, 0.019, 0.67, 0.92, 0.37, 0.78, 0.93, 0.13, 0.9),
    Layout("sports", 0.345, 0.030, 0.024, 0.67, 0.94, 0.38, 0.68, 0.97, 0.05, 0.15),
    Layout("road", 0.340, 0.016, 0.020, 0.59, 0.87, 0.30, 0.79, 0.98, 0.04, 0.08),
    Layout("tandem", 0.340, 0.021, 0.021, 0.62, 0.89, 0.32, 0.76, 0.95, 0.08, 0.55),
)


def build(prototype: Layout, rng: Generator) -> Mesh:
    s = varied(rng, prototype, 0.035, tyre=0.15, tubing=0.15, stem=0.5, head_slope=0.1)
    ridden, turn = rng.random() < 0.35, rng.uniform(0, 2 * np.pi)
    crank = _CRANK * points(np.cos(turn), 0, np.sin(turn))
    front_wheel, back_wheel = _wheels(s, rng)
    bars, grip = _handlebars(s, rng)
    steered = [front_wheel, _fork(s, rng), bars]
    fixed = [back_wheel, _frame(s, rng), _chain(s, rng), *_carrier_and_light(s, rng)]
    if rng.random() < s.equipped:
        front, back = _fenders(s, rng)
        steered.append(front)
        fixed.append(back)
    finish = one_of(rng, m.ALLOY, m.PLASTIC)
    for seat, bracket in enumerate(s.brackets):
        saddle, hand = s.on_seat_tube(s.saddle_height, seat), grip
        fixed += [_saddle(s, rng).moved(saddle), _cranks(crank, finish).moved(bracket)]
        if seat + 1 < len(s.brackets):
            post = s.on_seat_tube(s.saddle_height - 0.1, seat + 1)
            hand = post + points(-0.14, 0.22, 0.06)
            fixed.append(_bar([post, hand * (1, 0, 1), hand * (1, 0.5, 1), hand], finish))
        if ridden:
            pedal = crank + points(0, 0.15, 0)
            fixed.append(rider(rng, saddle, hand, (bracket + pedal, bracket - pedal), False))
    if not ridden and rng.random() < s.equipped + 0.25:
        x = rng.uniform(0.08, 0.34)
        leg = [(x, 0.05, s.wheel_radius - 0.04), (x - 0.04, 0.24, 0.02)]
        fixed.append(tube(leg, 0.014, "side_stand", finish))
    steering = rng.normal(0, 2 if ridden else 16)
    fixed.append(join(steered).turned(s.on_fork(1) - s.on_fork(0), steering, s.on_fork(1)))
    return join(fixed).turned((1, 0, 0), rng.normal(-2, 4))


def _wheels(s: Layout, rng: Generator) -> tuple[Mesh, Mesh]:
    rim, turn = s.wheel_radius - 2 * s.tyre, np.linspace(0, 2 * np.pi, 9)
    section = np.stack([rim + s.tyre * (1 - np.cos(turn)), s.tyre * np.sin(turn)], axis=1)
    deep = rng.uniform(0.02, 0.06 if s.style == "road" else 0.028)
    hoop = [(rim + 0.006, 0.013), (rim - deep, 0.006), (rim - deep, -0.006), (rim + 0.006, -0.013)]
    discs = s.style == "sports" and rng.random() < 0.7

    def wheel(part: str) -> Mesh:
        pieces = [
            lathe(section, part, m.RUBBER, 48),
            lathe(hoop, part, m.RIM, 48),
            tube([(0, -0.055, 0), (0, 0.055, 0)], 0.026, part, m.ALLOY),
            spokes(16, (0, 0.03, 0.025), (rim, 0, 0), 0.0017, part, m.ALLOY),
            spokes(16, (0, -0.03, -0.025), (0.98 * rim, 0, 0.2 * rim), 0.0017, part, m.ALLOY),
        ]
        if discs:
            pieces.append(lathe([(0.055, 0.04), (0.085, 0.04)], part, m.ALLOY, 16))
        return join(pieces).turned((0, 1, 0), rng.uniform(0, 360))

    return wheel("wheel_front").moved(s.front_axle), wheel("wheel_back").moved(
        (0, 0, s.wheel_radius)
    )


def _frame(s: Layout, rng: Generator) -> Mesh:
    top, neck = s.on_fork(s.head_height - 0.03), s.on_fork(s.crown + 0.04)
    lugs = [s.on_seat_tube(s.seat_tube, seat) for seat in range(len(s.brackets))]
    foremost, axle = s.brackets[-1], points(0, 0.065, s.wheel_radius)
    paths: list = [(s.on_fork(s.crown), s.on_fork(s.head_height))]
    paths += [*pairwise(lugs), *pairwise(s.brackets), *zip(lugs[1:], s.brackets, strict=False)]
    paths += [
        (low, lug + points(-0.012, 0, 0.04)) for low, lug in zip(s.brackets, lugs, strict=True)
    ]
    if s.style == "utility" and rng.random() < 0.6:  # a step-through frame
        low = s.on_seat_tube(rng.uniform(0.42, 0.55), 0)
        paths.append(curve([top, (top + low) / 2 - points(0, 0, rng.uniform(0, 0.12)), low]))
    else:
        paths.append((top, lugs[-1]))
    stays = [
        tube([axle, end + points(0, 0.025, 0)], 0.013, "frame", PAINT)
        for end in (lugs[0], s.brackets[0])
    ]
    down_tube = tube(curve([neck, foremost], 8), 1.2 * s.tubing, "frame", PAINT)
    middle, flash = (neck + foremost) / 2, one_of(rng, PAINT, m.PLATE, m.SECOND_PAINT)
    pieces = [tube(path, s.tubing, "frame", PAINT) for path in paths]
    pieces += [
        join(stays).with_mirror(),
        down_tube.painted(lambda x, y, z: np.abs(z - middle[2]) - 0.1, None, flash),
        blob(0.25 * axle * (1, 0, 1) + 0.75 * lugs[0], (0.025, 0.05, 0.03), "frame", m.METAL),
    ]
    for seat, lug in enumerate(lugs):
        pieces.append(
            tube([lug, s.on_seat_tube(s.saddle_height - 0.02, seat)], 0.015, "frame", m.RIM)
        )
    if s.style != "utility" and rng.random() < 0.4:
        bottle = (
            foremost
            + np.array([[0.2], [0.45], [0.5]]) * (neck - foremost)
            + points(-0.045, 0, 0.045)
        )
        pieces.append(tube(bottle, [0.035, 0.035, 0.012], "frame", m.INK))
    return join(pieces)


def _fork(s: Layout, rng: Generator) -> Mesh:
    crown, out = s.on_fork(s.crown), points(0, 0.055, 0)
    finish = one_of(rng, PAINT, PAINT, m.TUBING)
    if s.style == "sports":
        knee = 0.35 * s.front_axle + 0.65 * crown + out
        lower = tube([s.front_axle + out, knee], 0.023, "fork", finish)
        leg = join([lower, tube([knee, crown + out], 0.017, "fork", m.CHROME)])
    else:
        blade = curve(
            [crown + 0.7 * out, s.on_fork(s.wheel_radius + 0.12) + out, s.front_axle + out]
        )
        leg = tube(blade, np.linspace(0.02, 0.013, len(blade)), "fork", finish)
    return join([leg.with_mirror(), blob(crown, (0.026, 0.07, 0.022), "fork", finish)])


def _handlebars(s: Layout, rng: Generator) -> tuple[Mesh, np.ndarray]:
    """Also returns where the left hand goes."""
    top, finish = s.on_fork(s.head_height + s.stem), one_of(rng, m.CHROME, m.PLASTIC)
    clamp = top + points(rng.uniform(0.04, 0.11), 0, 0.02)
    if s.style == "road" or (s.style == "tandem" and rng.random() < 0.4):
        shape = [
            (0, 0.15, 0),
            (0.05, 0.2, 0),
            (0.11, 0.21, -0.05),
            (0.07, 0.21, -0.13),
            (-0.05, 0.22, -0.14),
        ]
        grip, lever, finish = clamp + points(0.11, 0.21, 0.01), (0.03, 0.0, -0.14), m.LEATHER
    else:
        back, up, half = (
            (0.04, 0.02, 0.33) if s.style == "sports" else (rng.uniform(0.1, 0.22), 0.06, 0.28)
        )
        shape = [(0.01, 0.08, 0), (-0.25 * back, 0.7 * half, up), (-back, half, up)]
        grip, lever = clamp + points(-0.6 * back, 0.85 * half, up), (0.06, 0.06, -0.03)
    cable = curve([grip, clamp + points(0.15, 0.04, -0.06), s.on_fork(s.crown + 0.05)])
    side = [
        tube([grip, grip + lever], [0.018, 0.008], "handle_left", m.METAL),
        tube(cable, 0.003, "frame", m.SHADE, 4),
    ]
    stem = tube([s.on_fork(s.head_height), top, clamp], 0.018, "frame", m.RIM)
    return join(
        [_bar(clamp + np.array([(0, 0, 0), *shape]), finish), join(side).with_mirror(), stem]
    ), grip


def _bar(left_half: list | np.ndarray, finish: m.Material) -> Mesh:
    path = curve(left_half)
    grip = tube(path[-5:], 0.021, "handle_left", m.LEATHER)
    return join([tube(path, 0.016, "handle_left", finish), grip]).with_mirror()


def _saddle(s: Layout, rng: Generator) -> Mesh:
    wide, thick = (0.105, 0.06) if s.style == "utility" else (0.075, 0.04)
    stations = [
        (-0.14, 0.0, 0.025, 0.5 * wide),
        (-0.09, 0.025 - thick, 0.035, wide),
        (0.02, 0.015 - thick, 0.02, 0.5 * wide),
        (0.12, -0.015, 0.022, 0.025),
        (0.145, -0.01, 0.005, 0.012),
    ]
    return pod(stations, "saddle", m.LEATHER, 0.25).turned((0, 1, 0), rng.normal(0, 4))


def _cranks(crank: np.ndarray, finish: m.Material) -> Mesh:
    """The right one is the left one through the middle of the bottom bracket."""

    def side(name: str) -> Mesh:
        out = points(0, 0.085, 0)
        arm = tube([out, crank + out], [0.021, 0.016], f"crank_arm_{name}", finish)
        return join(
            [arm, blob(crank + 1.8 * out, (0.052, 0.055, 0.019), f"pedal_{name}", m.PLASTIC, 0.7)]
        )

    spindle = tube([(0, -0.075, 0), (0, 0.075, 0)], 0.026, "frame", PAINT)
    return join([side("left"), side("right").scaled((-1, -1, -1)), spindle])


def _chain(s: Layout, rng: Generator) -> Mesh:
    part, axle = "drive_chain", points(0, 0, s.wheel_radius)
    geared = s.style != "utility" or rng.random() < 0.3
    cog = 0.06 if geared else 0.042
    ring = lathe([(0.68 * _CHAINRING, 0), (_CHAINRING, 0)], part, m.CASTING, 20)
    ring = join([ring, spokes(5, (0, 0, 0), (0.08, 0, 0), 0.013, part, m.CASTING)])
    pieces = [ring.moved(bracket) for bracket in s.brackets]
    pieces.append(
        lathe([(0, -0.01), (0.6 * cog, -0.01), (cog, 0.025)], part, m.METAL, 16).moved(axle)
    )
    loop = [*(arc(_CHAINRING, -90, 90, 7) + s.brackets[0]), *(arc(cog, 90, 240, 5) + axle)]
    if geared:
        loop += [
            axle + points(0.03, 0, -0.08),
            axle + points(0, 0, -0.15),
            axle + points(0.03, 0, -0.165),
        ]
        pieces.append(tube([axle + points(-0.04, -0.02, -0.03), loop[-1]], 0.02, part, m.CASTING))
    runs = [[*loop, loop[0]]]
    for pair in pairwise(s.brackets):
        runs += [[end + points(0, 0, z) for end in pair] for z in (_CHAINRING, -_CHAINRING)]
    pieces += [tube(run, 0.009, part, m.METAL, 5) for run in runs]
    if not geared and rng.random() < 0.6:
        guard = [
            *(arc(0.125, rng.uniform(-90, 20), 95, 8) + s.brackets[0]),
            *(arc(0.07, 90, 170, 3) + axle),
        ]
        pieces.append(slab(np.array(guard)[:, ::2], 0.014, part, one_of(rng, PAINT, m.PLASTIC)))
    return join(pieces).moved((0, _CHAIN_LINE, 0))


def _fenders(s: Layout, rng: Generator) -> tuple[Mesh, Mesh]:
    radius, finish = s.wheel_radius + 0.035, one_of(rng, PAINT, m.CHROME, m.PLASTIC)

    def fender(start: float, end: float, part: str) -> Mesh:
        stay = tube(
            [(0, 0.06, 0), arc(radius, end - 12, end)[0] + points(0, 0.03, 0)],
            0.004,
            part,
            m.ALLOY,
            4,
        )
        return join(
            [mudguard(radius, s.tyre + 0.014, start, end, part, finish), stay.with_mirror()]
        )

    front = fender(rng.uniform(55, 85), rng.uniform(170, 200), "fender_front")
    back = fender(0, rng.uniform(155, 190), "fender_back")
    return front.moved(s.front_axle), back.moved((0, 0, s.wheel_radius))


def _carrier_and_light(s: Layout, rng: Generator) -> list[Mesh]:
    level, end = 2 * s.wheel_radius + 0.075, -rng.uniform(0.22, 0.3)
    pieces, lamp = [], s.on_seat_tube(s.saddle_height - 0.12, 0) - points(0.045, 0, 0)
    if rng.random() < s.equipped:
        foot, finish = (0, 0.075, s.wheel_radius), one_of(rng, m.CHROME, m.PLASTIC, PAINT)
        rods: list = [[s.on_seat_tube(level - 0.04, 0), (0.15, 0.07, level), (end, 0.07, level)]]
        rods += [[foot, (x, 0.07, level)] for x in (0.05, end + 0.07)]
        rods += [[(x, 0, level), (x, 0.07, level)] for x in np.linspace(end, 0.15, 4)]
        pieces.append(join(tube(rod, 0.01, "carrier", finish, 5) for rod in rods).with_mirror())
        lamp = points(end - 0.015, 0, level - 0.035)
    if rng.random() < s.equipped + 0.2:
        pieces.append(blob(lamp, (0.026, 0.05, 0.034), "rearlight", m.TAIL_LAMP))
    return pieces


CATEGORY = Category(
    "bicycle",
    PARTS["bicycle"],
    {layout.style: partial(build, layout) for layout in LAYOUTS},
    elevations=(-3, 10, 35),
)
