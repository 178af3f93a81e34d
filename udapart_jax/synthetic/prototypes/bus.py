"""Four buses. Each half is drawn flat, then wrapped round its `Shell`.

The side windows of the front half are `window_front_*`, the rest `window_back_*`; `trunk` is the
engine hatch at the back. Doors lie on the kerb side, which is either.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from udapart_jax.parts import PARTS
from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.fields import between, within
from udapart_jax.synthetic.mesh import Field, Mesh, Values, join
from udapart_jax.synthetic.prototypes.bus_shell import Shell
from udapart_jax.synthetic.prototypes.decals import Span, lettering, outlined, patch, wrapped
from udapart_jax.synthetic.prototypes.variation import one_of, varied
from udapart_jax.synthetic.shapes import (
    blob,
    curve,
    lathe,
    mudguard,
    pod,
    points,
    spokes,
    tube,
    tyre,
)

# fmt: off
SHELLS = (
    Shell("city",          11.4, 2.95, .28, 1.30, 2.45, 1.10, 2.60, 3.1, .28, .16, .16, .14),
    Shell("coach",         12.0, 3.55, .33, 2.05, 3.10, 1.35, 2.65, 3.2, .36, .24, .42, .20),
    Shell("double-decker", 10.2, 4.35, .28, 1.35, 2.20, 1.20, 2.35, 2.6, .36, .24, .20, .12),
    Shell("school",         9.2, 3.05, .58, 1.80, 2.50, 1.70, -.75, 2.9, .42, .38, .14, .06),
)
# fmt: on
SEAL = (0.035, m.PLASTIC)
SEAM = (0.018, m.SEAM)
_UPPER_DECK = (3.1, 3.85)  # its windows
_HOOD = 1.55  # a school bus's


def build(prototype: Shell, rng: Generator) -> Mesh:
    loose = {"length": 0.12, "rake": 0.7, "bow": 0.7, "corner": 0.2, "eaves": 0.2, "sill": 0.06}
    s = varied(rng, prototype, 0.025, **loose)
    s = replace(s, corner=max(s.corner, s.eaves + 0.02))
    paint = m.SCHOOL_YELLOW if s.style == "school" else m.LIVERY
    art = [_wall(s, rng, paint), *_back(s, rng, paint), *_side_trim(s, rng)]
    if s.style != "school":
        art += _face(rng, s.floor, s.front_end, s.dash)
    half = [wrapped(join(art), s.place), _wheels(s, rng), _mirror(s, rng), *_inside(s, rng)]
    half += _roof(s, rng, paint) + ([_hood(s, rng, paint)] if s.style == "school" else [])
    kerb, road = one_of(rng, ("left", "right"), ("right", "left"))
    one_sided = [
        _on_side(s, kerb, [_name(s, rng, kerb), *_doors(s, rng, kerb, paint)]),
        _on_side(s, road, [_name(s, rng, road), *_cab_door(s, rng, road, paint)]),
    ]
    return join([join(half).with_mirror(), *one_sided])


def _on_side(s: Shell, side: str, art: list[Mesh]) -> Mesh:
    return wrapped(join(art), s.place).scaled((1, 1 if side == "left" else -1, 1))


def _box(s: Span, z: Span, rounding: float = 0.12) -> Field:
    return lambda at, _, up: within(between(at, *s), between(up, *z), rounding=rounding)


def _wall(s: Shell, rng: Generator, paint: m.Material) -> Mesh:
    """Livery, panels and glass, with the wheel arches cut out."""
    u, wall = rng.uniform, s.wall(paint)
    level, sweep = u(s.floor + 0.2, s.sill), one_of(rng, 0, 0, u(0.1, 0.6))
    wave, phase, band = u(0.3, 0.8), u(0, 7), one_of(rng, 0.08, 0.2, u(0.3, 1))

    def livery(at: Values, _: Values, z: Values) -> Values:
        return between(z - level - sweep * np.sin(wave * at + phase), -2 * band, 0)

    if s.style != "school" and rng.random() < 0.8:
        wall = wall.painted(livery, None, m.SECOND_PAINT, rim=(u(0.01, 0.1), m.INK))
    wall = wall.painted(lambda at, _, z: at - s.front_end, "frame_front")
    wall = wall.painted(lambda at, _, z: s.girth - s.front_end - at, "frame_back")
    wall = wall.painted(lambda at, _, z: s.height - 0.4 * s.eaves - z, "roof")

    decks = [(s.sill, s.lintel), *([_UPPER_DECK] if s.style == "double-decker" else [])]
    edge, end = s.front_end - u(0, 0.12), s.along(s.length - u(0.45, 0.9))
    brow = s.lintel if s.style in ("school", "double-decker") else s.height - u(0.2, 0.35)
    for span in [(s.dash, brow), *decks[1:]]:
        wall = wall.painted(_box((-1, edge), span), "windshield_front", m.GLASS, rim=SEAL)
    posts = np.linspace(s.along(0.4), end, 11 if s.style == "school" else one_of(rng, 7, 7, 9))
    middle, pillar = posts[len(posts) // 2], u(0.03, 0.07)
    post_finish = paint if s.style == "school" else one_of(rng, paint, m.PLASTIC, m.PLASTIC)
    vents = s.style == "school" or (s.style != "coach" and rng.random() < 0.6)
    trim = []
    for low, high in decks:
        wall = wall.painted(
            _box((posts[0], end), (low, high)), "window_back_left", m.GLASS, rim=SEAL
        )
        for start, stop in pairwise(posts):
            part = "window_front_left" if start < middle else "window_back_left"
            trim.append(
                patch((stop - pillar, stop + pillar), (low, high), part, post_finish, 2, 0, 1)
            )
            if vents:
                trim.append(
                    patch((start, stop), (high - 0.32, high - 0.28), part, m.METAL, 1, 0, 1)
                )
    wall = wall.painted(lambda at, _, z: at - middle, "window_front_left", on=["window_back_left"])
    back = (s.girth - edge + u(0.1, 0.3), s.girth + 1)
    for low, high in [(max(s.sill, 1.7), s.lintel + 0.1), *decks[1:]]:
        wall = wall.painted(_box(back, (low, high)), "windshield_back", m.GLASS, rim=SEAL)

    wall = wall.painted(
        lambda at, _, z: s.arches(at, z) - 0.04, None, one_of(rng, m.PLASTIC, paint)
    )
    wall, depth = wall.cut(s.arches(*wall.vertices.T[::2]), np.ones(len(wall.faces), bool))
    kept = depth[wall.faces].sum(axis=1) > 0
    wall = replace(wall, faces=wall.faces[kept], face_surface=wall.face_surface[kept])
    return join([wall, *trim, *_signs(s, rng, brow)])


def _signs(s: Shell, rng: Generator, brow: float) -> list[Mesh]:
    """The destination, and wipers."""
    above = s.style in ("school", "double-decker")
    low, part = (brow + 0.08, "frame_front") if above else (brow - 0.36, "windshield_front")
    wide, tall = rng.uniform(0.6, 0.9), 0.55 if s.style == "double-decker" else 0.28
    wiper = patch((0.1, 0.85), (0, 0.03), "windshield_front", m.SHADE, 2, 0)
    pieces = [wiper.turned((0, 1, 0), -rng.uniform(5, 40)).moved((0, 0, s.dash + 0.05))]
    if rng.random() < 0.5:
        pieces.append(patch((0, 0.025), (s.dash, brow), "windshield_front", m.PLASTIC, 1, 0))
    if s.style != "coach":
        pieces.append(patch((0, wide), (low, low + tall), part, m.SHADE, 2, 0))
        pieces.append(
            lettering(rng, (0, wide - 0.08), (low + 0.05, low + 0.23), part, m.DISPLAY, 4)
        )
    return pieces


def _face(rng: Generator, floor: float, edge: float, dash: float) -> list[Mesh]:
    """Bumper, grille, lamps and plate."""
    u, top = rng.uniform, floor + rng.uniform(0.24, 0.34)
    lamp_x, low = (edge - u(0.45, 0.62), edge - u(0.02, 0.12)), top + u(0.02, 0.1)
    lamp_z, part = (low, low + u(0.17, 0.25)), "head_light_left"
    finish = one_of(rng, m.PLASTIC, m.PLASTIC, m.SECOND_PAINT, m.LIVERY)
    grille = one_of(rng, m.GRILLE, m.VENT, m.PLASTIC, m.LIVERY)
    pieces = [
        outlined((-0.02, edge + 0.4), (floor, top), "bumper_front", finish, SEAM),
        outlined(
            (-0.02, lamp_x[0] - 0.08), (low, dash - u(0.08, 0.2)), "frame_front", grille, SEAM
        ),
        patch((-0.09, 0.09), (low + 0.08, low + 0.26), "frame_front", m.CHROME, 4, 1),
        outlined(
            lamp_x, lamp_z, part, one_of(rng, m.HEAD_LAMP, m.METAL), (0.02, m.PLASTIC), 2, u(0, 0.1)
        ),
        _plate(rng, 0, floor + 0.06, "licplate_front"),
    ]
    for start, lens in zip((0.03, 0.2, 0.36), (m.LENS, m.HEAD_LAMP, m.INDICATOR), strict=True):
        x = (lamp_x[0] + start, min(lamp_x[0] + start + 0.15, lamp_x[1]))
        pieces.append(patch(x, (low + 0.025, lamp_z[1] - 0.025), part, lens, 5, 1))
    return pieces


def _plate(rng: Generator, middle: float, low: float, part: str) -> Mesh:
    half, tall = one_of(rng, (0.28, 0.15), (0.2, 0.2))
    return patch((middle - half, middle + half), (low, low + tall), part, m.PLATE, 6, 0.01)


def _back(s: Shell, rng: Generator, paint: m.Material) -> list[Mesh]:
    u, edge, middle = rng.uniform, s.girth - s.front_end, s.girth + 0.02
    top, lamp = s.floor + u(0.28, 0.4), edge + u(0.04, 0.15)
    lamp_x, low, tall = (lamp, lamp + u(0.18, 0.28)), top + u(0.08, 0.25), u(0.4, 0.7)
    hatch, hatch_top = lamp_x[1] + 0.06, u(1.45, 1.65)
    return [
        outlined(
            (edge - 0.4, middle), (s.floor, top), "bumper_back", one_of(rng, m.PLASTIC, paint), SEAM
        ),
        outlined((hatch, middle), (top + 0.04, hatch_top), "trunk", paint, SEAM),
        patch(
            (hatch + 0.15, middle), (hatch_top - u(0.2, 0.4), hatch_top - 0.1), "trunk", m.VENT, 4
        ),
        outlined(lamp_x, (low, low + tall), "tail_light_left", m.TAIL_LAMP, SEAM, 2, u(0.02, 0.12)),
        patch(lamp_x, (low + 0.4 * tall, low + 0.62 * tall), "tail_light_left", m.INDICATOR, 5),
        _plate(rng, s.girth, top + one_of(rng, -0.22, 0.12), "licplate_back"),
    ]


def _side_trim(s: Shell, rng: Generator) -> list[Mesh]:
    """Panel seams, rubbing strips, marker lamps and the engine's vent."""
    part, (front, back) = "frame_left", (s.along(axle) for axle in s.axles)
    end = s.along(s.length - 0.5)
    pieces = [patch((end - 0.9, end), (s.floor + 0.35, 1.2), part, m.VENT, step=0.5)]
    for at in np.linspace(max(front, s.along(0)) + 0.8, back - 0.8, rng.integers(3, 6)):
        pieces.append(patch((at, at + 0.02), (s.floor, s.sill - 0.3), part, m.SEAM, 1, 0, 0.5))
        pieces.append(patch((at + 0.3, at + 0.42), (0.7, 0.76), part, m.INDICATOR))
    for drop in (0.08, 0.35, 0.6) if s.style == "school" else (rng.uniform(0.05, 0.12),):
        z = (s.sill - drop - 0.045, s.sill - drop)
        pieces.append(patch((s.along(0.5), end), z, part, m.PLASTIC, 1, 0, 0.5))
    return pieces


