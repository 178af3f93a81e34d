"""A motorbike's machinery. As in UDA-Part, fork, chain and footrests count as `frame`."""

import numpy as np
from numpy.random import Generator

from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.mesh import Mesh, join
from udapart_jax.synthetic.prototypes.motorbike_layout import Layout
from udapart_jax.synthetic.prototypes.variation import one_of, shaken
from udapart_jax.synthetic.shapes import (
    arc,
    blob,
    curve,
    lathe,
    points,
    repeated,
    slab,
    spokes,
    tube,
)


def wheels(s: Layout, rng: Generator) -> tuple[Mesh, Mesh]:
    """Front, with its brake discs, and back, with its sprocket."""
    wired = rng.random() < {"dirt": 1, "cruiser": 0.6, "naked": 0.35, "sports": 0}[s.style]
    count = 32 if wired else one_of(rng, 3, 5, 5, 6, 10)
    metal = one_of(rng, m.CHROME, m.ALLOY) if wired else m.RIM
    wall = rng.uniform(0.075, 0.1)

    def wheel(radius: float, width: float, wall: float, disc: float, part: str) -> Mesh:
        rim, turn = radius - wall, np.linspace(-2.3, 2.3, 11)
        tread = np.stack([rim + wall * (0.4 + 0.6 * np.cos(turn)), width / 2 * np.sin(turn)], 1)
        well = [(rim + 0.005, 0.39 * width), (rim - 0.022, 0.25 * width), (rim - 0.03, 0)]
        hub = [(0, 0.075), (0.045, 0.07), (0.07, 0.04), (0.06, 0)]
        rotor = [(0.7 * disc, 0.06), (disc, 0.06)]
        side = [
            lathe(well, part, metal),
            lathe(hub, part, m.CASTING, 12),
            lathe(rotor, part, m.ALLOY, 20),
            spokes(8, (0.04, 0.055, 0), (0.72 * disc, 0.055, 0.03), 0.013, part, m.METAL),
        ]
        thickness = 0.003 if wired else 0.008 + 0.05 / count
        pieces = [
            lathe(tread, part, m.RUBBER, 40),
            join(side).with_mirror(),
            spokes(count, (0.03, 0, 0.04 * wired), (rim - 0.02, 0, 0), thickness, part, metal),
        ]
        if s.style == "dirt":
            knobs = arc(0.5 * width, 15, 165, 4)[:, [2, 0, 1]] + points(radius - 0.5 * width, 0, 0)
            pieces.append(repeated(tube(knobs, 0.016, part, m.RUBBER, 4), 36))
        return join(pieces).turned((0, 1, 0), rng.uniform(0, 360)).moved((0, 0, radius))

    disc = rng.uniform(0.09, 0.13) if s.style == "dirt" else rng.uniform(0.12, 0.16)
    front = wheel(s.front_radius, 0.72 * s.tyre_width, wall, disc, "wheel_front")
    back = wheel(s.back_radius, s.tyre_width, 1.2 * wall, 0.11, "wheel_back")
    return front.moved((s.wheelbase, 0, 0)), back


def fork(s: Layout, rng: Generator) -> Mesh:
    axle, y = s.front_radius, 0.1
    knee = axle + (s.head_height - axle) * rng.uniform(0.35, 0.5)
    lower, upper = one_of(rng, (0.03, 0.021), (0.022, 0.03))
    sleeve = one_of(rng, m.CHROME, m.CHROME, m.RIM, m.PLASTIC)
    leg = [
        tube([s.on_fork(axle - 0.03, y), s.on_fork(knee, y)], lower, "frame", m.ALLOY),
        tube([s.on_fork(knee, y), s.on_fork(s.head_height, y)], upper, "frame", sleeve),
        blob(
            s.on_fork(axle + 0.05, 0.08) - points(0.09, 0, 0),
            (0.03, 0.025, 0.06),
            "wheel_front",
            m.METAL,
        ),
    ]
    yokes = [
        blob(s.on_fork(s.head_height - drop), (0.045, 0.135, 0.018), "frame", m.CASTING)
        for drop in (0.01, 0.2)
    ]
    return join([join(leg).with_mirror(), *yokes])


