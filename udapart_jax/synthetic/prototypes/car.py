"""Five cars. Each is built as its left half, then mirrored."""

from functools import partial

import numpy as np
from numpy.random import Generator

from udapart_jax.parts import PARTS
from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.fields import between, disc, either, within
from udapart_jax.synthetic.mesh import Field, Mesh, Values, join
from udapart_jax.synthetic.prototypes.car_shell import Shell
from udapart_jax.synthetic.prototypes.variation import one_of
from udapart_jax.synthetic.shapes import blob, road_wheel, solid, tube

# In the order of Shell's fields, from `length` to `tail_curve`.
# fmt: off
SHELLS = {
    "saloon":    Shell(4.60, .90, 1.48, .18, .325, -.92, -3.62, .75, .93, 1.02, -1.15, .92,
                       .52, .86, .045, .30, .20),
    "hatchback": Shell(4.10, .87, 1.50, .17, .310, -.86, -3.42, .75, .93, 1.02, -.98, .88,
                       .12, .48, .05, .32, .20),
    "estate":    Shell(4.70, .90, 1.48, .17, .325, -.90, -3.66, .75, .92, .98, -1.28, .78,
                       .11, .46, .05, .22, .16, edge_radius=.14),
    "suv":       Shell(4.70, .93, 1.76, .28, .380, -.94, -3.70, 1.0, 1.14, 1.21, -1.20, .74,
                       .11, .36, .04, .28, .18, tumblehome=.3, edge_radius=.15, flare=.035),
    "pickup":    Shell(5.25, .92, 1.80, .36, .385, -.92, -4.02, 1.07, 1.2, 1.25, -1.22, .68,
                       1.62, .13, .03, .24, .05, tumblehome=.3, edge_radius=.12, flare=.04,
                       bed=True),
}
# fmt: on
SEAM = (0.009, m.SEAM)


def build(prototype: Shell, rng: Generator) -> Mesh:
    s = prototype.varied(rng)
    corners = (-s.length - 0.1, 0, 0.05), (0.1, s.half_width + 0.1, s.height + 0.05)
    body = solid(s.field, *corners, 0.045, "frame_left", m.PAINT)
    for add in (_flank, _roof_and_panes, _nose, _tail, _underside):
        body = add(body, s, rng)
    return join([body, _wheels(s, rng), _mirror(s, rng), _fittings(s, rng)]).with_mirror()


