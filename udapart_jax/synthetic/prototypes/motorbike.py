"""Four motorbikes: bodywork and controls on the machinery of `motorbike_chassis.py`.

`seat_back` is the pillion seat with its backrest, `cover_front` the fairing, and `cover_body` the
side panels, tail and luggage.
"""

from functools import partial

import numpy as np
from numpy.random import Generator

from udapart_jax.parts import PARTS
from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.fields import between, either, polygon, within
from udapart_jax.synthetic.mesh import Mesh, Values, join
from udapart_jax.synthetic.prototypes import motorbike_chassis as chassis
from udapart_jax.synthetic.prototypes.motorbike_layout import Layout
from udapart_jax.synthetic.prototypes.rider import rider
from udapart_jax.synthetic.prototypes.variation import one_of, shaken, varied
from udapart_jax.synthetic.shapes import (
    blob,
    curve,
    mudguard,
    pod,
    points,
    sheet,
    slab,
    solid,
    tube,
)

# fmt: off
LAYOUTS = (
    Layout("naked",   1.44, .310, .315, .15, 26, 0.98, .79, .08, .28, .17, .17, .09, .33),
    Layout("sports",  1.41, .300, .315, .18, 24, 0.91, .81, .18, .27, .15, .19, .01, .29),
    Layout("cruiser", 1.62, .330, .320, .17, 32, 1.00, .68, .10, .30, .14, .18, .17, .37),
    Layout("dirt",    1.46, .350, .335, .12, 27, 1.07, .90, .05, .36, .29, .12, .09, .37),
)
# fmt: on
PAINT = m.BRIGHT_PAINT


def build(prototype: Layout, rng: Generator) -> Mesh:
    loose = {"tail_rise": 0.5, "overhang": 0.25, "bar_rise": 0.6, "tyre_width": 0.15, "rake": 0.1}
    s = varied(rng, prototype, 0.035, tank_half_width=0.12, **loose)
    ridden = rng.random() < 0.35
    front_wheel, back_wheel = chassis.wheels(s, rng)
    steered = [front_wheel, chassis.fork(s, rng), _front_fender(s, rng), _controls(s, rng)]
    fixed = [back_wheel, chassis.frame(s, rng), chassis.engine(s, rng), chassis.exhausts(s, rng)]
    fixed += [_tank(s, rng), _seats(s, rng), _side_covers(s, rng), _tail(s, rng)]
    if s.style == "sports" or (s.style != "dirt" and rng.random() < 0.15):
        fixed.append(_fairing(s, rng))
    else:
        steered.append(_headlamp(s, rng))
    if s.style in ("naked", "cruiser") and rng.random() < 0.3:
        fixed.append(_luggage(s, rng))
    if ridden:
        fixed.append(_rider(s, rng))
    else:
        fixed.append(chassis.side_stand(s))
    steering = rng.normal(0, 2 if ridden else 14)
    fixed.append(join(steered).turned(s.head - s.on_fork(0), steering, s.head))
    lean = rng.normal(0, 7) if ridden else rng.uniform(-10, 0)
    return join(fixed).turned((1, 0, 0), lean)


def _rider(s: Layout, rng: Generator) -> Mesh:
    seat = np.array([s.seat_nose - 0.18, 0, s.seat_height])
    left, right = (
        np.array([seat[0] + 0.2, 0.34, 0.03]) if rng.random() < 0.25 else s.peg for _ in range(2)
    )
    return rider(rng, seat, s.grip, (left, right * (1, -1, 1)), armoured=True)


def _decorated(panel: Mesh, rng: Generator) -> Mesh:
    """With a flash of another colour and a maker's name, on some."""
    x0, _, z0 = shaken(rng, panel.vertices.mean(axis=0), 0.04)
    slope, bow, half = rng.uniform(-0.2, 0.7), rng.uniform(-1.5, 1.5), rng.uniform(0.015, 0.07)

    def flash(x: Values, y: Values, z: Values) -> Values:
        return np.abs(z - z0 - slope * (x - x0) - bow * (x - x0) ** 2) - half

    def name(x: Values, y: Values, z: Values) -> Values:
        return within(np.abs(x - x0) - 0.08, np.abs(z - z0) - 0.022)

    if rng.random() < 0.55:
        panel = panel.painted(flash, None, m.SECOND_PAINT)
    return panel.painted(name, None, m.PLATE) if rng.random() < 0.5 else panel


