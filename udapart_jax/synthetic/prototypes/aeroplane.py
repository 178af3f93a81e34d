"""Four aeroplanes. Each is assembled about its fuselage's axis, then stood on the ground.

`cockpit` is the crew's glazing, `window_*` the passengers', and `bomb_*` anything slung under a
wing. An engine inside the fuselage counts as `body`.
"""

from functools import partial

import numpy as np
from numpy.random import Generator

from udapart_jax.parts import PARTS
from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.fields import between, disc, within
from udapart_jax.synthetic.mesh import Mesh, Values, join
from udapart_jax.synthetic.prototypes.airframe import (
    Fuselage,
    aerofoil,
    fin,
    jet_engine,
    leg,
    propeller,
    store,
    turned_about_x,
    wing,
)
from udapart_jax.synthetic.prototypes.decals import lettering, outlined, patch
from udapart_jax.synthetic.prototypes.variation import one_of, shaken
from udapart_jax.synthetic.shapes import blob, pod, points, tube

TRIM = m.SECOND_PAINT


def airliner(rng: Generator) -> Mesh:
    """Two or four jets under the wings, or two by a T-tail."""
    u, r = rng.uniform, 2.0
    length, engines = u(34, 46), one_of(rng, "two", "two", "two", "four", "tail")
    x, span, chord = (
        -length * (0.42 if engines == "tail" else 0.33),
        length * u(0.42, 0.48),
        0.2 * length,
    )
    slope, rise = np.tan(np.radians([u(26, 36), u(4, 7)]))

    def edge(y: float) -> np.ndarray:
        return points(x - slope * y, y, -0.5 * r + rise * y)

    ribs = [(*edge(0), chord), (*edge(0.35 * span), 0.55 * chord), (*edge(span), 0.17 * chord)]
    if rng.random() < 0.5:
        ribs.append((*(edge(span) + points(-1.3, 0.5, 1.7)), 0.07 * chord))
    half = [aerofoil(ribs, "wing_left", m.WING)]
    for share in (0.25, 0.45, 0.65):  # the flaps' fairings
        at = edge(share * span) - points((0.75 - 0.6 * share) * chord, 0, 0.3)
        half.append(blob(at, (1.5, 0.18, 0.25), "wing_left", m.WING, 0))
    finish, size = one_of(rng, m.AIRFRAME, m.WING, TRIM), u(1.0, 1.3) if engines == "two" else 0.9
    for share in {"two": (0.33,), "four": (0.35, 0.63), "tail": ()}[engines]:
        at = edge(share * span) + points(3.0, 0, -size - 0.15)
        half.append(jet_engine(size, 4.2, finish).moved(at))
        half.append(
            blob(at + points(-3, 0, size - 0.1), (2.1, 0.16, 0.4), "engine_left", m.WING, 0.3)
        )
    if engines == "tail":
        half.append(jet_engine(size, 4.8, finish).moved((-0.72 * length, r + 0.7, 0.7)))
    ground = -r - u(1.4, 1.9)
    main = points(x - 0.75 * chord, 3.2, -0.5 * r)
    gear = [
        leg("front", (-4.8, 0, -0.9 * r), (-4.8, 0, ground), 0.48, 1),
        leg("back_left", main, (*main[:2], ground), 0.62, one_of(rng, 1, 2)).with_mirror(),
    ]
    belly = blob(
        (x - 0.55 * chord, 0, -0.62 * r), (0.75 * chord, 1.05 * r, 0.5 * r), "body", m.WING, 0.3
    )
    pieces = [_cabin(rng, length, r), _tail(rng, length, r, engines == "tail"), belly]
    return _standing(rng, [*pieces, join(half).with_mirror()], gear, ground)


