"""Where things lie on a motorbike, in metres. The back axle is at x = 0."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from udapart_jax.synthetic.shapes import points


@dataclass(frozen=True)
class Layout:
    style: Literal["naked", "sports", "cruiser", "dirt"]
    wheelbase: float
    front_radius: float
    back_radius: float
    tyre_width: float  # at the back
    rake: float  # the fork's angle from upright, in degrees
    head_height: float  # of the top of the fork
    seat_height: float
    tail_rise: float  # of the tail above the seat
    overhang: float  # of the tail behind the back axle
    clearance: float  # under the engine
    tank_half_width: float
    bar_rise: float
    bar_half_width: float

    def on_fork(self, height: float, y: float = 0.0) -> np.ndarray:
        setback = (height - self.front_radius) * np.tan(np.radians(self.rake))
        return np.array([self.wheelbase - setback, y, height])

    @property
    def head(self) -> np.ndarray:
        return self.on_fork(self.head_height)

    @property
    def grip(self) -> np.ndarray:
        """The middle of the left one."""
        return self.head + points(-0.05 - 0.7 * self.bar_rise, self.bar_half_width, self.bar_rise)

    @property
    def engine(self) -> np.ndarray:
        """The middle of the crankcase."""
        return np.array([0.5 * self.wheelbase, 0, self.clearance + 0.16])

    @property
    def seat_nose(self) -> float:
        return float(self.head[0]) - (0.42 if self.style == "dirt" else 0.55)

    @property
    def peg(self) -> np.ndarray:
        """The left footrest."""
        ahead = {"cruiser": 0.25, "sports": -0.3}.get(self.style, -0.17)
        return self.engine + points(ahead, 0.25, -0.02)