def _name(s: Shell, rng: Generator, side: str) -> Mesh:
    """The operator's, or an advertisement between the decks."""
    start, part = s.along(rng.uniform(3.3, 4.2)), f"frame_{side}"
    x = (start, start + rng.uniform(1.5, 3.8))
    if s.style != "double-decker":
        top = s.sill - 0.18
        return lettering(rng, x, (top - s.sill * rng.uniform(0.13, 0.24), top), part, m.INK, 2)
    poster = patch((x[0] - 1, x[1] + 1), (2.4, 3.0), part, m.SECOND_PAINT, 1, 0, 0.3)
    return join([poster, lettering(rng, x, (2.52, 2.9), part, m.INK, 3)])


def _doors(s: Shell, rng: Generator, side: str, paint: m.Material) -> list[Mesh]:
    back = s.axles[1]
    wide = rng.uniform(1.1, 1.3) if s.style in ("city", "double-decker") else 0.9
    starts = {"front": 0.55, "mid": back - 0.85 - wide - rng.uniform(0, 1), "back": back + 0.8}
    chances = {"city": (1, 0.85, 0.5), "coach": (1, 0.5, 0.25), "school": (1, 0.15, 0.15)}
    pieces = []
    for (name, start), chance in zip(
        starts.items(), chances.get(s.style, (1, 0.7, 0.3)), strict=True
    ):
        if rng.random() > chance:
            continue
        part, (low, high) = f"door_{name}_{side}", (s.floor + 0.03, min(s.lintel, 2.7))
        glazed_from = s.dash if s.style == "coach" else low + rng.uniform(0.12, 0.4)
        finish = paint if s.style == "coach" else one_of(rng, m.PLASTIC, paint)
        leaves = np.linspace(s.along(start), s.along(start + wide), 2 if s.style == "coach" else 3)
        for a, b in pairwise(leaves):
            pieces.append(
                outlined((a, b), (low, high), part, finish, (0.025, m.SHADE), 4, step=0.2)
            )
            pane = (glazed_from, high - 0.1)
            pieces.append(patch((a + 0.08, b - 0.08), pane, part, m.DARK_GLASS, 7, 0.06, 0.2))
    return pieces