def frame(s: Layout, rng: Generator) -> Mesh:
    """With the swinging arm, springs, footrests and chain."""
    neck, (x, _, z) = s.on_fork(s.head_height - 0.12) - points(0.04, 0, 0), s.engine
    pivot, axle = np.array([x - 0.27, 0.14, z + 0.07]), np.array([0, 0.14, s.back_radius])
    under_seat = np.array([s.seat_nose - 0.05, 0.13, s.seat_height - 0.14])
    tail = np.array([0.0, 0.12, s.seat_height + 0.5 * s.tail_rise - 0.11])
    cradle = [
        neck,
        (x + 0.3, 0.09, z + 0.08),
        (x + 0.22, 0.11, z - 0.15),
        (x - 0.22, 0.13, z - 0.13),
    ]
    beam = s.style == "sports" or (s.style != "cruiser" and rng.random() < 0.4)
    spar = curve(
        [
            neck,
            (neck + under_seat) / 2 + points(0, 0.09, -0.06),
            pivot + points(0.02, 0.02, 0.17),
            pivot,
        ]
    )
    deep = rng.uniform(0.03, 0.06) if beam else 0.022
    arm = [(-0.05, axle[2] - 0.025), (-0.05, axle[2] + 0.025)]
    arm += [(pivot[0], pivot[2] + deep), (pivot[0], pivot[2] - deep)]
    side = [
        tube(curve([*cradle, pivot, under_seat]), 0.018, "frame", m.TUBING),
        tube(spar, 0.045 if beam else 0.018, "frame", m.TUBING),
        tube([under_seat, tail], 0.016, "frame", m.TUBING),
        tube([pivot, tail], 0.016, "frame", m.TUBING),
        slab(arm, 0.02, "frame", one_of(rng, m.ALLOY, m.TUBING)).moved((0, 0.13, 0)),
        tube([s.peg * (1, 0.5, 1), s.peg * (1, 1.2, 1)], 0.016, "frame", m.PLASTIC),
        blob(pivot + points(-0.03, 0.03, -0.02), (0.07, 0.012, 0.06), "frame", m.CASTING, 0.2),
    ]
    if not beam:
        side.append(_spring(rng, axle + points(0.05, 0.02, 0.02), tail + points(0.16, 0.03, -0.02)))
    chain = [
        *(arc(0.11, 90, 270, 7) + axle * (1, 0, 1)),
        *(arc(0.05, -90, 90, 3) + pivot * (1, 0, 1)),
    ]
    airbox = (pivot + under_seat) / 2 * (1, 0, 1)
    return join(
        [
            join(side).with_mirror(),
            tube([*chain, chain[0]], 0.012, "frame", m.METAL, 4).moved((0, 0.1, 0)),
            blob(airbox, (0.13, 0.1, 0.19), "frame", m.SHADE),
            tube([neck, under_seat * (1, 0, 1)], 0.05, "frame", m.SHADE),
        ]
    )


def side_stand(s: Layout) -> Mesh:
    top = s.engine + points(-0.15, 0.12, -0.12)
    return tube([top, (top[0] + 0.04, 0.32, 0.04)], 0.013, "frame", m.TUBING)


def engine(s: Layout, rng: Generator) -> Mesh:
    half = {"dirt": 0.11, "cruiser": 0.15}.get(s.style, 0.19)
    bright = one_of(rng, m.CHROME, m.ALLOY, m.CASTING)
    vee = rng.random() < {"cruiser": 0.85, "dirt": 0}.get(s.style, 0.2)
    pieces = [
        blob((0, 0, 0), shaken(rng, (0.25, half, 0.14), 0.015), "engine", m.CASTING, 0.45),
        blob((-0.02, 0, 0.2), (0.17, 0.06, 0.16), "engine", m.SHADE),
    ]
    for tilt in (28, -22) if vee else (rng.uniform(5, 25),):
        barrel = _cylinder(rng, 0.09 if vee else 0.85 * half, bright)
        pieces.append(barrel.turned((0, 1, 0), tilt).moved((0.04, 0, 0)))
    for side in (1, -1):
        for x, z, radius in shaken(rng, [(0.11, -0.01, 0.07), (-0.08, 0, 0.095)], 0.025):
            lid = [(radius, -0.05), (radius, 0.015), (0.8 * radius, 0.035), (0, 0.04)]
            bolts = spokes(
                7, (1.1 * radius, 0, 0), (1.1 * radius, 0.02, 0), 0.009, "engine", m.SHADE
            )
            cover = join([lathe(lid, "engine", bright, 16), bolts])
            pieces.append(cover.scaled((1, side, 1)).moved((x, side * half, z)))
        # Carburettors, pumps and hoses: a real engine is a jumble.
        for _ in range(6):
            at = rng.uniform((-0.22, 0.5 * half, 0.08), (0.12, 0.9 * half, 0.32)) * (1, side, 1)
            finish = one_of(rng, m.PLASTIC, m.ALLOY, m.METAL, bright)
            pieces.append(
                tube([at, shaken(rng, at, 0.06)], rng.uniform(0.015, 0.045), "engine", finish)
            )
            hose = shaken(rng, [at] * 3, (0.14, 0.02, 0.1))
            pieces.append(tube(hose, 0.008, "engine", one_of(rng, m.SHADE, bright), 4))
    if s.style != "cruiser" and rng.random() < 0.6:
        pieces.append(blob((0.3, 0, 0.28), (0.03, half, 0.13), "engine", m.VENT, 0.8))
    return join(pieces).moved(s.engine)