def _tank(s: Layout, rng: Generator) -> Mesh:
    back, front, wide = s.seat_nose - 0.04, s.head[0] - 0.05, s.tank_half_width
    seat, top = s.seat_height, s.head_height + rng.uniform(-0.04, 0.02)
    hump = rng.uniform(0.55, 0.9)
    if s.style == "sports":
        top, hump = top + 0.07, 1.0
    foot = min(seat - 0.05, top - 0.22) if s.style != "cruiser" else top - 0.25
    x = back + (front - back) * np.array([0, 0.08, 0.3, 0.65, 0.92, 1])
    high = seat + (top - seat) * np.array([-0.1, 0.35 * hump, hump, 1, 0.85, 0.5])
    low = np.linspace(seat - 0.1, foot + 0.02, 6) + np.array([0.02, 0, -0.02, -0.02, 0, 0.05])
    stations = np.stack([x, low, high, wide * np.array([0.3, 0.6, 0.85, 1, 0.8, 0.3])], axis=1)
    tank = pod(stations, "gas_tank", PAINT, rng.uniform(0.1, 0.4), sides=32)
    cap = tube([(x[3], 0, top - 0.02), (x[3], 0, top + 0.015)], 0.04, "gas_tank", m.CHROME)
    return join([_decorated(tank, rng), cap])


def _seats(s: Layout, rng: Generator) -> Mesh:
    nose, z, wide = s.seat_nose, s.seat_height, 0.85 * s.tank_half_width
    step, end, high = nose - 0.38, 0.16 - s.overhang, z + s.tail_rise
    thick = 0.05 if s.style == "sports" else rng.uniform(0.07, 0.11)
    front = [
        (step - 0.04, z - 0.04, z + 0.6 * s.tail_rise, 0.8 * wide),
        (step + 0.08, z - thick, z + 0.015, wide),
        (nose - 0.12, z - thick, z, 0.9 * wide),
        (nose + 0.07, z - 0.04, z + 0.05, 0.5 * wide),
    ]
    back = [
        (end, high - 0.06, high - 0.02, 0.4 * wide),
        (end + 0.05, high - thick, high + 0.01, 0.75 * wide),
        (step - 0.05, high - thick - 0.3 * s.tail_rise, high - 0.1 * s.tail_rise, 0.9 * wide),
        (step + 0.04, z - 0.7 * thick, z + 0.02, 0.85 * wide),
    ]
    pieces = [pod(front, "seat", m.LEATHER, 0.4), pod(back, "seat_back", m.LEATHER, 0.4)]
    if s.style == "cruiser" and rng.random() < 0.5:
        top = np.array([end - 0.08, 0, high + rng.uniform(0.15, 0.3)])
        post = tube(
            [(end + 0.05, 0.12, high - 0.15), top + points(0, 0.07, 0)],
            0.012,
            "seat_back",
            m.CHROME,
        )
        pieces += [post.with_mirror(), blob(top, (0.04, 0.11, 0.09), "seat_back", m.LEATHER)]
    return join(pieces)


def _side_covers(s: Layout, rng: Generator) -> Mesh:
    nose, z = s.seat_nose, s.seat_height - 0.08
    outline = [(nose + 0.04, z), (nose - 0.02, z - 0.19), (nose - 0.17, z - 0.2), (nose - 0.38, z)]
    finish = one_of(rng, PAINT, PAINT, m.PLASTIC, m.SECOND_PAINT)
    pieces = [slab(shaken(rng, outline, 0.025), 0.155, "cover_body", finish)]
    if s.style == "dirt":
        shroud = np.array([(0.05, 0.02), (0.36, 0.1), (0.46, 0.0), (0.27, -0.2)]) + np.array(
            [nose, z]
        )
        board = [(0.36, z), (0.3, z - 0.2), (0.1, z - 0.17), (-0.15, z + 0.04)]
        pieces.append(slab(shaken(rng, board, 0.03), 0.17, "cover_body", m.SECOND_PAINT))
        if rng.random() < 0.7:
            pieces.append(slab(shaken(rng, shroud, 0.02), 0.17, "cover_body", PAINT))
    return join(pieces)


