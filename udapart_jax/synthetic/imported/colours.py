"""Textures and vertex colours as one colour a face, which is all that the renderer takes."""

import numpy as np
from jaxtyping import Float, Int
from PIL import Image

from udapart_jax.synthetic.imported import pieces as p

_SHADES = 12  # for each piece
_ROUNDS = 5
_SMALLEST = 2e-4  # square metres: about two pixels of a training picture of a car
_CONTRAST = 0.15
# Barycentric: a triangle's four quarters, and ten points spread over it.
_QUARTERS = (
    np.array([[2, 0, 0], [1, 1, 0], [1, 0, 1], [0, 2, 0], [0, 1, 1], [0, 0, 2]])[
        [[0, 1, 2], [1, 3, 4], [2, 4, 5], [1, 4, 2]]
    ]
    / 2
)
_SPREAD = (np.array([(a, b, 3 - a - b) for a in range(4) for b in range(4 - a)]) + 1 / 3) / 4


def refined(corners: p.Corners, look: p.Look, budget: int) -> p.Corners:
    """Split the largest faces over which the texture varies, adding at most `budget` faces."""
    if look.texture is None:
        return corners
    done = []
    for _ in range(_ROUNDS):
        large = p.areas(corners) > _SMALLEST
        gain = np.zeros(len(corners))
        contrast = np.ptp(_samples(corners[large], look), axis=1).max(axis=1, initial=0)
        gain[large] = np.where(contrast > _CONTRAST, contrast * p.areas(corners[large]), 0)
        chosen = np.argsort(-gain, kind="stable")[: min(np.count_nonzero(gain), budget // 6)]
        budget -= 3 * len(chosen)
        done.append(np.delete(corners, chosen, axis=0))
        corners = (_QUARTERS @ corners[chosen, None]).reshape(-1, *corners.shape[1:])
    return np.concatenate([*done, corners])


def face_colours(corners: p.Corners, look: p.Look) -> Float[np.ndarray, "f 4"]:
    """sRGB and the texture's alpha."""
    colours = np.ones((len(corners), 4))
    if look.texture is not None:
        colours = _samples(corners, look).mean(axis=1)
    colours[:, :3] *= corners[..., p.TINT].mean(axis=1) * (look.colour or (1, 1, 1))
    return colours


def few_shades(
    colours: Float[np.ndarray, "f 3"],
) -> tuple[Float[np.ndarray, "shades 3"], Int[np.ndarray, " f"]]:
    strip = Image.fromarray(np.rint(255 * colours.clip(0, 1)).astype(np.uint8)[None])
    reduced = strip.quantize(_SHADES, Image.Quantize.MAXCOVERAGE, kmeans=1)
    used, index = np.unique(np.asarray(reduced)[0], return_inverse=True)
    return np.reshape(reduced.getpalette() or [], (-1, 3))[used] / 255, index


def _samples(corners: p.Corners, look: p.Look) -> Float[np.ndarray, "f 10 4"]:
    assert look.texture is not None
    height, width, _ = look.texture.shape
    u, v = (_SPREAD @ corners[..., p.UV] % 1).transpose(2, 0, 1)
    rows, columns = height - 1 - (v * height).astype(int) % height, (u * width).astype(int) % width
    return look.texture[rows, columns] / np.float32(255)