def _cab_door(s: Shell, rng: Generator, side: str, paint: m.Material) -> list[Mesh]:
    """The driver's own, on some."""
    if rng.random() < 0.75:
        return []
    part, x, high = f"door_front_{side}", (s.along(0.6), s.along(1.4)), min(s.lintel, 2.6)
    door = outlined(x, (s.floor + 0.3, high), part, paint, SEAM, 4)
    return [door, outlined(x, (s.dash + 0.2, high), part, m.DARK_GLASS, (0.06, m.PLASTIC), 6)]


def _wheels(s: Shell, rng: Generator) -> Mesh:
    """The front hub bulges; the back one is dished."""
    radius, rim = s.wheel_radius, s.wheel_radius * rng.uniform(0.56, 0.62)
    finish = one_of(rng, m.ALLOY, m.ALLOY, m.RIM)
    pieces = []
    for part, axle, dish in zip(
        ("wheel_front_left", "wheel_back_left"), s.axles, (0.14, 0.02), strict=True
    ):
        profile = [(rim + 0.01, 0.13), (0.9 * rim, 0.07), (0.6 * rim, dish), (0.35 * rim, dish)]
        wheel = [
            tyre(radius, rim, 0.3, part),
            lathe([*profile, (0.3 * rim, 0.16), (0, 0.17)], part, finish),
            spokes(10, (0.6 * rim, 0, 0), (0.6 * rim, dish + 0.02, 0), 0.022, part, m.SHADE),
        ]
        pieces.append(join(wheel).moved((-axle, s.half_width - 0.19, radius)))
        well = mudguard(radius + 0.3, 0.3, 0, 180, "frame_left", m.SHADE)
        if axle > 0:
            pieces.append(well.moved((-axle, s.half_width - 0.35, radius - 0.1)))
    return join(pieces)


