"""Locating and matching a whole set of photos, streamed through the pure functions in chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, UInt8
from ml_collections import ConfigDict
from PIL import Image

from udapart_jax import cache, parallel
from udapart_jax.data.builders import Prepared
from udapart_jax.data.collection import Item, Viewpoint, listing
from udapart_jax.data.loader import Columns, in_order
from udapart_jax.data.views import Views
from udapart_jax.errors import InputError
from udapart_jax.features import Draw, Encoder, encoded, fill
from udapart_jax.matching import locate
from udapart_jax.matching.pool import Pool
from udapart_jax.matching.search import Search, match
from udapart_jax.parts import IGNORE
from udapart_jax.progress import log, progress
from udapart_jax.synthetic.scenery import Picture

LEAST_CELLS = 4  # in a subject
STRIP_HEIGHT = 0.1  # the least that is of use, as a share of a photo's
OVERHANG = 0.2  # of a given box, as a share of its photo
MOST_STRIPS = 400
# A few photos' mean feature is their own content, not their domain's: lean on the pool's mean.
MEAN_PRIOR = 10


class Located(NamedTuple):
    windows: Float[np.ndarray, "n 4"]  # round the main subject
    extents: Float[np.ndarray, "n 4"]  # round every subject
    found: Bool[np.ndarray, " n"]


@dataclass(frozen=True)
class Matched:
    """The photos that have a good match, cropped to their subject."""

    crops: Views
    crowded: Bool[np.ndarray, " n"]  # another subject lies outside the crop
    best: Int[np.ndarray, "n keep"]  # candidates in the pool
    scores: Float[np.ndarray, "n keep"]
    warps: Float[np.ndarray, "n keep 25 2"]
    pool_labels: UInt8[np.ndarray, "candidates s s"]


def locate_photos(photos: Prepared, pool: Pool, config: ConfigDict) -> Located:
    encoder = Encoder.of(config, "locate")
    renders = Draw(pool.views.at(encoder.size))
    known = encoded(encoder, renders, "encoding the pool")["encoded"]
    probe = locate.fit_probe(known, _vehicle_cells(renders, known.shape[1]))

    whole = encoded(encoder, Draw(Views.whole(photos).at(encoder.size)), "locating")["encoded"]
    count = len(photos)
    located = Located(np.empty((count, 4)), np.empty((count, 4)), np.empty(count, bool))
    for place, batch in in_order(Columns({"features": whole}), 16):
        found = _locate(batch["features"], probe, config.locate.threshold, config.subjects == "all")
        for array, values in zip(located, found, strict=True):
            fill(array, place, values)
    for index, item in enumerate(photos.items):
        if (given := given_window(item)) is not None:
            located.windows[index] = located.extents[index] = given
            located.found[index] = True
    return located


def given_window(item: Item) -> Float[Array, " 4"] | None:
    """Round the box that the user gave, if any. It may stick out a little."""
    if item.box is None:
        return None
    height, width = item.size()
    box = jnp.array(item.box) / jnp.array([width, height] * 2)
    if (
        box.min() < -OVERHANG
        or box.max() > 1 + OVERHANG
        or not (box[:2] < 1).all() & (box[2:] > 0).all()
    ):
        raise InputError(
            f"{item.path}: its box {item.box} lies outside its {width}×{height} pixels; "
            "was the photo resized?"
        )
    return locate.with_margin(box)


def scenery(photos: Prepared, located: Located, width: int) -> list[Picture]:
    """Strips from above and below the subjects, for renders' backgrounds."""
    strips = []
    for index in np.flatnonzero(located.found)[: MOST_STRIPS // 2]:
        picture, (_, top, _, bottom) = photos[index]["image"], located.extents[index]
        thinning = max(1, picture.shape[1] // width)
        for start, end in ((0, top), (bottom, 1)):
            strip = picture[int(start * len(picture)) : int(end * len(picture))]
            if end - start >= STRIP_HEIGHT and len(strip) >= 8 * thinning:
                strips.append(np.asarray(Image.fromarray(strip).reduce(thinning)))
    return strips


def match_photos(
    photos: Prepared,
    located: Located,
    pool: Pool,
    config: ConfigDict,
    viewpoints: Sequence[Viewpoint | None],
) -> Matched:
    encoder, settings = Encoder.of(config, "match"), config.match
    crops = Draw(Views(photos, np.arange(len(photos)), located.windows, encoder.size))
    renders = Draw(pool.views.at(encoder.size))
    allowed = np.stack([pool.allowed(viewpoint) for viewpoint in viewpoints])

    def build(folder: Path) -> None:
        features = encoded(encoder, crops, "encoding the subjects")["encoded"]
        candidates = encoded(encoder, renders, "encoding the pool")["encoded"]
        found = _search(features, candidates, allowed, settings, encoder.dtype)
        vehicle, winners = _vehicle_cells(renders, candidates.shape[1]), found["best"][:, 0]
        pairs = zip(features, winners, strict=True)
        alike = [locate.resemblance(photo, candidates[n], vehicle[n]) for photo, n in pairs]
        np.savez(folder / "matches", allow_pickle=False, resemblance=np.array(alike), **found)

    inputs = encoder.key, crops.views.key, renders.views.key, allowed, settings
    key = cache.digest(*inputs, cache.code_digest("matching", "data/views.py"))
    with np.load(cache.cached("matches", key, build) / "matches.npz") as stored:
        best, scores, warps = stored["best"], stored["best_scores"], stored["warps"]
        good = np.flatnonzero(located.found & (stored["resemblance"] >= settings.min_resemblance))

    _name_unmatched([photos.items[i] for i in np.setdiff1d(np.arange(len(photos)), good)])
    return Matched(
        Views(photos, good, located.windows[good]),
        (located.windows != located.extents).any(axis=1)[good],
        best[good],
        scores[good],
        warps[good],
        _labels(renders, encoder.size),
    )


def _labels(renders: Draw, side: int) -> UInt8[np.ndarray, "n side side"]:
    return renders.labels(renders.views.side, side, renders.views.pictures.parts or ())


def _vehicle_cells(renders: Draw, side: int) -> Bool[np.ndarray, "n side side"]:
    """A cell counts if a third of it is vehicle, so that thin frames and wings do."""
    fine = _labels(renders, 4 * side) % IGNORE > 0
    return fine.reshape(-1, side, 4, side, 4).mean(axis=(2, 4)) > 1 / 3


@partial(jax.jit, static_argnums=3)
def _locate(
    features: Float[Array, "n h w c"], probe: locate.Probe, threshold: float, every: bool
) -> Located:
    def one(cells: Array) -> tuple[Array, Array, Array]:
        found = locate.subjects(probe(cells) > threshold, every)
        windows = (locate.with_margin(locate.box(mask)) for mask in found)
        return *windows, found.main.sum() >= LEAST_CELLS  # type: ignore[return-value]

    return Located(*jax.vmap(one)(features))  # type: ignore[arg-type]


def _search(
    photos: Float[np.ndarray, "n h w c"],
    pool: Float[np.ndarray, "candidates h w c"],
    allowed: Bool[np.ndarray, "n prototypes views"],
    settings: ConfigDict,
    dtype: DTypeLike,
) -> dict[str, np.ndarray]:
    photo_mean = pool_mean = np.zeros(pool.shape[-1], np.float32)
    if settings.centre:
        pool_mean, own = (x.mean(axis=(0, 1, 2), dtype=np.float64) for x in (pool, photos))
        photo_mean = (len(photos) * own + MEAN_PRIOR * pool_mean) / (len(photos) + MEAN_PRIOR)
    centred = pool - pool_mean.astype(np.float32)
    candidates = jnp.asarray(centred.reshape(*allowed.shape[1:], *pool.shape[1:]), dtype)
    search = Search(**{**settings.search, "keep": min(settings.search.keep, len(pool))})
    chunk = min(len(photos), 256 if parallel.has_accelerator() else 50)

    results: dict[str, list[np.ndarray]] = {"best": [], "best_scores": [], "warps": []}
    with progress(None, "matching", len(photos)) as bar:
        for place, batch in in_order(Columns({"features": photos, "allowed": allowed}), chunk):
            features = batch["features"] - photo_mean.astype(np.float32)
            found = match(features, candidates, batch["allowed"], search)
            for name, chunks in results.items():
                chunks.append(np.asarray(getattr(found, name)))
            bar.update(place.stop - place.start)
    return {name: np.concatenate(chunks)[: len(photos)] for name, chunks in results.items()}


def _name_unmatched(items: Sequence[Item]) -> None:
    if items:
        names = listing([item.name for item in items])
        log.info("no good match, so no pseudo-label, for %d of the photos: %s", len(items), names)