def _luggage(s: Layout, rng: Generator) -> Mesh:
    """Panniers, and a top box on some. A model that never saw one takes it for the tank."""
    finish, seat = one_of(rng, PAINT, m.LEATHER, m.PLASTIC), s.seat_height
    cases = blob((-0.05, 0.26, seat - 0.17), (0.25, 0.1, 0.16), "cover_body", finish).with_mirror()
    top_box = blob(
        (-s.overhang, 0, seat + s.tail_rise + 0.17), (0.19, 0.23, 0.14), "cover_body", finish
    )
    return join(one_of(rng, [cases], [cases], [cases, top_box], [top_box]))


def _tail(s: Layout, rng: Generator) -> Mesh:
    """The cowl or back fender, and the lamps and plate that hang from it."""
    u, end, z = rng.uniform, -s.overhang, s.seat_height + s.tail_rise - 0.05
    pieces = []
    if s.style == "cruiser" or (s.style == "naked" and rng.random() < 0.3):
        radius, finish = s.back_radius + 0.06, one_of(rng, PAINT, PAINT, m.CHROME)
        guard = mudguard(radius, 0.65 * s.tyre_width, 20, u(145, 180), "fender_back", finish)
        pieces.append(guard.moved((0, 0, s.back_radius)))
        end, z = -0.83 * radius, s.back_radius + 0.8 * radius
    else:
        wide, deep = 0.95 * s.tank_half_width, u(0.05, 0.08) if s.style == "dirt" else u(0.1, 0.17)
        seat = s.seat_height - 0.05
        cowl = [
            (end, z - 0.03, z + u(0.01, 0.07), 0.35 * wide),
            (end + 0.14, z - 0.7 * deep, z + 0.03, 0.8 * wide),
            (0.15, (z + seat) / 2 - deep, (z + seat) / 2 + 0.02, wide),
            (s.seat_nose - 0.1, seat - deep, seat - 0.02, 0.85 * wide),
        ]
        part = "fender_back" if s.style == "dirt" else "cover_body"
        flap = [(end + 0.25, z - 0.08), (end + 0.05, z - 0.03), (end - 0.1, z - u(0.24, 0.34))]
        flap.append((end + 0.05, z - 0.14))
        hugger = mudguard(
            s.back_radius + 0.04, 0.6 * s.tyre_width, 15, 85, "fender_back", m.PLASTIC
        )
        pieces.append(_decorated(pod(cowl, part, PAINT, u(0.2, 0.5), steps=6), rng))
        pieces.append(hugger.moved((0, 0, s.back_radius)))
        if s.style in ("dirt", "sports") and rng.random() < 0.35:
            return join(pieces)  # a racer
        pieces.append(slab(flap, 0.07, "fender_back", m.PLASTIC))
    plate = blob((0, 0, 0), (0.006, u(0.09, 0.12), u(0.06, 0.09)), "license_plate", m.PLATE, 0.85)
    pieces += [
        blob(
            (end - 0.01, 0, z - 0.01),
            (0.05, u(0.06, 0.1), u(0.03, 0.045)),
            "taillight",
            m.TAIL_LAMP,
        ),
        plate.turned((0, 1, 0), 25).moved((end - 0.085, 0, z - 0.16)),
        _indicators(np.array([end, 0.17, z - 0.08]), "taillight"),
    ]
    return join(pieces)


def _indicators(at: np.ndarray, part: str) -> Mesh:
    stalk = tube([at * (1, 0, 1), at], 0.008, "frame", m.PLASTIC, 4)
    return join([stalk, blob(at, (0.03, 0.035, 0.026), part, m.INDICATOR, 0.1)]).with_mirror()