def _mirror(s: Shell, rng: Generator) -> Mesh:
    """On a coach it hangs ahead of the windshield like an ear."""
    coach, part = s.style == "coach", "mirror_left"
    height = s.height - 0.55 if coach else s.lintel
    root = s.place(np.array(s.front_end + 0.1), np.array(0.0), np.array(height))
    at = root + np.array([0.5, 0.22, -0.45] if coach else [0.18, 0.28, -rng.uniform(0.25, 0.45)])
    finish = one_of(rng, m.LIVERY, m.PLASTIC) if coach else m.PLASTIC
    housing = blob(at, (0.075, 0.12, rng.uniform(0.19, 0.27)), part, finish)
    arm = curve([root, points(at[0] - 0.04, at[1] - 0.03, height - 0.03), at])
    housing = housing.painted(lambda x, y, z: x - at[0] + 0.06, None, m.CHROME)
    return join([housing, tube(arm, 0.055 if coach else 0.025, part, finish)])


def _inside(s: Shell, rng: Generator) -> list[Mesh]:
    """The underbody, and the seats that show through the glass."""
    part, middle = "frame_left", -s.length / 2
    body = blob((middle, 0, s.floor + 0.3), (-middle - 0.45, 0.9, 0.4), part, m.SHADE, 0.9)
    seat = tube([(0, 0.7, -0.4), (-0.1, 0.7, rng.uniform(0.15, 0.35))], 0.24, part, m.CLOTH, 6)
    rows = np.arange(1.2, s.length - 0.8, 0.8)
    return [body, *(seat.scaled((0.4, 1, 1)).moved((-x, 0, s.sill)) for x in rows)]