def turboprop(rng: Generator) -> Mesh:
    """A propeller on each wing, or two; the wing is high or low."""
    u, r = rng.uniform, 1.4
    length, high = u(17, 26), rng.random() < 0.65
    span, chord, dihedral = length * u(0.5, 0.58), u(2.7, 3.3), 1.5 if high else 6
    root = points(-0.38 * length, 0, 0.9 * r if high else -0.6 * r)
    half = [wing(root, span, chord, u(0.4, 0.6), u(2, 7), dihedral, "wing_left", m.AIRFRAME, 0.16)]
    cowling = [
        (2.3, -0.3, 0.3, 0.3),
        (1.7, -0.75, 0.45, 0.52),
        (0, -0.8, 0.5, 0.55),
        (-2.8, -0.1, 0.2, 0.15),
    ]
    nacelle = pod(cowling, "engine_left", one_of(rng, m.AIRFRAME, TRIM), 0.2)
    intake = blob((1.85, 0, -0.52), (0.2, 0.25, 0.14), "engine_left", m.SHADE)
    engine = join(
        [nacelle, intake, propeller(rng, 1.75, one_of(rng, 3, 4, 4, 6)).moved((2.45, 0, 0))]
    )
    places = (3.8, 7.6) if length > 23 and rng.random() < 0.5 else (3.8,)
    half += [engine.moved(root + points(0, y, -0.25 if high else 0.1 * y + 0.2)) for y in places]
    ground = -r - (0.9 if high else 1.3)
    main = root + points(-1.4, 3.8, -0.4 if high else 0.2)
    gear = [
        leg("front", (-2.2, 0, -0.8 * r), (-2.2, 0, ground), 0.34, 1),
        leg("back_left", main, (*main[:2], ground), 0.48, 1).with_mirror(),
    ]
    pieces = [_cabin(rng, length, r), _tail(rng, length, r, high and rng.random() < 0.7)]
    return _standing(rng, [*pieces, join(half).with_mirror()], gear, ground)


def fighter(rng: Generator) -> Mesh:
    """One fin or two, a canopy, engines along the flanks and weapons under the wings."""
    u, paint = rng.uniform, m.DRAB
    stations = [
        (0, -0.22, -0.18, 0.02),
        (-1.2, -0.5, 0.15, 0.36),
        (-3.2, -0.65, 0.55, 0.6),
        (-6, -0.75, 0.85, 0.8),
        (-11, -0.7, 0.7, 0.9),
        (-14.5, -0.35, 0.4, 0.45),
    ]
    hull = Fuselage(np.array(stations) * u(0.9, 1.1, 4) ** [0, 1, 1, 1], 0.1)
    radome, glass = u(1.2, 2.2), one_of(rng, m.DARK_GLASS, m.SCREEN)
    body = hull.mesh(paint).painted(lambda x, y, z: -x - radome, None, one_of(rng, m.METAL, paint))
    end = -u(5.8, 7)
    bubble = [
        (-2.5, 0.2, 0.4, 0.1),
        (-3.5, 0.2, 1.15, 0.42),
        (-4.6, 0.3, 1.35, 0.46),
        (end, 0.6, 0.85, 0.15),
    ]
    canopy = pod(bubble, "cockpit", glass, steps=8).painted(
        lambda x, y, z: np.abs(x + 3.5) - 0.07, None, paint
    )
    pilot = blob((-4.3, 0, 0.85), (0.25, 0.2, 0.3), "cockpit", m.PLASTIC, 0.1)

    span, sweep, chord, level = u(4.6, 6), u(32, 48), u(5.5, 6.5), u(-0.2, 0.4)
    wings = _camouflaged(
        rng, wing((-6, 0, level), span, chord, u(0.17, 0.28), sweep, 0, "wing_left", paint, 0.06)
    )
    duct = [(-u(4.6, 5.8), -0.65, 0.3, 0.36), (-8, -0.8, 0.4, 0.5), (-13.6, -0.6, 0.4, 0.5)]
    mouth = blob((duct[0][0], 0.9, -0.17), (0.05, 0.31, 0.42), "engine_left", m.SHADE)
    nozzle = [(0.52, 0), (0.5, -0.6), (0.38, -1.3), (0.33, -1.2), (0, -0.4)]
    half = [
        wings,
        mouth,
        pod(duct, "engine_left", paint, u(0.1, 0.6)).moved((0, 0.9, 0)),
        turned_about_x(nozzle, "engine_left", m.METAL).moved((-13.6, 0.85, -0.1)),
        wing((-11.7, 0.8, 0), u(2.1, 2.7), 2.8, 0.35, 42, -u(0, 10), "tailplane_left", paint, 0.06),
        hull.flank(lettering(rng, (-2.4, -3.6), (-0.3, 0.1), "body", m.PLASTIC, 3)),
    ]
    for y in (2.3, 3.6)[: one_of(rng, 0, 1, 2, 2, 2)]:
        half.append(store(rng, (-7.2 - y * np.tan(np.radians(sweep)), y, level)))
    blade = _emblem(rng, fin((0, 0, 0), u(2.7, 3.3), u(3.2, 4.2), 0.33, u(38, 50), paint), 0.5)
    if rng.random() < 0.5:
        blade = blade.turned((1, 0, 0), -u(0, 22)).moved((0, 0.95, -0.2)).with_mirror()
    ground = -u(1.8, 2.1)
    gear = [
        leg("front", (-3.8, 0, -0.5), (-3.8, 0, ground), 0.3),
        leg("back_left", (-9.2, 1, -0.5), (-9.3, 1.5, ground), 0.42).with_mirror(),
    ]
    pieces = [body, canopy, pilot, blade.moved((-10.2, 0, 0.45)), join(half).with_mirror()]
    return _standing(rng, pieces, gear, ground)


