"""A folder of photos of any size, matched piece by piece and written as a labelled folder."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, UInt8

from udapart_jax import cache, hosts, parallel, pieces
from udapart_jax.data.builders import decoded, name_skipped
from udapart_jax.data.collection import Collection, Item
from udapart_jax.data.labelled_folder import mask_names, origin_of, write_mask, write_parts
from udapart_jax.data.tables import write_csv
from udapart_jax.data.views import Example, Views, pasted
from udapart_jax.errors import InputError
from udapart_jax.matching.locator import Located, Locator
from udapart_jax.matching.matcher import Matched, Matcher, name_unmatched
from udapart_jax.matching.pool import Pool
from udapart_jax.matching.pseudo_labels import elected
from udapart_jax.matching.spline import Warp
from udapart_jax.parts import IGNORE
from udapart_jax.threads import in_threads

COLUMNS = "file", "prototype", "azimuth", "elevation", "score"


def write_matches(
    folder: Path,
    photos: Collection,
    locator: Locator,
    matcher: Matcher,
    long_edge: int,
    parts: tuple[str, ...],
    after_piece: Callable[[], None],
) -> int:
    """Returns how many matched. Any other photo gets no row, and a mask of IGNORE throughout."""
    paths = [folder / "masks" / name for name in mask_names([item.name for item in photos.items])]
    pool_labels = parallel.kept(matcher.pool_labels)

    def write_masks(indices: np.ndarray, matched: Matched, origin: str) -> None:
        left = np.flatnonzero([origin_of(paths[index]) != origin for index in indices])
        voted = parallel.spread(
            _elected, pool_labels, matched.take(left).fits(), warp=matcher.search.warp
        )
        labels = (one for batch in voted for one in np.asarray(batch))

        def write(pair: tuple[int, np.ndarray]) -> None:
            index = indices[pair[0]]
            mask = _mask(photos.items[index], pair[1], matched.take(pair[0]))
            write_mask(paths[index], mask, origin)

        for _ in in_threads(write, zip(left.tolist(), labels, strict=False)):
            pass
        after_piece()

    rows: dict[int, Matched] = {}
    unmatched = []
    hosts.from_leader(lambda: write_parts(folder, parts))
    for indices, matched, origin in _matched(photos, locator, matcher, long_edge):
        hosts.from_leader(lambda: write_masks(indices, matched, origin))  # noqa: B023
        unmatched += indices[~matched.good].tolist()
        rows |= {int(indices[n]): matched.take(n) for n in np.flatnonzero(matched.good).tolist()}
    if not rows and not unmatched:
        raise InputError(f"{photos.place}: holds no readable photo")
    name_unmatched([photos.items[index].name for index in sorted(unmatched)])
    by_name = {photos.items[index].name: rows[index] for index in sorted(rows)}
    hosts.from_leader(lambda: _write_tables(folder, by_name, matcher.pool))
    return len(rows)


def _matched(
    photos: Collection, locator: Locator, matcher: Matcher, long_edge: int
) -> Iterator[tuple[np.ndarray, Matched, str]]:
    """For each piece: its readable photos' indices, their matches, and a key for those."""

    def work(piece: pieces.Piece) -> dict[str, Any]:
        some = replace(photos, items=tuple(photos.items[index] for index in piece))
        code = cache.code_digest("data/photos.py")
        inputs = some.fingerprint(labels=False), long_edge
        key = cache.digest(*inputs, locator.key, matcher.key, code)

        def compute() -> pieces.Arrays:
            pictures, causes = decoded(some, long_edge)
            wholes = Views.whole(pictures)
            found = matcher(wholes, Located(**locator(wholes))) if len(wholes) else {}
            return found | {"causes": np.array(causes)}

        found = cache.arrays("matches", key, compute)
        return found | {"key": key, "causes": found["causes"].tolist()}

    # An accelerator searches one piece while the next are decoded.
    results = pieces.each(work, len(photos), "matching", 3 if parallel.has_accelerator() else 1)
    for piece, found in zip(pieces.cut(len(photos)), results, strict=True):
        causes, key = np.array(found.pop("causes")), found.pop("key")
        for index, cause in zip(piece, causes, strict=True):
            if cause:
                name_skipped(photos.items[index], cause)
        if found:
            yield piece[causes == ""], Matched(**found), key


def _elected(pool_labels: Array, fits: Example, warp: Warp) -> UInt8[Array, "b s s"]:
    elect = jax.vmap(partial(elected, side=pool_labels.shape[-1], warp=warp))
    return elect(pool_labels[fits["best"]], fits["warps"], fits["scores"])


def _mask(item: Item, labels: UInt8[np.ndarray, "s s"], one: Matched) -> UInt8[np.ndarray, "h w"]:
    if not one.good:
        return np.full(item.size(), IGNORE, np.uint8)
    return pasted(labels, one.windows, item.size(), outside=IGNORE if one.crowded else 0)


def _write_tables(folder: Path, matches: dict[str, Matched], pool: Pool) -> None:
    def row(name: str, winner: int, score: float) -> dict[str, object]:
        numbers = pool.azimuths.flat[winner], pool.elevations.flat[winner], score
        cells = (None if np.isnan(x) else round(float(x), 4) for x in numbers)
        return dict(zip(COLUMNS, (name, pool.item(winner).prototype or "", *cells), strict=True))

    rows = [row(name, one.best[0], one.scores[0]) for name, one in matches.items()]
    write_csv(folder / "matches.csv", rows, COLUMNS)
    with cache.replacing(folder / "warps.npz") as scratch:
        np.savez(
            scratch,
            files=np.array(list(matches), str),
            windows=np.reshape([one.windows for one in matches.values()], (-1, 4)),
            anchors=np.reshape([one.warps[0] for one in matches.values()], (-1, 25, 2)),
        )
