"""What else a user's loss may read of a photo: its confidence, its matched render, the warp.

They are known for the subject's crop. Each example says where its cells lie in its photo, so they
follow any framing and augmentation.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from udapart_jax.data.loader import Source
from udapart_jax.data.views import Example, Views
from udapart_jax.training.feed import Domain

# These lie over the crop, and have these values outside it. A warp of 2 lies outside the render.
MAPS = {"confidence": 1.0, "warp": 2.0}


@dataclass(frozen=True)
class _Detailed:
    source: Source
    rows: Mapping[int, int]  # by picture
    details: Mapping[str, Any]

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Example:
        example = self.source[index]
        row = self.rows[int(example["picture"])]
        return example | {name: values[row] for name, values in self.details.items()}


def with_details(domain: Domain, crops: Views, details: Mapping[str, Any]) -> Domain:
    rows = {int(picture): row for row, picture in enumerate(crops.indices)}
    known = {**details, "crop": crops.windows.astype("f4")}

    def prepare(key: Array, raw: Example) -> Example:
        example, window, crop = domain.prepare(key, raw), raw["window"][:, None, None], raw["crop"]
        shares = (jnp.moveaxis(example["places"], -1, 0) + 1) / 2
        in_photo = window[:2] + shares * (window[2:] - window[:2])
        in_crop = (in_photo - crop[:2, None, None]) / (crop[2:] - crop[:2])[:, None, None]
        return {name: x for name, x in example.items() if name not in known} | {
            name: _sampled(raw[name], in_crop, MAPS[name]) if name in MAPS else raw[name]
            for name in details
        }

    return Domain([_Detailed(s, rows, known) for s in domain.sources], domain.batch, prepare)


def _sampled(
    plane: Float[Array, "g g ..."], shares: Float[Array, "2 s s"], outside: float
) -> Array:
    x, y = jnp.floor(shares * len(plane)).astype(jnp.int32)
    return plane.at[y, x].get(mode="fill", fill_value=outside, wrap_negative_indices=False)