def light(rng: Generator) -> Mesh:
    """One propeller: a high-winged tourer, a low-winged one with a canopy, or a biplane."""
    u, kind = rng.uniform, one_of(rng, "high", "high", "low", "low", "biplane")
    paint, roof = (
        one_of(rng, m.AIRFRAME, m.AIRFRAME, m.BRIGHT_PAINT),
        0.95 if kind == "high" else 0.5,
    )
    stations = [
        (0, -0.22, 0.22, 0.3),
        (-0.35, -0.45, 0.33, 0.47),
        (-1.3, -0.62, 0.42, 0.56),
        (-2.0, -0.65, roof, 0.58),
        (-3.1, -0.58, roof - 0.03, 0.54),
        (-4.3, -0.38, 0.42, 0.36),
        (-7.3, 0.05, 0.3, 0.07),
    ]
    hull = Fuselage(np.array(stations), u(0.15, 0.4))
    body = _striped(rng, hull.mesh(paint), 0.4)
    span, chord, taper = u(4.8, 5.6), u(1.5, 1.8), u(0.6, 1)
    art = [lettering(rng, (-4.3, -5.7), (0.02, 0.26), "body", m.INK, 3)]
    half = [
        wing((-6.2, 0, 0.2), u(1.5, 1.8), 1.15, 0.65, 10, 0, "tailplane_left", paint),
        blob((0, 0.19, 0.03), (0.04, 0.09, 0.07), "body", m.SHADE),
    ]
    pieces = [propeller(rng, u(0.9, 1.05), one_of(rng, 2, 2, 3)).moved((0.1, 0, 0))]
    if kind == "high":
        body = body.painted(
            lambda x, y, z: within(between(x, -1.93, -1.2), 0.33 - z), "cockpit", m.DARK_GLASS
        )
        half.append(tube([(-2.1, 0.5, -0.45), (-2.3, 2.7, 1)], 0.05, "wing_left", paint))
        art += [
            outlined((-1.95, -2.95), (-0.42, 0.8), "door_left", paint, (0.025, m.SEAM), 2),
            patch((-2.05, -2.87), (0.3, 0.76), "window_left", m.DARK_GLASS, 5, 0.1, 0.04),
            patch((-3.05, -3.7), (0.3, 0.62), "window_left", m.DARK_GLASS, 5, 0.14, 0.04),
        ]
    else:
        x = -1.5 if kind == "low" else -2.6
        bubble = [
            (x, 0.2, 0.42, 0.25),
            (x - 0.6, 0.2, 0.95, 0.45),
            (x - 1.3, 0.2, 0.95, 0.43),
            (x - 2.2, 0.2, 0.45, 0.15),
        ]
        canopy = pod(bubble, "cockpit", one_of(rng, m.DARK_GLASS, m.SCREEN), steps=8)
        pieces.append(canopy.painted(lambda at, y, z: np.abs(at - x + 0.6) - 0.04, None, paint))
    if kind == "biplane":
        span, taper = 0.8 * span, 1.0
        struts = [((x - 0.3, 2.8, -0.4), (x, 2.8, 1.2)) for x in (-1.6, -2.3)]
        struts.append(((-1.7, 0.3, 0.3), (-1.7, 0.7, 1.15)))
        half += [tube(ends, 0.04, "wing_left", paint) for ends in struts]
    roots = {"high": [(-1.9, 0.95)], "low": [(-1.7, -0.5)], "biplane": [(-1.6, -0.5), (-1.2, 1.15)]}
    for x, z in roots[kind]:
        plane = wing(
            (x, 0, z), span, chord, taper, 2, 6 if kind == "low" else 2, "wing_left", paint
        )
        half.append(plane.painted(lambda x, y, z: 0.9 * span - y, None, TRIM))
    blade = fin((-5.8, 0, 0.25), u(1.3, 1.6), 1.55, 0.5, u(20, 42), one_of(rng, paint, TRIM))
    pieces += [body, _emblem(rng, blade, 0.25), join([*half, hull.flank(join(art))]).with_mirror()]
    gear = [
        leg("front", (-0.8, 0, -0.5), (-0.65, 0, -1.35), 0.22),
        leg(
            "back_left", (-2.7, 0.45 if kind == "high" else 1.1, -0.45), (-2.7, 1.2, -1.35), 0.25
        ).with_mirror(),
    ]
    return _standing(rng, pieces, gear, -1.35, retracts=False)


