"""Augmented training pictures for a DataLoader: the same changes as ours, made by Pillow."""

import random

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter
from torch import Tensor

from udapart_jax.data.augment import Augment
from udapart_jax.data.collection import Collection
from udapart_jax.parts import IGNORE, mirror_table


class Augmented(torch.utils.data.Dataset):
    """Batch after batch: its first half by the first augmentation, the rest by the second."""

    def __init__(
        self, data: Collection, augments: list[Augment], size: int, batch: int, steps: int
    ) -> None:
        self.files = [(item.path, item.labels.path) for item in data.items]
        self.augments, self.size, self.batch, self.steps = augments, size, batch, steps
        self.mirror = mirror_table(data.parts).tolist()

    def __len__(self) -> int:
        return self.batch * self.steps

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        how = self.augments[2 * (index % self.batch) // self.batch]
        picture, mask = map(Image.open, random.choice(self.files))
        flipped = random.random() < how.flip
        square, place = (self.size, self.size), self._place(how, picture.size, flipped)
        affine, smooth = Image.Transform.AFFINE, Image.Resampling.BILINEAR
        picture = picture.transform(square, affine, place, smooth, fillcolor=(128, 128, 128))
        mask = mask.point(self.mirror) if flipped else mask
        mask = mask.transform(square, affine, place, fillcolor=IGNORE)
        if how.colour:
            for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
                picture = change(picture).enhance(np.exp(_either_way(how.colour)))
        if how.blur:
            picture = picture.filter(ImageFilter.GaussianBlur(how.blur * random.random() ** 2))
        pixels = torch.from_numpy(np.array(picture))
        if how.noise:
            noise = torch.randn(pixels.shape).mul_(255 * how.noise * random.random() ** 2)
            pixels = noise.add_(pixels).clamp_(0, 255).byte()
        return pixels, torch.from_numpy(np.array(mask))

    def _place(self, how: Augment, sides: tuple[int, int], flipped: bool) -> list[float]:
        """From the square's pixels to the picture's."""
        fit = how.long_edge / max(sides) or how.short_edge / min(sides) or self.size / max(sides)
        stretch = np.exp(_either_way(how.stretch) * np.array([0.5, -0.5]))
        scale = fit * random.uniform(*how.scale) * stretch * [-1 if flipped else 1, 1]
        a = np.radians(_either_way(how.rotation))
        b = a + np.radians(_either_way(how.rotation / 2))
        matrix = np.array([[np.cos(a), -np.sin(b)], [np.sin(a), np.cos(b)]]) / scale[:, None]
        slack = np.abs(np.abs(scale) * sides - self.size) / 2
        centre = self.size / 2 + np.array([_either_way(room) for room in slack])
        return np.column_stack([matrix, np.array(sides) / 2 - matrix @ centre]).ravel().tolist()


def _either_way(most: float) -> float:
    return random.uniform(-most, most)
