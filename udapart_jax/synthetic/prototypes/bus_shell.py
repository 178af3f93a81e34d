"""The shape of a bus's left half: one wall, bent round the corners and over into the roof.

A place on the wall is (s, z): s runs in metres from the middle of the front, along the left side,
to the middle of the back. The front is at x = 0.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.fields import disc, either
from udapart_jax.synthetic.mesh import Mesh, Values
from udapart_jax.synthetic.shapes import points, sheet

_LAYER = 0.003  # the thickness of one layer of decals
_COLUMNS = 170


@dataclass(frozen=True)
class Shell:
    style: Literal["city", "coach", "double-decker", "school"]
    length: float
    height: float
    floor: float
    sill: float  # the side windows' lower edge
    lintel: float  # and their upper edge
    dash: float  # the windshield's lower edge
    front_overhang: float
    back_overhang: float
    corner: float  # the radius seen from above
    eaves: float  # the radius where wall meets roof
    rake: float  # how far the top of the front leans back
    bow: float  # how far the front's corners lie behind its middle
    half_width: float = 1.25
    wheel_radius: float = 0.5

    @property
    def front_end(self) -> float:
        """The s of the middle of the front corner."""
        return self.half_width - self.corner * (1 - np.pi / 4)

    @property
    def girth(self) -> float:
        """The s of the middle of the back."""
        return self.along(self.length) + self.along(0)

    @property
    def axles(self) -> tuple[float, float]:
        """How far behind the front."""
        return self.front_overhang, self.length - self.back_overhang

    def along(self, behind: float) -> float:
        """The s of a place on the side, so far behind the front."""
        return behind + self.half_width - self.corner * (2 - np.pi / 2)

    def arches(self, s: Values, z: Values) -> Values:
        radius = self.wheel_radius
        return either(*(disc(s, z, (self.along(at), radius), radius + 0.08) for at in self.axles))

    def place(self, s: Values, layer: Values, z: Values) -> np.ndarray:
        """Above the eaves z goes on over the roof, so the wall can be drawn flat."""
        first = self.half_width - self.corner
        second = self.along(self.length - self.corner)
        turn = sum(np.clip((s - start) / self.corner, 0, np.pi / 2) for start in (first, second))
        x = -self.corner - np.clip(s - self.along(self.corner), 0, self.length - 2 * self.corner)
        y = np.minimum(np.minimum(s, self.girth - s), first)
        over = np.clip((z - self.height) / self.eaves + 1, 0, np.pi / 2)
        z = np.minimum(z, self.height - self.eaves) + (self.eaves + _LAYER * layer) * np.sin(over)
        out = self.corner - self.eaves + (self.eaves + _LAYER * layer) * np.cos(over)
        x, y = x + out * np.cos(turn), y + out * np.sin(turn)
        up = np.maximum(z - 1, 0) / (self.height - 1)
        ahead, behind = np.clip(1 + x / 1.5, 0, 2), np.clip(1 - (x + self.length) / 1.5, 0, 2)
        bulge = self.bow * (y / self.half_width) ** 2
        x = x - ahead * (self.rake * up**1.7 + bulge) + behind * (0.1 * up**2 + 0.3 * bulge)
        return points(x, y * (1 - 0.04 * up**2), z)

    @property
    def top(self) -> float:
        """The z at which the flat wall has become level."""
        return self.height + self.eaves * (np.pi / 2 - 1)

    def wall(self, material: m.Material) -> Mesh:
        """Still flat."""
        s, z = np.linspace(0, self.girth, _COLUMNS), np.linspace(self.floor, self.top, 30)
        return sheet(points(s, 0, z[:, None]), "frame_left", material)

    def lid(self, material: m.Material) -> Mesh:
        """Level, from the wall in to the centre plane."""
        s = np.linspace(0, self.girth, _COLUMNS)
        edge = self.place(s, 0 * s, np.full_like(s, self.top))
        return sheet(np.stack([edge, edge * (1, 0, 1)]), "roof", material)
