"""The shape of a car's body: a lower body and a cabin, each the overlap of a few curved faces.

Each face is a signed distance. On the skin, the distances to the other faces say how far a point
lies from each edge, and that is how windows, lamps and panels are outlined.
"""

from dataclasses import dataclass

import numpy as np

from udapart_jax.synthetic.fields import between, disc, either, within
from udapart_jax.synthetic.mesh import Values
from udapart_jax.synthetic.prototypes import variation


@dataclass(frozen=True)
class Shell:
    """Metres. The nose is at x = 0, so places along the car are negative."""

    length: float
    half_width: float
    height: float
    floor: float
    wheel_radius: float
    front_axle: float
    back_axle: float
    nose: float  # the height of the hood's front edge
    belt: float  # the height of the windows' lower edge
    tail: float  # the height of the body at the back
    cowl: float  # where the windshield meets the hood
    windshield_run: float
    deck: float  # from the back of the car to the foot of the back window
    back_window_run: float
    roof_arch: float
    nose_curve: float  # how far the corners lie behind the middle of the nose
    tail_curve: float
    tumblehome: float = 0.36
    edge_radius: float = 0.17
    flare: float = 0.025
    rake: float = 0.12  # how far the nose leans back
    arch_gap: float = 1.2  # round the wheels, against the usual
    bumper: float = 0.47  # the back one's share of the tail's height
    two_doors: float = 0.0  # the chance of it
    bed: bool = False

    def varied(self, rng: np.random.Generator) -> "Shell":
        loose = ("roof_arch", "nose_curve", "tail_curve", "edge_radius", "flare")
        spread = {"floor": 0.12, "windshield_run": 0.14, "back_window_run": 0.2, "deck": 0.12}
        spread |= {"tumblehome": 0.2, "cowl": 0.08, "nose": 0.07} | dict.fromkeys(loose, 0.4)
        spread |= {"rake": 0.5, "arch_gap": 0.5, "bumper": 0.12, "wheel_radius": 0.06}
        return variation.varied(rng, self, 0.025, **spread)

    def front(self, x: Values, y: Values, z: Values) -> Values:
        lean = self.rake * ((z - self.floor - 0.25) / (self.nose - self.floor - 0.2)) ** 2
        return x + self.nose_curve * self._outwards(y) ** 2.4 + lean

    def back(self, x: Values, y: Values, z: Values) -> Values:
        step = 0.035 * (1 + np.tanh((z - self.bumper_top) / 0.04))
        lean = (0.1 if self.bed else 0.35) * (z - self.bumper_top - 0.1) ** 2
        return -self.length - x + self.tail_curve * self._outwards(y) ** 2.6 + step + lean

    def side(self, x: Values, y: Values, z: Values) -> Values:
        middle = 0.45 * self.floor + 0.55 * self.belt
        taper = 0.06 * (2 * x / self.length + 1) ** 4
        shoulder = 0.008 * np.tanh((z - self.belt + 0.17 + 0.025 * (x + 2)) / 0.03)
        flare = self.flare * np.exp(-((self.arches(x, z) / 0.13) ** 2))
        return y - self.half_width + 0.36 * (z - middle) ** 2 + taper + shoulder - flare

    def top(self, x: Values, y: Values, z: Values) -> Values:
        ahead = np.clip(1 - x / self.cowl, 0, 1)
        behind = np.clip((x - self.cowl) / (-self.length - self.cowl), 0, 1)
        hood = (self.belt + 0.04 - self.nose) * (0.35 * ahead + 0.65 * ahead**3)
        crown = 0.06 * self._outwards(y) ** 2
        return z - self.belt - 0.05 + hood - (self.tail - self.belt) * behind + crown

    def bottom(self, x: Values, z: Values) -> Values:
        ramps = 0.06 * np.maximum(x - self.front_axle, 0) + 0.15 * np.maximum(self.back_axle - x, 0)
        return self.floor + ramps - z

    def windshield(self, x: Values, y: Values, z: Values) -> Values:
        return self._pane(x - self.cowl + 0.24 * self._outwards(y) ** 2, z, self.windshield_run)

    def back_window(self, x: Values, y: Values, z: Values) -> Values:
        curve = (0.04 if self.bed else 0.2) * self._outwards(y) ** 2
        return self._pane(self.cabin_end - x + curve, z - self._rise, self.back_window_run)

    def cabin_side(self, x: Values, y: Values, z: Values) -> Values:
        taper = 0.1 * (2 * x / self.length + 0.9) ** 2
        return y - self.half_width + 0.085 + self.tumblehome * (z - self.belt) + taper

    def roof(self, x: Values, y: Values, z: Values) -> Values:
        start, end = self.cowl - self.windshield_run, self.cabin_end + self.back_window_run
        along = (x - 0.52 * start - 0.48 * end) / (0.5 * (start - end))
        return z - self.height + self.roof_arch * along**2 + 0.1 * self._outwards(y) ** 2

    def arches(self, x: Values, z: Values) -> Values:
        radius = self.wheel_radius
        gap = self.arch_gap * (0.02 + 0.15 * self.floor)
        return either(
            *(
                disc(x, z, (axle, radius), radius + gap)
                for axle in (self.front_axle, self.back_axle)
            )
        )

    def wheel_wells(self, x: Values, y: Values, z: Values) -> Values:
        return within(self.arches(x, z), self.half_width - 0.36 - y)

    def load_space(self, x: Values, y: Values, z: Values) -> Values:
        along = between(x, 0.2 - self.length, self.cabin_end - 0.1)
        return within(along, y - self.half_width + 0.22, self.tail - 0.45 - z)

    def field(self, x: Values, y: Values, z: Values) -> Values:
        at = x, y, z
        ends = np.maximum(self.front(*at), self.back(*at))
        walls = within(ends, self.side(*at), rounding=1.3 * self.edge_radius)
        lower = within(walls, self.top(*at), rounding=0.75 * self.edge_radius)
        lower = within(lower, self.bottom(x, z), rounding=0.07)
        panes = np.maximum(self.windshield(*at), self.back_window(*at))
        cabin = within(panes, self.roof(*at), self.cabin_side(*at), rounding=0.11)
        cabin = within(cabin, self.belt - 0.12 - z, walls + 0.01)
        body = within(either(lower, cabin, rounding=0.03), -self.wheel_wells(*at), rounding=0.03)
        return within(body, -self.load_space(*at), rounding=0.03) if self.bed else body

    @property
    def cabin_end(self) -> float:
        return self.deck - self.length

    @property
    def bumper_top(self) -> float:
        """At the back."""
        return self.floor + (0.41 if self.bed else self.bumper) * (self.tail - self.floor)

    @property
    def _rise(self) -> float:
        return 0.8 * (self.tail - self.belt)

    def _outwards(self, y: Values) -> Values:
        return np.abs(y) / self.half_width

    def _pane(self, ahead: Values, z: Values, run: float) -> Values:
        rise = self.height - self.belt
        up = (z - self.belt) / rise
        return (ahead + run * (0.85 * up + 0.15 * up**2)) * rise / float(np.hypot(rise, run))
