"""Matching the subjects of some photos to the pool."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, UInt8
from ml_collections import ConfigDict

from udapart_jax import cache, parallel
from udapart_jax.data.collection import listing
from udapart_jax.data.loader import Columns, in_order
from udapart_jax.data.views import Example, Views
from udapart_jax.features import Draw, Encoder, encoded
from udapart_jax.matching import locate, similarity
from udapart_jax.matching.locator import Located
from udapart_jax.matching.pool import Pool
from udapart_jax.matching.search import Search, match_prepared
from udapart_jax.pieces import Arrays
from udapart_jax.plugins import Plugins
from udapart_jax.progress import log

# A few photos' mean feature is their own content, not their domain's: lean on the pool's mean.
MEAN_PRIOR = 10


class Matched(NamedTuple):
    windows: Float[np.ndarray, "n 4"]  # round the subject
    good: Bool[np.ndarray, " n"]
    crowded: Bool[np.ndarray, " n"]  # another subject lies outside the window
    best: Int[np.ndarray, "n keep"]  # candidates in the pool
    scores: Float[np.ndarray, "n keep"]
    warps: Float[np.ndarray, "n keep 25 2"]

    def take(self, indices: np.ndarray | int) -> "Matched":
        return Matched(*(array[indices] for array in self))

    def fits(self) -> Iterator[Example]:
        """In batches, for a vote."""
        fits = Columns({"best": self.best, "warps": self.warps, "scores": self.scores})
        return in_order(fits, parallel.batch_size(len(fits)))


class _Candidates(NamedTuple):
    features: Float[Array, "k h w c"]
    vehicle: Bool[Array, "k h w"]
    mean: Float[Array, " c"]
    centred: similarity.Pool


@dataclass(frozen=True)
class Matcher:
    encoder: Encoder
    pool: Pool
    candidates: _Candidates
    settings: ConfigDict
    search: Search
    with_viewpoints: bool
    key: str

    @classmethod
    def of(
        cls, pool: Pool, config: ConfigDict, with_viewpoints: bool, plugins: Plugins
    ) -> "Matcher":
        encoder, settings = Encoder.of(config, "match"), config.match
        candidates = _prepared(*pool.cells(encoder), settings.centre, encoder.dtype)
        code = cache.code_digest("matching", "data/views.py")
        angles = with_viewpoints and (pool.azimuths, pool.elevations)
        own = plugins.key if plugins.search else None
        key = cache.digest(encoder.key, pool.views.key, settings, angles, own, code)
        keep = min(settings.search.keep, len(pool.views))
        search = Search(**{**settings.search, "keep": keep, **plugins.search})
        return cls(encoder, pool, parallel.kept(candidates), settings, search, with_viewpoints, key)

    @property
    def pool_labels(self) -> UInt8[np.ndarray, "candidates s s"]:
        return self.pool.labels(self.encoder.size)

    def __call__(self, wholes: Views, located: Located, keep: bool = False) -> Arrays:
        """The fields of `Matched`, for one piece. `keep` caches its features."""
        count, settings = len(wholes), self.settings
        crops = Draw(wholes.within(located.windows).at(self.encoder.size))
        features = [batch["encoded"] for batch in encoded(self.encoder, crops, keep)]
        mean = np.asarray(self.candidates.mean)
        if settings.centre:
            means = parallel.unbatched(parallel.spread(_means, None, features), count)
            mean = (means.sum(axis=0) + MEAN_PRIOR * mean) / (count + MEAN_PRIOR)

        known = (item.viewpoint if self.with_viewpoints else None for item in wholes.items)
        allowed = Columns(
            {"allowed": np.stack([self.pool.allowed(view).ravel() for view in known])}
        )
        batches = zip(features, in_order(allowed, len(features[0])), strict=True)
        fits = parallel.spread(_match, (self.candidates, mean), batches, search=self.search)
        resemblance, best, scores, warps = parallel.unbatched(fits, count)
        alike = resemblance >= settings.min_resemblance
        if settings.min_score > -1:  # A user's own similarity may go lower.
            alike &= scores[:, 0] >= settings.min_score
        return Matched(
            located.windows, located.found & alike, located.crowded, best, scores, warps
        )._asdict()


def name_unmatched(names: Sequence[str]) -> None:
    if names:
        message = "no good match, so no pseudo-label, for %d of the photos: %s"
        log.info(message, len(names), listing(names))


@partial(jax.jit, static_argnums=(2, 3))
def _prepared(features: Array, vehicle: Array, centre: bool, dtype: DTypeLike) -> _Candidates:
    mean = _means(None, features).mean(axis=0) * centre
    centred = (features - mean[None, None, None]).astype(dtype)
    return _Candidates(features, vehicle, mean, similarity.prepare(centred))


def _means(_: None, features: Float[Array, "b h w c"]) -> Float[Array, "b c"]:
    return features.mean(axis=(1, 2), dtype=jnp.float32)


def _match(
    whole: tuple[_Candidates, Array], batch: tuple[Array, dict[str, Array]], search: Search
) -> tuple[Array, ...]:
    (candidates, mean), (features, known) = whole, batch
    centred = features - mean[None, None, None]
    found = match_prepared(centred, candidates.centred, known["allowed"], search)
    winners = found.best[:, 0]
    resemblance = jax.vmap(locate.resemblance)(
        features, candidates.features[winners], candidates.vehicle[winners]
    )
    return resemblance, found.best, found.best_scores, found.warps
