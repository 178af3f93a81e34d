"""Five cars. Each is built as its left half, then mirrored."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from udapart_jax.parts import PARTS
from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.fields import between, either, within
from udapart_jax.synthetic.mesh import Field, Mesh, Values, join, unit
from udapart_jax.synthetic.prototypes.car_ends import SEAM, inset, nose, tail
from udapart_jax.synthetic.prototypes.car_shell import Shell
from udapart_jax.synthetic.prototypes.variation import one_of
from udapart_jax.synthetic.shapes import blob, road_wheel, solid, tube

# In the order of Shell's fields, from `length` to `tail_curve`.
# fmt: off
SHELLS = {
    "saloon":    Shell(4.60, .90, 1.48, .18, .325, -.92, -3.62, .75, .93, 1.02, -1.15, .92,
                       .52, .86, .045, .30, .20, two_doors=.06),
    "hatchback": Shell(4.10, .87, 1.50, .17, .310, -.86, -3.42, .75, .93, 1.02, -.98, .88,
                       .12, .48, .05, .32, .20, two_doors=.15),
    "estate":    Shell(4.70, .90, 1.48, .17, .325, -.90, -3.66, .75, .92, .98, -1.28, .78,
                       .11, .46, .05, .22, .16, edge_radius=.14),
    "suv":       Shell(4.70, .93, 1.76, .28, .380, -.94, -3.70, 1.0, 1.14, 1.21, -1.20, .74,
                       .11, .36, .04, .28, .18, tumblehome=.3, edge_radius=.15, flare=.035),
    "pickup":    Shell(5.25, .92, 1.80, .36, .385, -.92, -4.02, 1.07, 1.2, 1.25, -1.22, .68,
                       1.62, .13, .03, .24, .05, tumblehome=.3, edge_radius=.12, flare=.04,
                       two_doors=.35, bed=True),
}
# fmt: on


def build(prototype: Shell, rng: Generator) -> Mesh:
    s = prototype.varied(rng)
    corners = (-s.length - 0.1, 0, 0.05), (0.1, s.half_width + 0.1, s.height + 0.05)
    body = solid(s.field, *corners, 0.045, "frame_left", m.PAINT)
    body = _creased(body, s, rng)
    for add in (_flank, _roof_and_panes, nose, tail, _underside, _stickers):
        body = add(body, s, rng)
    return join([body, _wheels(s, rng), _mirror(s, rng), _fittings(s, rng)]).with_mirror()


def _creased(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    """Styling lines, in the shading alone: a band of light or shade is no border of a part."""
    x, y, z = body.vertices.T
    tilt = np.zeros_like(body.normals)
    for _ in range(6):
        level, slope, bow = rng.uniform((s.floor + 0.1, -0.03, -0.2), (s.belt - 0.05, 0.03, 0.2))
        off = z - level - slope * (x + s.length / 2) - bow * y**2
        tilt[:, 2] += rng.normal(0, 0.3) * np.exp(-((off / rng.uniform(0.03, 0.07)) ** 2))
    off = y - rng.uniform(0.15, 0.45) + rng.uniform(0, 0.25) * x
    tilt[:, 1] = rng.normal(0, 0.25) * np.exp(-((off / 0.05) ** 2)) * (x > s.cowl)
    return replace(body, normals=unit(body.normals + tilt))


def _flank(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    """Doors, their handles and the side windows."""
    first = s.front_axle - s.wheel_radius - rng.uniform(0.13, 0.22)
    last = s.cabin_end + 0.2 if s.bed else s.back_axle + rng.uniform(-0.08, 0.12)
    pillar = first + (last - first) * rng.uniform(0.52, 0.57)
    two_doors = rng.random() < s.two_doors
    pillar -= two_doors * rng.uniform(0.1, 0.3)
    lean, sill = rng.uniform(0.05, 0.25), s.floor + rng.uniform(0.07, 0.12)
    post, rear_post = rng.uniform(0.035, 0.08), rng.uniform(0.08, 0.28)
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
    if not two_doors:
        body = body.painted(door(pillar, last), doors[1], rim=SEAM)
    body = body.painted(
        handles, None, one_of(rng, m.CHROME, m.PLASTIC, m.PAINT), on=doors, rim=SEAM
    )
    if rng.random() < 0.75:
        body = body.painted(glazing, None, m.PLASTIC, on=doors)
    if rng.random() < 0.25:
        strip, finish = sill + rng.uniform(0.05, 0.3), one_of(rng, m.PLASTIC, m.CHROME)
        body = body.painted(lambda x, y, z: np.abs(z - strip) - 0.025, None, finish, on=doors)
    quarter = last + (0.2 if s.deck > 0.3 and not s.bed else 0.0)
    body = inset(body, pane(first, pillar + post), "window_front_left", m.GLASS, seal)
    second = "quarter_window_left" if two_doors else "window_back_left"
    body = inset(body, pane(pillar - post, quarter + 0.03), second, m.GLASS, seal)
    if s.bed:
        return body
    return inset(body, pane(quarter - 0.02, -s.length), "quarter_window_left", m.GLASS, seal)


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

    def wiper(low: float, slope: float) -> Field:
        return lambda x, y, z: within(np.abs(s.top(x, y, z) - low - slope * y) - 0.008, y - 0.45)

    u, panes = rng.uniform, ["windshield_front", "windshield_back"]
    seal, foot = (u(0.01, 0.04), m.PLASTIC), u(0.012, 0.03)
    back = pane(s.back_window, u(0.04, 0.15), u(0.015, 0.05))
    body = body.painted(roof, "roof", on=["frame_left"])
    # The cowl, in which the wipers rest, is neither hood nor glass.
    body = body.painted(pane(s.windshield, 0.06, 0.004), None, m.PLASTIC, on=["frame_left"])
    body = body.painted(pane(s.windshield, u(0.05, 0.09), foot), panes[0], m.GLASS, rim=seal)
    body = body.painted(back, panes[1], m.GLASS, on=["frame_left", "roof"], rim=seal)
    if rng.random() < 0.3:
        tinted = u(0.1, 0.2)
        body = body.painted(lambda *at: -s.roof(*at) - tinted, None, m.DARK_GLASS, on=panes)
    return body.painted(wiper(u(0.06, 0.11), u(-0.05, 0.08)), None, m.PLASTIC, on=panes)


def _stickers(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    on = ["windshield_back", "windshield_front", "door_front_left", "door_back_left", "trunk"]
    for part in rng.choice(on, rng.integers(3)):
        faces = np.array([surface.part == part for surface in body.surfaces])[body.face_surface]
        if faces.any():
            at = body.vertices[rng.choice(body.faces[faces, 0])]
            size = rng.uniform((0.06, 0.05, 0.02), (0.25, 0.2, 0.06))

            def sticker(*xyz: Values, at: Values = at, size: Values = size) -> Values:
                return within(*(np.abs(v - c) - r for v, c, r in zip(xyz, at, size, strict=True)))

            body = body.painted(sticker, None, one_of(rng, m.PLATE, m.INK), on=[part])
    return body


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
        one_of(rng, m.SHADE, m.SHADE, m.RUBBER),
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
    size = np.array([0.06, 0.105, 0.07]) * rng.uniform(0.95, 1.3, 3) * s.height / 1.5
    at = np.array([s.cowl - rng.uniform(0.5, 0.62), s.half_width + 0.4 * size[1], s.belt + 0.11])
    finish = one_of(rng, m.PAINT, m.PAINT, m.PLASTIC, m.CHROME)
    housing = blob((0, 0, 0), size, "mirror_left", finish, rng.uniform(0.2, 0.5))
    housing = housing.painted(
        lambda x, y, z: x + 0.7 * size[0], None, m.CHROME, rim=(0.008, m.PLASTIC)
    )
    if rng.random() < 0.3:
        housing = housing.painted(lambda x, y, z: z + 0.4 * size[2], None, m.PLASTIC)
    stalk = tube([(0, -0.02, -0.04), (0.03, -0.17, -0.08)], 0.025, "mirror_left", m.PLASTIC)
    return join([housing.turned((0, 0, 1), rng.uniform(5, 25)), stalk]).moved(at)


def _fittings(s: Shell, rng: Generator) -> Mesh:
    """What shows through the glass and under the floor; and extras that some cars have."""
    middle = (s.front_axle + s.back_axle) / 2
    pieces = [blob((middle, 0, s.floor + 0.06), (1.7, 0.55, 0.13), "frame_left", m.SHADE, 0.7)]
    for row in (s.cowl - 1.3, s.cowl - 2.1):
        pieces.append(blob((row, 0.36, s.belt - 0.2), (0.1, 0.25, 0.35), "frame_left", m.CLOTH))
        pieces.append(
            blob((row - 0.05, 0.36, s.belt + 0.2), (0.06, 0.12, 0.09), "frame_left", m.CLOTH)
        )
    pieces += _extras(s, rng)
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


def _extras(s: Shell, rng: Generator) -> Iterator[Mesh]:
    def piece(at: tuple[float, ...], radii: tuple[float, ...], finish: m.Material) -> Mesh:
        return blob(at, radii, "frame_left", finish, 0.7)

    u, outside, radius = rng.uniform, s.half_width - 0.13, s.wheel_radius
    if rng.random() < 0.35:  # mud flaps
        for axle in (s.front_axle, s.back_axle):
            yield piece((axle - radius - 0.09, outside, s.floor), (0.02, 0.12, 0.13), m.PLASTIC)
    if rng.random() < 0.5:  # an exhaust
        at = (0.25 - s.length, u(0.35, 0.55), s.floor + 0.09)
        yield piece(at, (0.15, 0.045, 0.04), one_of(rng, m.CHROME, m.METAL))
    if s.floor > 0.23 and rng.random() < 0.6:  # a running board
        at = ((s.front_axle + s.back_axle) / 2, s.half_width - 0.06, s.floor - 0.01)
        yield piece(at, (0.9, 0.09, 0.03), one_of(rng, m.ALLOY, m.PLASTIC))
    if s.floor > 0.23:  # the back axle
        yield piece((s.back_axle, 0, radius), (0.12, outside, 0.07), m.RUBBER)
    if s.deck > 0.3 and not s.bed and rng.random() < 0.3:  # a spoiler
        at = (0.2 - s.length, 0, s.tail + u(0.03, 0.08))
        yield blob(at, (0.1, s.half_width - 0.27, 0.025), "trunk", m.PAINT, 0.6)


CATEGORY = Category(
    "car", PARTS["car"], {name: partial(build, shell) for name, shell in SHELLS.items()}
)