def _cabin(rng: Generator, length: float, r: float) -> Mesh:
    """A tube of radius `r` with a flight deck, windows, doors and an airline's colours."""
    u, nose = rng.uniform, r * rng.uniform(0.9, 1.15)
    x = [
        0,
        -0.2 * nose,
        -0.9 * nose,
        -1.6 * nose,
        -3 * nose,
        -0.68 * length,
        -0.85 * length,
        -length,
    ]
    low = [-0.32, -0.53, -0.8, -0.93, -1, -1, -0.5, 0.4]
    high = [-0.28, -0.03, 0.33, 0.78, 1, 1, 0.95, 0.7]
    wide = [0.02, 0.26, 0.62, 0.83, 1, 1, 0.7, 0.12]
    hull = Fuselage(np.array([x, low, high, wide]).T * (1, r, r, r))

    def flight_deck(x: Values, y: Values, z: Values) -> Values:
        return within(between(z, 0.27 * r, 0.56 * r), -1.75 * nose - x)

    body = _striped(rng, hull.mesh(m.AIRFRAME), r).painted(flight_deck, "cockpit", m.DARK_GLASS)
    for post in (0, 0.36 * r, 0.58 * r):
        body = body.painted(partial(_beside, post), None, m.AIRFRAME, on=["cockpit"])
    first, last = -2.5 * nose, -0.8 * length
    doors = [first, last, *([-0.3 * length] if length > 40 else [])]
    sill, rim = 0.12 * r, (0.06, m.METAL)
    art = [
        outlined((at, at - 1), (-0.3 * r, 0.62 * r), "door_left", m.AIRFRAME, rim, 3, 0.15, 0.2)
        for at in doors
    ]
    # Single panes would fall between the label's pixels, so the strip that holds them is the part.
    strip = (first - 1.5, last + 0.5), (sill - 0.06, sill + 0.48)
    finish = one_of(rng, m.AIRFRAME, m.AIRFRAME, m.AIRFRAME, TRIM)
    art.append(patch(*strip, "window_left", finish, 1.5, 0, 0.15))
    pane = patch((0, -0.3), (sill, sill + 0.42), "window_left", m.DARK_GLASS, 3, 0.12, 1)
    art += [pane.moved((at, 0, 0)) for at in np.arange(*strip[0], -u(0.55, 0.75))]
    name = (first - 2, first - 2 - length * u(0.15, 0.3))
    art.append(lettering(rng, name, (sill + 0.55, 0.82 * r), "body", m.INK, 2))
    return join([body, hull.flank(join(art)).with_mirror()])


