"""A pinhole camera that looks at a vehicle.

Azimuth is PASCAL3D+'s, in degrees: 0 shows the front, 90 the vehicle's left side. A picture is a
window (left, top, right, bottom) on the plane one metre before the camera, v growing downwards.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from udapart_jax.synthetic.mesh import unit

Window = Float[np.ndarray, " 4"]


class Camera(NamedTuple):
    position: Float[np.ndarray, " 3"]
    axes: Float[np.ndarray, "3 3"]  # rows: right, down, forward

    @classmethod
    def facing(
        cls,
        target: Float[np.ndarray, " 3"],
        azimuth: float,
        elevation: float,
        distance: float,
        roll: float = 0.0,
    ) -> "Camera":
        turn = Rotation.from_euler("ZYX", [azimuth, -elevation, roll], degrees=True)
        axes = turn.apply([[0, 1, 0], [0, 0, -1], [-1, 0, 0]])
        return cls(target - distance * axes[2], axes)

    def outline(self, points: Float[np.ndarray, "n 3"]) -> Window:
        """The smallest window that shows all the points."""
        seen = self.axes @ (points - self.position).T
        flat = seen[:2] / seen[2]
        return np.concatenate([flat.min(axis=1), flat.max(axis=1)])

    def rays(self, window: Window, height: int, width: int) -> Float[np.ndarray, "h w 3"]:
        """Unit directions through the pixel centres."""
        left, top, right, bottom = window
        u = left + (right - left) * (np.arange(width) + 0.5) / width
        v = top + (bottom - top) * (np.arange(height) + 0.5) / height
        across = (u[:, None] * self.axes[0]).astype(np.float32)
        down = (v[:, None] * self.axes[1] + self.axes[2]).astype(np.float32)
        return unit(down[:, None] + across[None])