def _roof(s: Shell, rng: Generator, paint: m.Material) -> list[Mesh]:
    """With hatches and air conditioning."""
    pieces = [s.lid(paint)]
    for at in rng.uniform(0.25, 0.75, 2) * -s.length:
        big = s.style in ("city", "coach") and rng.random() < 0.5
        radii = (rng.uniform(0.8, 1.4), 0.85, 0.22) if big else (0.35, 0.3, 0.06)
        pieces.append(blob((at, 0, s.height), radii, "roof", paint, 0.65))
    return pieces


def _hood(s: Shell, rng: Generator, paint: m.Material) -> Mesh:
    """A school bus's engine lies ahead of its body, between two mudguards."""
    part, radius = "frame_front", s.wheel_radius
    stations = [
        (-0.3, 0.7, s.dash, 0.95),
        (1.0, 0.7, s.dash - 0.1, 0.75),
        (_HOOD, 0.65, s.dash - 0.22, 0.6),
    ]
    guard = mudguard(radius + 0.25, 0.3, 5, 175, part, paint)
    lamp = blob((_HOOD - 0.12, 0.9, 1.02), (0.1, 0.17, 0.11), "head_light_left", m.HEAD_LAMP)
    return join(
        [
            pod(stations, part, paint, 0.65),
            guard.moved((-s.front_overhang, s.half_width - 0.32, radius)),
            lamp,
            blob((_HOOD, 0, 1.1), (0.04, 0.5, rng.uniform(0.26, 0.34)), part, m.GRILLE, 0.8),
            blob((_HOOD, 0, 0.62), (0.13, 1.2, 0.14), "bumper_front", m.PLASTIC, 0.8),
            blob((_HOOD + 0.14, 0, 0.62), (0.01, 0.2, 0.1), "licplate_front", m.PLATE, 0.9),
        ]
    )


CATEGORY = Category(
    "bus",
    PARTS["bus"],
    {shell.style: partial(build, shell) for shell in SHELLS},
    elevations=(-4, 0, 25),
    pool_elevations=(0, 12),
)
