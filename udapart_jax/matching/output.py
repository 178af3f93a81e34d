"""Matches as a labelled folder."""

from functools import partial
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array

from udapart_jax import cache
from udapart_jax.data.labelled_folder import mask_names, write_mask, write_parts
from udapart_jax.data.viewpoints import write_csv
from udapart_jax.data.views import pasted
from udapart_jax.matching.pool import Pool
from udapart_jax.matching.pseudo_labels import vote
from udapart_jax.matching.stages import Matched
from udapart_jax.parts import IGNORE
from udapart_jax.progress import progress

COLUMNS = "file", "prototype", "azimuth", "elevation", "score"


def write_matches(folder: Path, matched: Matched, pool: Pool, parts: tuple[str, ...]) -> None:
    """A photo with no good match gets no row, and a mask that is IGNORE throughout."""
    crops, items = matched.crops, matched.crops.pictures.items
    place_of = {int(index): place for place, index in enumerate(crops.indices)}
    names = mask_names([item.name for item in items])
    for index, item in enumerate(progress(items, "writing masks")):
        if (place := place_of.get(index)) is None:
            mask = np.full(item.size(), IGNORE, np.uint8)
        else:
            fit = matched.pool_labels[matched.best[place]], matched.warps[place]
            labels = np.asarray(_voted(*fit, matched.scores[place], len(parts)), np.uint8)
            outside = IGNORE if matched.crowded[place] else 0
            mask = pasted(labels, crops.windows[place], item.size(), outside)
        write_mask(folder / "masks" / names[index], mask)

    files, winners = [items[index].name for index in crops.indices], matched.best[:, 0]
    prototypes = [pool.item(winner).prototype or "" for winner in winners]
    numbers = pool.azimuths.ravel()[winners], pool.elevations.ravel()[winners], matched.scores[:, 0]
    cells = ([None if np.isnan(x) else round(float(x), 4) for x in column] for column in numbers)
    rows = [
        dict(zip(COLUMNS, row, strict=True)) for row in zip(files, prototypes, *cells, strict=True)
    ]
    write_csv(folder / "matches.csv", rows, COLUMNS)
    with cache.replacing(folder / "warps.npz") as scratch:
        np.savez(
            scratch, files=np.array(files, str), windows=crops.windows, anchors=matched.warps[:, 0]
        )
    write_parts(folder, parts)


@partial(jax.jit, static_argnums=3)
def _voted(labels: Array, warps: Array, scores: Array, parts: int) -> Array:
    return vote(labels, warps, scores, labels.shape[-1], parts).argmax(axis=-1)