def _front_fender(s: Layout, rng: Generator) -> Mesh:
    u, axle = rng.uniform, (s.wheelbase, 0, s.front_radius)
    if s.style == "dirt":
        guard = mudguard(0.6, 0.075, u(50, 62), u(115, 130), "fender_front", PAINT)
        return guard.moved(s.on_fork(2 * s.front_radius + 0.13) + points(0.06, 0, -0.6))
    finish = PAINT if s.style == "sports" else one_of(rng, PAINT, PAINT, m.CHROME, m.PLASTIC)
    end = u(130, 195) if s.style != "sports" else u(125, 150)
    guard = mudguard(s.front_radius + 0.035, u(0.065, 0.09), u(42, 70), end, "fender_front", finish)
    return guard.moved(axle)


def _controls(s: Layout, rng: Generator) -> Mesh:
    """Handlebars with their levers, cables and mirrors, and the dials."""
    head, grip, out = s.head, s.grip, np.array([-0.02, 0.07, 0])
    bend = head + points(-0.01, 0.09, 0.03)
    bar = curve([bend * (1, 0, 1), bend, grip - 2.2 * out, grip])
    switch = grip - 1.3 * out
    cable = curve([switch, head + points(0.12, 0.1, 0.06), head + points(0.1, 0.05, -0.25)])
    side = [
        tube(bar, 0.016, "handle_left", one_of(rng, m.CHROME, m.TUBING)),
        tube([grip - out, grip + out], 0.022, "handle_left", m.RUBBER),
        blob(switch + points(0.015, 0, 0.01), (0.04, 0.028, 0.032), "handle_left", m.PLASTIC),
        tube(
            [switch + points(0.05, 0, 0), grip + out + points(0.09, 0, -0.01)],
            0.008,
            "handle_left",
            m.ALLOY,
            4,
        ),
        tube(cable, 0.005, "frame", m.SHADE, 4),
    ]
    if s.style != "dirt":
        dial = head + points(0.07, 0.055, 0.02)
        side.append(tube([dial, dial + points(-0.035, 0, 0.06)], 0.048, "frame", m.TUBING, 10))
    if rng.random() < (0.4 if s.style == "dirt" else 0.9):
        foot = head + points(0.17, 0.15, 0.03) if s.style == "sports" else switch
        side.append(_mirror(rng, foot, 0.09 if s.style == "sports" else rng.uniform(0.14, 0.2)))
    return join(side).with_mirror()


def _mirror(rng: Generator, foot: np.ndarray, rise: float) -> Mesh:
    at = foot + points(-0.02, 0.12, rise)
    size, finish = shaken(rng, (0.03, 0.068, 0.05), 0.008), one_of(rng, m.CHROME, m.PLASTIC)
    housing = blob(at, size, "mirror_left", finish, rng.uniform(0, 0.4))
    housing = housing.painted(lambda x, y, z: x - at[0] + 0.012, None, m.CHROME)
    return join(
        [housing, tube([foot, at - points(0, 0.09, 0.05), at], 0.009, "mirror_left", finish, 5)]
    )


def _headlamp(s: Layout, rng: Generator) -> Mesh:
    """On a bike with no fairing; some have a cowl or a screen above it."""
    at, radius = s.on_fork(s.head_height - 0.11) + points(0.15, 0, 0), rng.uniform(0.08, 0.105)
    if s.style == "dirt":
        board = blob((0, 0, 0), (0.035, 0.12, 0.15), "cover_front", PAINT)
        lamp = blob((0.03, 0, -0.04), (0.025, 0.075, 0.05), "headlight", m.HEAD_LAMP)
        pieces = [board, lamp] if rng.random() < 0.6 else [board]
        return join(pieces).turned((0, 1, 0), -15).moved(at - points(0.06, 0, 0))
    x, size = np.array([[-0.11, -0.07, 0, 0.035, 0.05], [0.2, 0.7, 1, 0.95, 0.3]])
    bowl = np.stack([x, -radius * size, radius * size, radius * size], axis=1)
    lamp = pod(bowl, "headlight", one_of(rng, m.CHROME, m.PLASTIC))
    lamp = lamp.painted(lambda x, y, z: 0.02 - x, None, m.HEAD_LAMP, rim=(0.012, m.CHROME))
    pieces = [lamp.moved(at), _indicators(at + points(-0.06, 0.19, -0.03), "headlight")]
    if rng.random() < 0.35:
        tall = rng.uniform(0.35, 0.5) if s.style == "cruiser" else rng.uniform(0.18, 0.3)
        pieces.append(_windscreen(at + points(0, 0, 0.07), tall, 0.45 * tall, 0.1 + 0.35 * tall))
    return join(pieces)