def _beside(post: float, x: Values, y: Values, z: Values) -> Values:
    return np.abs(np.abs(y) - post) - 0.05


def _tail(rng: Generator, length: float, r: float, tee: bool) -> Mesh:
    u = rng.uniform
    height, chord, sweep = r * u(2.9, 3.4), r * u(2.7, 3.2), u(32, 44)
    root = points(-length + 1.15 * chord, 0, 0.7 * r)
    blade = fin(
        root, height, chord, 0.62 if tee else 0.35, sweep, one_of(rng, TRIM, TRIM, m.AIRFRAME)
    )
    tip = root + height * points(-np.tan(np.radians(sweep)), 0, 1)
    at = tip if tee else points(-length + 0.85 * chord, 0, 0.5 * r)
    plane = wing(
        at,
        r * u(2.8, 3.4),
        0.65 * chord,
        0.38,
        sweep - 8,
        0 if tee else 6,
        "tailplane_left",
        m.WING,
    )
    return join([_emblem(rng, blade, 0.55 * r), plane.with_mirror()])


def _striped(rng: Generator, body: Mesh, r: float) -> Mesh:
    """With a coloured belly or a line along it, on most."""
    top, depth = r * rng.uniform(-0.6, 0), r * one_of(rng, 0.2, 0.35, 3)
    if rng.random() < 0.25:
        return body
    finish = one_of(rng, TRIM, TRIM, m.WING)
    return body.painted(
        lambda x, y, z: between(z, top - depth, top), None, finish, rim=(0.04 * r, m.INK)
    )


def _emblem(rng: Generator, blade: Mesh, size: float) -> Mesh:
    x0, _, z0 = shaken(rng, blade.vertices.mean(axis=0), 0.3 * size)
    slope = rng.uniform(-1, 1)
    badge = one_of(
        rng,
        lambda x, y, z: disc(x, z, (x0, z0), size),
        lambda x, y, z: np.abs(z - z0 + slope * (x - x0)) - 0.7 * size,
    )
    return blade.painted(badge, None, m.INK, rim=(0.25 * size, m.AIRFRAME))


def _camouflaged(rng: Generator, plane: Mesh) -> Mesh:
    """With waves of a second shade, on some."""
    a, b, phase = rng.uniform(0.6, 1.5, 3)
    finish = one_of(rng, m.DRAB, m.METAL)
    return plane.painted(
        lambda x, y, z: np.sin(a * x + 2 * np.sin(b * y) + 6 * phase), None, finish
    )


def _standing(
    rng: Generator, pieces: list[Mesh], gear: list[Mesh], ground: float, retracts: bool = True
) -> Mesh:
    flying = retracts and rng.random() < 0.2
    whole = join(pieces if flying else pieces + gear)
    return whole.moved((0, 0, -ground)).scaled(rng.uniform(0.93, 1.07, 3))


CATEGORY = Category(
    "aeroplane",
    PARTS["aeroplane"],
    {"airliner": airliner, "turboprop": turboprop, "fighter": fighter, "light": light},
    elevations=(-35, 2, 35),
    pool_elevations=(-15, 5),
    roll=12,
    airborne=0.15,
)