def _flank(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    """Doors, their handles and the side windows."""
    first = s.front_axle - s.wheel_radius - rng.uniform(0.13, 0.22)
    last = s.cabin_end + 0.2 if s.bed else s.back_axle + rng.uniform(-0.08, 0.12)
    pillar = first + (last - first) * rng.uniform(0.52, 0.57)
    lean, sill = rng.uniform(0.05, 0.25), s.floor + rng.uniform(0.07, 0.12)
    post, rear_post = rng.uniform(0.035, 0.06), rng.uniform(0.1, 0.2)
    seal = (rng.uniform(0.012, 0.022), m.CHROME if rng.random() < 0.3 else m.PLASTIC)

    def along(x: Values, z: Values) -> Values:
        return x + lean * np.maximum(z - s.belt, 0)

    def outline(x: Values, y: Values, z: Values) -> Values:
        under_roof = within(s.roof(x, y, z) + 0.065, s.windshield(x, y, z) + 0.06, rounding=0.1)
        return either(under_roof, z - s.belt + 0.03)

    def glazing(x: Values, y: Values, z: Values) -> Values:
        behind = s.back_window(x, y, z) + rear_post
        return within(outline(x, y, z) + 0.015, 0.035 - s.top(x, y, z), behind, rounding=0.04)

    def door(start: float, end: float) -> Field:
        return lambda x, y, z: within(
            between(along(x, z), end, start),
            outline(x, y, z),
            sill - z,
            0.06 - s.arches(x, z),
            0.45 - y,
            rounding=0.04,
        )

    def pane(start: float, end: float) -> Field:
        return lambda x, y, z: within(glazing(x, y, z), between(along(x, z), end, start))

    def handles(x: Values, y: Values, z: Values) -> Values:
        places = either(*(np.abs(x - end - 0.2) - 0.1 for end in (pillar, last)))
        return within(places, np.abs(s.top(x, y, z) + 0.11) - 0.022)

    doors = ("door_front_left", "door_back_left")
    body = body.painted(door(first, pillar), doors[0], rim=SEAM)
    body = body.painted(door(pillar, last), doors[1], rim=SEAM)
    body = body.painted(
        handles, None, one_of(rng, m.CHROME, m.PLASTIC, m.PAINT), on=doors, rim=SEAM
    )
    if rng.random() < 0.75:
        body = body.painted(glazing, None, m.PLASTIC, on=doors)
    quarter = last + (0.2 if s.deck > 0.3 and not s.bed else 0.0)
    body = body.painted(pane(first, pillar + post), "window_front_left", m.GLASS, rim=seal)
    body = body.painted(pane(pillar - post, quarter + 0.03), "window_back_left", m.GLASS, rim=seal)
    if s.bed:
        return body
    return body.painted(pane(quarter - 0.02, -s.length), "quarter_window_left", m.GLASS, rim=seal)


def _roof_and_panes(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    def pane(face: Field, pillar: float, foot: float) -> Field:
        return lambda x, y, z: within(
            -face(x, y, z) - 0.06,
            s.cabin_side(x, y, z) + pillar,
            s.roof(x, y, z) + 0.04,
            foot - s.top(x, y, z),
            rounding=0.05,
        )

    def roof(x: Values, y: Values, z: Values) -> Values:
        return within(-s.roof(x, y, z) - 0.05, s.cabin_side(x, y, z) + 0.03, 0.1 - s.top(x, y, z))

    seal = (rng.uniform(0.015, 0.04), m.PLASTIC)
    back = pane(s.back_window, rng.uniform(0.05, 0.13), rng.uniform(0.015, 0.05))
    body = body.painted(roof, "roof", on=["frame_left"])
    body = body.painted(pane(s.windshield, 0.06, 0.012), "windshield_front", m.GLASS, rim=seal)
    return body.painted(back, "windshield_back", m.GLASS, on=["frame_left", "roof"], rim=seal)


def _lamp(s: Shell, end: float, inner: float, reach: float, top: float, tall: Values) -> Field:
    """A lamp round a corner, from y = `inner` to `reach` along the flank, `top` below the lid.

    `tall` is its height at the inner end, in the middle and at the outer end.
    """

    def region(x: Values, y: Values, z: Values) -> Values:
        depth, below = np.abs(x - end), -s.top(x, y, z) - top
        around = (y - inner + 0.7 * depth) / (s.half_width - inner + 0.7 * reach)
        height = np.interp(around, [0.1, 0.5, 1], tall)
        inside = inner + 0.25 * depth - y
        return within(between(below, 0, height), depth - reach, inside, rounding=0.05)

    return region


def _nose(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    u = rng.uniform
    lip, inner, tall = u(0.035, 0.07), s.half_width * u(0.4, 0.56), u(0.11, 0.21)
    reach = s.nose_curve + u(0.12, 0.36)
    lamp = _lamp(s, 0, inner, reach, lip * u(0.3, 0.9), tall * u([0.6, 1, 0.3], [1.1, 1, 1]))
    grille_foot, slant = lip + tall * u(0.9, 1.2) + u(0, 0.1), u(-0.2, 0.7)
    plate = s.floor + (s.nose - s.floor) * u(0.3, 0.45)
    mouth, mouth_top, fog = u(0.35, 0.55), plate + u(-0.03, 0.08), s.floor + u(0.16, 0.22)
    hood_half, vent = s.half_width - u(0.1, 0.2), u(0.05, 0.1)

    def bumper(x: Values, y: Values, z: Values) -> Values:
        low = either(s.top(x, y, z) + lip + 0.8 * tall, y - inner - 0.15)
        return within(low, s.front_axle + 0.15 - x, s.top(x, y, z) + 0.5 * lip)

    def hood(x: Values, y: Values, z: Values) -> Values:
        return within(between(s.top(x, y, z), -lip, 0.02), y - hood_half, -s.windshield(x, y, z))

    def grille(x: Values, y: Values, z: Values) -> Values:
        below = -s.top(x, y, z)
        edge = y - inner + slant * (below - lip)
        return within(between(below, lip + 0.015, grille_foot), edge, rounding=0.06)

    def intakes(x: Values, y: Values, z: Values) -> Values:
        middle = within(between(z, s.floor + 0.11, mouth_top), y - mouth - slant * (plate - z))
        corner = within(between(y, mouth + 0.1, s.half_width - 0.13), np.abs(z - fog) - vent)
        return either(middle, corner) - 0.005

    front = ["bumper_front"]
    trim = (u(0.008, 0.035), one_of(rng, m.CHROME, m.CHROME, m.PLASTIC))
    body = body.painted(bumper, "bumper_front", on=["frame_left"], rim=(0.005, m.SEAM))
    body = body.painted(hood, "hood", on=["frame_left", *front], rim=SEAM)
    body = body.painted(grille, None, m.GRILLE, on=front, rim=trim)
    body = body.painted(intakes, None, m.VENT, on=front, rim=(0.012, m.PLASTIC))
    if rng.random() < 0.6:
        at = (s.half_width - 0.22, fog)
        body = body.painted(lambda x, y, z: disc(y, z, at, 0.042), None, m.LENS, on=front)
    body = body.painted(lamp, "head_light_left", m.HEAD_LAMP, rim=(0.01, m.PLASTIC))

    def bulbs(x: Values, y: Values, z: Values) -> Values:
        below = -s.top(x, y, z) - lip
        return either(*(disc(y, below, (inner + d, 0.4 * tall), 0.3 * tall) for d in (0.14, 0.28)))

    body = body.painted(bulbs, None, m.LENS, on=["head_light_left"], rim=(0.014, m.METAL))
    badge = (0.0, lip + 0.5 * tall)
    body = body.painted(
        lambda x, y, z: disc(0.8 * y, -s.top(x, y, z), badge, 0.055), None, m.CHROME, on=front
    )
    return _plate(body, rng, plate, "license_plate_front", front)


def _tail(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    u = rng.uniform
    upright = s.bed or (s.deck < 0.3 and rng.random() < 0.25)
    inner = s.half_width * (u(0.72, 0.78) if upright else u(0.36, 0.62))
    tall = u(0.3, 0.42) if upright else u(0.13, 0.23)
    drop, reach = u(0.06, 0.13), s.tail_curve + (u(0.17, 0.25) if upright else u(0.2, 0.42))
    shape = np.ones(3) if upright else u([0.55, 1, 0.35], [1, 1, 1])
    lamp = _lamp(s, -s.length, inner, reach, drop, tall * shape)
    lid_half, foot = s.half_width - u(0.17, 0.27), s.bumper_top + u(-0.03, 0.04)
    corner_top = foot + (0 if s.bed else u(0.02, 0.16))
    bumper_finish = one_of(rng, m.CHROME, m.PLASTIC, m.METAL) if s.bed else m.PAINT

    def bumper(x: Values, y: Values, z: Values) -> Values:
        top = np.interp(y, [lid_half - 0.08, lid_half + 0.05], [foot, corner_top])
        return within(z - top, x - (0.4 - s.length if s.bed else s.back_axle - 0.15))

    def lid(x: Values, y: Values, z: Values) -> Values:
        behind = either(x - s.cabin_end - 0.02, -s.back_window(x, y, z) - 0.03)
        below_pane = s.top(x, y, z) - (0.04 if s.deck > 0.3 else 1)
        return within(behind, below_pane, y - lid_half, foot - z, rounding=0.04)

    def bed(x: Values, y: Values, z: Values) -> Values:
        return within(x - s.cabin_end + 0.02, s.top(x, y, z) - 0.04)

    back = ["trunk", "bumper_back"]
    body = body.painted(bumper, "bumper_back", bumper_finish, on=["frame_left"], rim=SEAM)
    body = body.painted(lid, "trunk", on=["frame_left"], rim=SEAM)
    if s.bed:
        body = body.painted(bed, "trunk", on=["frame_left"], rim=SEAM)
        body = body.painted(lambda *at: s.load_space(*at) - 0.05, None, m.PLASTIC, on=["trunk"])
    body = body.painted(lamp, "tail_light_left", m.TAIL_LAMP, rim=(0.007, m.SEAM))
    stripe = drop + tall * u(0.35, 0.7)
    body = body.painted(
        lambda *at: between(-s.top(*at), stripe, stripe + 0.22 * tall),
        None,
        m.INDICATOR,
        on=["tail_light_left"],
    )
    plate = foot - 0.085 if s.bed or rng.random() < 0.2 else foot + u(0.11, 0.19)
    bar, bar_half = s.tail - u(0.13, 0.2), u(0.1, 0.15) if s.bed else u(0.1, 0.4)
    body = body.painted(
        lambda x, y, z: within(np.abs(z - bar) - 0.025, y - bar_half, x + s.length - 0.2),
        None,
        one_of(rng, m.CHROME, m.PLASTIC),
        on=["trunk"],
    )
    low = s.floor + u(0.24, 0.3)
    body = body.painted(
        lambda x, y, z: within(np.abs(z - low) - 0.02, np.abs(y - lid_half + 0.05) - 0.09),
        None,
        one_of(rng, m.TAIL_LAMP, m.PLASTIC, bumper_finish),
        on=["bumper_back"],
    )
    return _plate(body, rng, plate, "license_plate_back", back)


def _plate(body: Mesh, rng: Generator, height: float, part: str, on: list[str]) -> Mesh:
    half_width, half_height = (0.26, 0.06) if rng.random() < 0.5 else (0.18, 0.08)
    return body.painted(
        lambda x, y, z: within(y - half_width, np.abs(z - height) - half_height),
        part,
        m.PLATE,
        on=on,
        rim=(0.01, m.PLASTIC),
    )


def _underside(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    """Dark wheel wells and floor; on some cars, plastic cladding round them."""
    panels = ["frame_left", "bumper_front", "bumper_back", "trunk"]
    if rng.random() < 0.6:
        skirt = rng.uniform(0.05, 0.16)
        arch = rng.uniform(0.03, 0.08) if s.floor > 0.22 and rng.random() < 0.6 else 0
        body = body.painted(
            lambda x, y, z: either(-s.bottom(x, z) - skirt, s.arches(x, z) - arch),
            None,
            m.PLASTIC,
            on=panels,
        )
    return body.painted(
        lambda x, y, z: either(s.wheel_wells(x, y, z) - 0.008, -s.bottom(x, z) - 0.006),
        "frame_left",
        m.SHADE,
        on=panels,
    )


def _wheels(s: Shell, rng: Generator) -> Mesh:
    width, seed = s.wheel_radius * rng.uniform(0.6, 0.72), rng.integers(2**32)
    y = s.half_width - width / 2 - rng.uniform(0, 0.03)
    return join(
        road_wheel(np.random.default_rng(seed), s.wheel_radius, width, part).moved(
            (axle, y, s.wheel_radius)
        )
        for part, axle in (("wheel_front_left", s.front_axle), ("wheel_back_left", s.back_axle))
    )


def _mirror(s: Shell, rng: Generator) -> Mesh:
    size = np.array([0.06, 0.105, 0.07]) * rng.uniform(0.9, 1.15, 3) * s.height / 1.5
    at = np.array([s.cowl - rng.uniform(0.5, 0.62), s.half_width + 0.4 * size[1], s.belt + 0.11])
    finish = one_of(rng, m.PAINT, m.PAINT, m.PLASTIC, m.CHROME)
    housing = blob((0, 0, 0), size, "mirror_left", finish, rng.uniform(0.2, 0.5))
    housing = housing.painted(
        lambda x, y, z: x + 0.7 * size[0], None, m.CHROME, rim=(0.008, m.PLASTIC)
    )
    stalk = tube([(0, -0.02, -0.04), (0.03, -0.17, -0.08)], 0.025, "mirror_left", m.PLASTIC)
    return join([housing.turned((0, 0, 1), rng.uniform(5, 25)), stalk]).moved(at)


def _fittings(s: Shell, rng: Generator) -> Mesh:
    """What shows through the glass and under the floor; a spoiler and roof rails on some."""
    middle = (s.front_axle + s.back_axle) / 2
    pieces = [blob((middle, 0, s.floor + 0.06), (1.7, 0.55, 0.13), "frame_left", m.SHADE, 0.7)]
    for row in (s.cowl - 1.3, s.cowl - 2.1):
        pieces.append(blob((row, 0.36, s.belt - 0.2), (0.1, 0.25, 0.35), "frame_left", m.CLOTH))
        pieces.append(
            blob((row - 0.05, 0.36, s.belt + 0.2), (0.06, 0.12, 0.09), "frame_left", m.CLOTH)
        )
    if s.deck < 0.3:
        end = s.cabin_end + s.back_window_run
        level = -float(s.roof(np.array(end), np.array(0.35), np.array(0.0)))
        if rng.random() < 0.7:
            radii = (rng.uniform(0.12, 0.22), s.half_width - 0.33, 0.028)
            pieces.append(blob((end - 0.05, 0, level - 0.04), radii, "roof", m.PAINT, 0.6))
        if rng.random() < 0.5:
            x = np.linspace(end + 0.2, s.cowl - s.windshield_run - 0.25, 8)
            y = np.full(8, s.half_width - 0.38)
            z = np.array([0, 1, 1, 1, 1, 1, 1, 0]) * 0.04 - s.roof(x, y, np.zeros(8))
            pieces.append(tube(np.stack([x, y, z], 1), 0.02, "roof", m.METAL))
    return join(pieces)


CATEGORY = Category(
    "car", PARTS["car"], {name: partial(build, shell) for name, shell in SHELLS.items()}
)
