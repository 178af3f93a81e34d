"""Drawing one individual of a prototype."""

from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

T = TypeVar("T")


def one_of(rng: Generator, *choices: T) -> T:
    return choices[rng.integers(len(choices))]


def varied(rng: Generator, sizes: T, usual: float, **spread: float) -> T:
    """A dataclass with each float off by up to a share: the `usual` one, or its own `spread`."""
    record: Any = sizes
    changed = {
        field.name: getattr(record, field.name)
        * (1 + spread.get(field.name, usual) * rng.uniform(-1, 1))
        for field in fields(record)
        if field.type is float
    }
    return replace(record, **changed)


def shaken(rng: Generator, numbers: ArrayLike, reach: ArrayLike) -> np.ndarray:
    """Each number moved by up to `reach`."""
    return np.asarray(numbers) + np.asarray(reach) * rng.uniform(-1, 1, np.shape(numbers))