def _windscreen(foot: np.ndarray, tall: float, run: float, half_width: float) -> Mesh:
    up, across = np.linspace(0, 1, 7)[:, None], np.linspace(-1, 1, 11)
    x = -run * up - 0.6 * half_width * across**2 * (1 - 0.6 * up)
    y, z = (
        half_width * across * (1 - 0.25 * up**2),
        tall * up * (1 - 0.3 * across**2) - 0.04 * across**2,
    )
    return sheet(foot + points(x, y, z), "windscreen", m.SCREEN)


def _fairing(s: Layout, rng: Generator) -> Mesh:
    """A nose with lamps and screen, and flanks that hide half or all of the engine."""
    u, (x0, _, z0), floor = rng.uniform, s.head, s.clearance - 0.02
    tip, chin, behind_wheel = (
        x0 + u(0.36, 0.46),
        z0 - u(0.17, 0.23),
        s.wheelbase - s.front_radius - 0.05,
    )
    outline = [
        (x0 + 0.02, z0 - 0.06),
        (x0 + 0.17, z0 + 0.07),
        (tip, chin + 0.07),
        (tip - 0.03, chin),
    ]
    outline.append((behind_wheel + 0.12, chin - 0.08))
    if s.style == "sports" and rng.random() < 0.75:
        outline += [
            (behind_wheel - 0.02, 0.42),
            (behind_wheel + 0.03, floor),
            (u(0.4, 0.55), floor),
        ]
        outline += [(u(0.5, 0.7), floor + 0.16), (u(0.65, 0.85), 0.5), (u(0.65, 0.8), z0 - 0.24)]
    else:
        outline += [(behind_wheel - 0.08, u(0.45, 0.58)), (u(0.7, 0.85), z0 - 0.27)]
    corners, half = shaken(rng, outline, 0.012), u(0.23, 0.27)

    def field(x: Values, y: Values, z: Values) -> Values:
        nose = 0.8 * np.clip((x - x0) / (tip - x0), 0, 1.2) ** 2.5
        width = half * (1 - nose) - 0.2 * (z - 0.62) ** 2 - 0.5 * np.maximum(z - z0 + 0.1, 0)
        return within(polygon(x, z, corners), y - width, rounding=0.05)

    def lamps(x: Values, y: Values, z: Values) -> Values:
        level = z - chin - 0.35 * (tip - x)
        return within(between(level, 0.0, 0.085), tip - 0.2 - x, gap - y, rounding=0.02)

    def vents(x: Values, y: Values, z: Values) -> Values:
        slots = (np.abs(x - 0.6 * z - at) - 0.022 for at in (vent, vent - 0.11))
        return within(either(*slots), between(z, 0.45, 0.62))

    gap, vent = one_of(rng, -0.1, 0.025), u(0.6, 0.72)
    shell = solid(field, (0.35, 0, 0.05), (tip + 0.05, 0.3, z0 + 0.15), 0.024, "cover_front", PAINT)
    shell = _decorated(shell, rng).painted(vents, None, m.SHADE)
    shell = shell.painted(lamps, "headlight", m.HEAD_LAMP, rim=(0.008, m.PLASTIC))
    screen = _windscreen(np.array([x0 + 0.25, 0, z0]), u(0.17, 0.26), u(0.2, 0.27), 0.17)
    return join([shell.with_mirror(), screen])


CATEGORY = Category(
    "motorbike",
    PARTS["motorbike"],
    {layout.style: partial(build, layout) for layout in LAYOUTS},
    elevations=(-3, 10, 35),
)
