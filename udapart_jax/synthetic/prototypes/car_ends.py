"""A car's nose and tail, on the left half of its body: panels, lamps, grille and plates."""

import numpy as np
from numpy.random import Generator

from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.fields import between, disc, either, within
from udapart_jax.synthetic.mesh import Field, Mesh, Values
from udapart_jax.synthetic.prototypes.car_shell import Shell
from udapart_jax.synthetic.prototypes.variation import one_of

SEAM = (0.009, m.SEAM)


def inset(
    body: Mesh, region: Field, part: str, material: m.Material, rim: tuple[float, m.Material]
) -> Mesh:
    """A lamp or a pane within a rim, which stays part of the panel round it."""
    body = body.painted(region, None, rim[1])
    return body.painted(lambda *at: region(*at) + rim[0], part, material)


def nose(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    u = rng.uniform
    # On many cars the bumper rises above the grille, and the hood begins only behind it.
    soft = rng.random() < 0.55
    setback, bow = (u(0.07, 0.2), u(-0.08, 0.08)) if soft else (-1, 0)
    lip = u(0.03, 0.07) + soft * u(0, 0.05)
    inner, tall = s.half_width * u(0.46, 0.66), u(0.09, 0.19)
    hood_half, seam = s.half_width - u(0.07, 0.18), (u(0.004, 0.011), m.SEAM)
    wing = u(0.4, 1.3) * tall

    def behind_nose(x: Values, y: Values, z: Values) -> Values:
        return s.front(x, y, z) + setback + bow * y**2

    def bumper(x: Values, y: Values, z: Values) -> Values:
        middle = within(y - inner - 0.15, -x - s.nose_curve - 0.35)
        return within(either(s.top(x, y, z) + lip + wing, middle), s.front_axle + 0.15 - x)

    def hood(x: Values, y: Values, z: Values) -> Values:
        level = between(s.top(x, y, z), -lip, 0.02)
        return within(level, y - hood_half, -s.windshield(x, y, z), behind_nose(x, y, z))

    body = body.painted(bumper, "bumper_front", on=["frame_left"], rim=(0.005, m.SEAM))
    body = body.painted(hood, "hood", on=["frame_left", "bumper_front"], rim=seam)
    plate = s.floor + (s.nose - s.floor) * u(0.3, 0.5)
    body = _openings(body, s, rng, lip, inner, tall, plate)
    body = _head_lamp(body, s, rng, lip, inner, tall)
    return _plate(body, rng, plate, "license_plate_front", ["bumper_front"])


def _openings(
    body: Mesh, s: Shell, rng: Generator, lip: float, inner: float, tall: float, plate: float
) -> Mesh:
    """The grille, the intakes and the trim round them, all of which count as bumper."""
    u, front = rng.uniform, ["bumper_front"]
    foot = lip + tall * u(0.7, 1.2) + one_of(rng, u(0, 0.1), u(0, 0.1), u(0.1, 0.35))
    slant, dip, half = u(-0.3, 0.9), u(-0.1, 0.3), inner - one_of(rng, 0, u(0, 0.15))
    mouth, mouth_top, fog = u(0.3, 0.58), plate + u(-0.05, 0.12), s.floor + u(0.16, 0.27)
    vent, flare, vent_lean, band = u(0.035, 0.12), u(-0.8, 0.8), u(-0.2, 0.6), u(0.5, 1.5) * tall

    def grille(x: Values, y: Values, z: Values) -> Values:
        below = -s.top(x, y, z) - dip * np.maximum(inner - y, 0) ** 2
        edge = y - half + slant * np.minimum(below - lip, 0.25)
        return within(between(below, lip + 0.01, foot), edge, rounding=0.06)

    def intakes(x: Values, y: Values, z: Values) -> Values:
        middle = within(between(z, s.floor + 0.11, mouth_top), y - mouth - flare * (plate - z))
        across = between(y + flare * (z - fog) / 2, mouth + 0.1, s.half_width - 0.11)
        corner = within(across, np.abs(z - fog) - vent - vent_lean * (y - 0.65), rounding=0.04)
        return either(middle, corner) - 0.005

    if rng.random() < 0.4:  # Trim that joins the lamps, and is easily taken for them.
        body = body.painted(
            lambda x, y, z: within(-s.top(x, y, z) - lip - band, s.top(x, y, z) + lip, y - 0.75),
            None,
            one_of(rng, m.PLASTIC, m.PLASTIC, m.CHROME),
            on=front,
        )
    trim = (u(0.008, 0.045), one_of(rng, m.CHROME, m.CHROME, m.PLASTIC, m.PAINT))
    body = body.painted(grille, None, m.GRILLE, on=front, rim=trim)
    edging = (u(0.01, 0.025), one_of(rng, m.PLASTIC, m.PLASTIC, m.CHROME))
    body = body.painted(intakes, None, m.VENT, on=front, rim=edging)
    if rng.random() < 0.6:
        at = (s.half_width - 0.22, fog)
        body = body.painted(lambda x, y, z: disc(y, z, at, 0.042), None, m.LENS, on=front)
    badge = (0.0, lip + 0.5 * tall)
    return body.painted(
        lambda x, y, z: disc(0.8 * y, -s.top(x, y, z), badge, 0.055), None, m.CHROME, on=front
    )


def _head_lamp(body: Mesh, s: Shell, rng: Generator, lip: float, inner: float, tall: float) -> Mesh:
    u, on = rng.uniform, ["head_light_left"]
    if rng.random() < 0.4:  # swept back over the top of the wing
        reach = s.nose_curve + u(0.2, 0.42)
        shape = (tall + lip) * u([0.7, 0.75, 0.25], [1, 0.95, 0.55])
        lamp = _lamp(s, 0, inner - 0.08, reach, -0.02, shape, (s.half_width - inner) / reach)
    else:
        reach, shape = s.nose_curve + u(0.12, 0.36), tall * u([0.5, 1, 0.3], [1.1, 1, 1])
        lamp = _lamp(s, 0, inner, reach, lip * u(0.3, 0.9), shape)

    def bulbs(x: Values, y: Values, z: Values) -> Values:
        below = -s.top(x, y, z) - lip
        return either(*(disc(y, below, (inner + d, 0.4 * tall), 0.3 * tall) for d in (0.12, 0.25)))

    body = inset(body, lamp, on[0], m.HEAD_LAMP, (u(0.004, 0.016), m.PLASTIC))
    body = body.painted(bulbs, None, m.LENS, on=on, rim=(0.014, m.METAL))
    if rng.random() < 0.3:
        body = body.painted(lambda x, y, z: x + 0.8 * reach, None, m.INDICATOR, on=on)
    return body


def tail(body: Mesh, s: Shell, rng: Generator) -> Mesh:
    u = rng.uniform
    upright = s.bed or (s.deck < 0.3 and rng.random() < 0.25)
    inner = s.half_width * (u(0.66, 0.76) if upright else u(0.33, 0.62))
    tall = u(0.3, 0.42) if upright else u(0.12, 0.25)
    drop, reach = u(0.04, 0.13), s.tail_curve + (u(0.17, 0.25) if upright else u(0.2, 0.5))
    shape = np.ones(3) if upright else u([0.5, 1, 0.25], [1, 1, 1])
    lamp = _lamp(s, -s.length, inner, reach, drop, tall * shape)
    # The bumper's ledge catches the light, but its seam often lies higher.
    foot = s.bumper_top + (u(-0.03, 0.04) if s.bed else u(-0.03, 0.11))
    lid_half, taper = s.half_width - u(0.17, 0.27), 0 if s.bed else one_of(rng, 0, u(0, 0.5))
    corner_top = foot if s.bed else one_of(rng, foot + u(0, 0.12), s.tail - drop - tall / 2)
    fall = u(0, 0.5)
    bumper_finish = one_of(rng, m.CHROME, m.PLASTIC, m.METAL, m.PAINT) if s.bed else m.PAINT

    def lid_side(y: Values, z: Values) -> Values:
        return y - lid_half + taper * np.maximum(s.tail - drop - tall / 2 - z, 0)

    def bumper(x: Values, y: Values, z: Values) -> Values:
        corner = corner_top - fall * np.maximum(x + s.length - reach + 0.1, 0)
        top = z - np.maximum(corner, foot)
        return within(top, x - (0.4 - s.length if s.bed else s.back_axle - 0.15))

    def lid(x: Values, y: Values, z: Values) -> Values:
        behind = either(x - s.cabin_end - 0.02, -s.back_window(x, y, z) - 0.05)
        below_pane = s.top(x, y, z) - (0.04 if s.deck > 0.3 else 1)
        return within(behind, below_pane, lid_side(y, z), foot - z, rounding=0.03)

    def bed(x: Values, y: Values, z: Values) -> Values:
        return within(x - s.cabin_end + 0.02, s.top(x, y, z) - 0.04)

    back = ["trunk", "bumper_back"]
    body = body.painted(
        bumper, "bumper_back", bumper_finish, on=["frame_left"], rim=(u(0.003, 0.009), m.SEAM)
    )
    body = body.painted(lid, "trunk", m.PAINT, on=["frame_left", "bumper_back"], rim=SEAM)
    if s.bed:
        body = body.painted(bed, "trunk", on=["frame_left"], rim=SEAM)
        body = body.painted(lambda *at: s.load_space(*at) - 0.05, None, m.PLASTIC, on=["trunk"])
    body = _tail_trim(body, s, rng, lid_half)
    body = body.painted(lamp, "tail_light_left", m.TAIL_LAMP, rim=(u(0.004, 0.015), m.SEAM))
    stripe, clear = drop + tall * u(0, 0.75), u(0.15, 0.5) * tall
    body = body.painted(
        lambda *at: between(-s.top(*at), stripe, stripe + clear),
        None,
        m.INDICATOR,
        on=["tail_light_left"],
    )
    plate = foot - 0.085 if s.bed or rng.random() < 0.2 else foot + u(0.1, 0.19)
    return _plate(body, rng, plate, "license_plate_back", back)


def _tail_trim(body: Mesh, s: Shell, rng: Generator, lid_half: float) -> Mesh:
    """A handle or a bright bar, a badge, a model's name, and reflectors."""
    u = rng.uniform

    def strip(y: float, z: float, half_width: float, half_height: float) -> Field:
        return lambda *at: within(
            np.abs(at[2] - z) - half_height, np.abs(at[1] - y) - half_width, at[0] + s.length - 0.4
        )

    bar = strip(0, s.tail - u(0.13, 0.22), u(0.1, 0.15) if s.bed else u(0.1, 0.5), u(0.015, 0.04))
    body = body.painted(bar, None, one_of(rng, m.CHROME, m.CHROME, m.PLASTIC), on=["trunk"])
    body = body.painted(strip(0, s.tail - u(0.05, 0.12), 0.05, 0.035), None, m.CHROME, on=["trunk"])
    name = strip(u(0.35, 0.48), s.tail - u(0.1, 0.38), u(0.05, 0.12), 0.018)
    body = body.painted(name, None, m.PLATE, on=["trunk"])
    reflector = strip(lid_half - 0.05, s.floor + u(0.22, 0.32), u(0.04, 0.12), u(0.015, 0.04))
    finish = one_of(rng, m.TAIL_LAMP, m.TAIL_LAMP, m.PLASTIC)
    return body.painted(reflector, None, finish, on=["bumper_back"])


def _lamp(
    s: Shell, end: float, inner: float, reach: float, top: float, tall: Values, sweep: float = 0.25
) -> Field:
    """A lamp round a corner, from y = `inner` to `reach` along the flank, `top` below the lid.

    `tall` is its height at the inner end, in the middle and at the outer end.
    """

    def region(x: Values, y: Values, z: Values) -> Values:
        depth, below = np.abs(x - end), -s.top(x, y, z) - top
        around = (y - inner + 0.7 * depth) / (s.half_width - inner + 0.7 * reach)
        height = np.interp(around, [0.1, 0.5, 1], tall)
        inside = inner + sweep * depth - y
        return within(between(below, 0, height), depth - reach, inside, rounding=0.05)

    return region


def _plate(body: Mesh, rng: Generator, height: float, part: str, on: list[str]) -> Mesh:
    half_width, half_height = (0.26, 0.06) if rng.random() < 0.5 else (0.18, 0.08)
    return body.painted(
        lambda x, y, z: within(y - half_width, np.abs(z - height) - half_height),
        part,
        one_of(rng, m.PLATE, m.PLATE, m.BLANK_PLATE),
        on=on,
        rim=(0.01, m.PLASTIC),
    )