def exhausts(s: Layout, rng: Generator) -> Mesh:
    u, (x, _, z) = rng.uniform, s.engine
    low, end = s.clearance + 0.02, -u(0.08, 0.3)
    header = [(x + 0.17, 0.08, z + 0.25), (x + 0.31, 0.11, z + 0.17)]
    if s.style == "dirt":
        header += [(x + 0.2, 0.17, z + 0.13), (x - 0.1, 0.16, z + 0.19)]
        start, tip = np.array(
            [(0.25, 0.16, s.seat_height - 0.24), (end, 0.16, s.seat_height - 0.14)]
        )
    else:
        header += [(x + 0.29, 0.14, low + 0.05), (x + 0.12, 0.17, low), (x - 0.2, 0.19, low)]
        rise = {"cruiser": u(0.02, 0.14), "naked": u(0.1, 0.36), "sports": u(0.25, 0.48)}[s.style]
        start, tip = np.array([(0.33, 0.21, low + 0.3 * rise), (end, 0.24, low + rise)])
    bore = u(0.035, 0.05) if s.style in ("cruiser", "dirt") else u(0.045, 0.07)
    finish = (
        m.CHROME if s.style == "cruiser" else one_of(rng, m.CHROME, m.ALLOY, m.ALLOY, m.PLASTIC)
    )
    pipe = one_of(rng, m.CHROME, m.METAL, finish)
    can = start + np.array([0, u(0.1, 0.4), 0.93, 1])[:, None] * (tip - start)

    def exhaust(part: str) -> Mesh:
        return join(
            [
                tube(curve([*header, start]), 0.024, part, pipe),
                tube(can, [0.025, bore, bore, 0.7 * bore], part, finish, 12),
                tube([start, tip + 0.02 * (tip - start)], 0.02, part, m.SHADE),
            ]
        )

    left, right = exhaust("exhaust_left"), exhaust("exhaust_right").scaled((1, -1, 1))
    return join(one_of(rng, [left], [right], [left, right], [left, right]))


def _cylinder(rng: Generator, half_width: float, lid: m.Material) -> Mesh:
    """Upright on the crankshaft, with cooling fins."""
    top, half = rng.uniform(0.28, 0.33), rng.uniform(0.08, 0.105)
    outline = 0.5 * half * np.array([(-2, -1.5), (-2, 1.5), (-1.5, 2), (1.5, 2)])
    fin = slab(np.concatenate([outline, -outline]), 0.007, "engine", m.CASTING).turned(
        (1, 0, 0), 90
    )
    fin = fin.scaled((1, half_width / half, 1))
    return join(
        [
            blob((0, 0, 0.2), (0.85 * half, 0.85 * half_width, 0.12), "engine", m.SHADE, 0.7),
            blob((0, 0, top + 0.02), (half, half_width, 0.04), "engine", lid),
            *(fin.moved((0, 0, z)) for z in np.arange(0.13, top, 0.026)),
        ]
    )


def _spring(rng: Generator, foot: np.ndarray, top: np.ndarray) -> Mesh:
    along = np.linspace(0.2, 0.9, 50)
    turn = 70 * along
    coil = foot + along[:, None] * (top - foot) + 0.028 * points(np.cos(turn), np.sin(turn), 0)
    wire = tube(coil, 0.008, "frame", one_of(rng, m.CHROME, m.INK, m.TUBING), 4)
    return join([tube([foot, top], 0.018, "frame", m.METAL), wire])
