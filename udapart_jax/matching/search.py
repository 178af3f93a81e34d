"""The search: fit a spline from each photo to each render of the pool, and keep the best fits."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from udapart_jax import parallel
from udapart_jax.matching import similarity, spline
from udapart_jax.matching.similarity import Pool

VOLUME_BYTES = 2**31  # Of correlation volumes held at once on an accelerator.

_dot = partial(jnp.matmul, precision="highest")


@dataclass(frozen=True)
class Search:
    """Adam takes `steps` at `rate`, on the mean cosine less `bending` times the bending energy.

    `prune` holds pairs (after this many steps, go on with this many candidates); without any, the
    search is exhaustive. Until the first pruning, fits see only every second row and column of the
    photo, which saves most of the work on the candidates that it drops.

    With a `similarity` or `warp` of your own, the features themselves are warped, which is far
    slower. A similarity takes the photo's cells [n, c] and the warped render's, and gives [n].
    """

    steps: int = 50
    rate: float = 0.02
    bending: float = 0.0
    keep: int = 1
    prune: tuple[tuple[int, int], ...] = ()
    similarity: Callable[[Array, Array], Array] = field(default=similarity.cosine, repr=False)
    warp: spline.Warp = field(default=spline.warp_grid, repr=False)

    @property
    def is_usual(self) -> bool:
        return (self.similarity, self.warp) == (similarity.cosine, spline.warp_grid)

    def __post_init__(self) -> None:
        # Settings read from JSON come as lists, which jit cannot hash.
        object.__setattr__(self, "prune", tuple((step, count) for step, count in self.prune))
        stops = [0, *(step for step, _ in self.prune), self.steps]
        counts = [*(count for _, count in self.prune), self.keep, 1]
        if stops != sorted(stops) or counts != sorted(counts, reverse=True):
            raise ValueError(
                f"{self}: prune needs steps that rise from 0 to `steps`, "
                "and survivors that fall to no fewer than `keep`, itself at least 1"
            )


class Matches(NamedTuple):
    """Where fewer than `keep` candidates are allowed, the spare places have a score of -inf."""

    scores: Float[Array, "n prototypes views"]  # Mean cosine; -inf where not allowed or pruned.
    best: Int[Array, "n keep"]  # prototype × views + view, best first.
    best_scores: Float[Array, "n keep"]
    warps: Float[Array, "n keep 25 2"]
    similarity: Float[Array, "n keep h w"]  # Each cell's cosine under its warp.


@partial(jax.jit, static_argnames="settings")
def match(
    photo_features: Float[ArrayLike, "n h w c"],
    pool_features: Float[ArrayLike, "prototypes views rows columns c"],
    allowed: Bool[ArrayLike, "n prototypes views"] | None = None,
    settings: Search = Search(),
) -> Matches:
    """Each photo's best renders and the warps onto them (Liu et al., 2022, section 4.2).

    A pool in bfloat16 is multiplied in bfloat16, which is twice as fast where the hardware has it;
    any other in float32. Working memory does not grow with the number of photos, provided they are
    float16 or float32: on a CPU, XLA widens a bfloat16 array whole. Gradients of the scores reach
    the features at the fitted warps, not through the fitting.

        found = match(photos, pool, settings=Search(keep=5, prune=((5, 12),)))
        labels = spline.warp_labels(pool_labels[found.best[0, 0]], found.warps[0, 0], 224, 224)
    """
    photos, pool = jnp.asarray(photo_features), jnp.asarray(pool_features)
    _check(photos, pool, settings)
    shape = (len(photos), *pool.shape[:2])
    renders = pool.reshape(-1, *pool.shape[2:])
    mask = jnp.broadcast_to(True if allowed is None else allowed, shape).reshape(-1, len(renders))
    found = match_prepared(photos, similarity.prepare(renders), mask, settings)
    return found._replace(scores=found.scores.reshape(shape))


def match_prepared(
    photos: Float[Array, "n h w c"], pool: Pool, allowed: Bool[Array, "n k"], settings: Search
) -> Matches:
    """`match`, for a pool that is prepared once for many calls. The scores are [n, k]."""
    chunk = max(1, VOLUME_BYTES // (4 * math.prod((*photos.shape[1:3], *pool.cells.shape[:-1]))))
    return jax.lax.map(
        lambda pair: _match_photo(pair[0], pair[1], pool, settings),
        (photos, allowed),
        # A CPU takes one photo at a time, to stay within its caches.
        batch_size=chunk if parallel.has_accelerator() and settings.is_usual else None,
    )


class _Fits(NamedTuple):
    """Fits under way, or under `vmap` one of them."""

    render: Int[Array, "*k"]  # Its place in the scene.
    anchors: Float[Array, "*k 25 2"]
    state: optax.OptState


class _Scene(NamedTuple):
    """Some cells of one photo, against some renders."""

    volume: Float[Array, "n k rows columns"]
    products: Float[Array, "k rows-1 columns-1 9"]
    basis: Float[Array, "n 25"]

    @classmethod
    def of(cls, photo: Float[Array, "h w c"], pool: Pool, stride: int) -> "_Scene":
        cells = photo[::stride, ::stride].reshape(-1, photo.shape[-1])
        basis = spline.basis(*photo.shape[:2])[::stride, ::stride].reshape(-1, spline.ANCHORS)
        return cls(similarity.correlation(cells, pool), pool.products, jnp.asarray(basis))

    def scores(self, fit: _Fits) -> Float[Array, " n"]:
        return similarity.cosines(self.volume, self.products, fit.render, *self._positions(fit))

    def gain(self, fit: _Fits) -> Float[Array, "25 2"]:
        """The gradient of the mean score.

        A cell's cosine depends on its own position alone, so two forward derivatives give it whole.
        Reverse mode stores every gathered value, and takes a CPU twice as long.
        """
        cosines = partial(similarity.cosines, self.volume, self.products, fit.render)
        x, y = self._positions(fit)
        along_x = jax.jvp(lambda x: cosines(x, y), [x], [jnp.ones_like(x)])[1]
        along_y = jax.jvp(lambda y: cosines(x, y), [y], [jnp.ones_like(y)])[1]
        return jnp.stack([_dot(along_x, self.basis), _dot(along_y, self.basis)], axis=-1) / len(x)

    def _positions(self, fit: _Fits) -> list[Array]:
        return [_dot(fit.anchors[:, axis], self.basis.T) for axis in range(2)]


class _WarpedScene(NamedTuple):
    """The same, for any similarity and warp."""

    photo: Float[Array, "h w c"]
    pool: Pool
    stride: int
    settings: Search

    def scores(self, fit: _Fits) -> Float[Array, " n"]:
        height, width, channels = self.photo.shape
        render, some = self.pool.cells[fit.render], np.s_[:: self.stride, :: self.stride]
        warped = spline.warp_features(render, fit.anchors, height, width, self.settings.warp)
        cells = (x[some].reshape(-1, channels) for x in (similarity.unit(self.photo), warped))
        return self.settings.similarity(*cells)

    def gain(self, fit: _Fits) -> Float[Array, "25 2"]:
        return jax.grad(lambda x: self.scores(fit._replace(anchors=x)).mean())(fit.anchors)


def _check(photos: Array, pool: Array, settings: Search) -> None:
    if photos.ndim != 4 or pool.ndim != 5 or photos.shape[-1] != pool.shape[-1]:
        raise ValueError(
            "match needs photos [n, h, w, c] and a pool [prototypes, views, rows, columns, c], "
            f"not {photos.shape} and {pool.shape}"
        )
    if min(pool.shape[2:4]) < 2:
        raise ValueError(f"the pool's features need 2×2 cells or more, not {pool.shape[2:4]}")
    if settings.keep > pool.shape[0] * pool.shape[1]:
        raise ValueError(f"cannot keep {settings.keep} of a pool of {pool.shape[:2]} renders")


def _match_photo(
    photo: Float[Array, "h w c"], allowed: Bool[Array, " k"], pool: Pool, settings: Search
) -> Matches:
    total = len(allowed)
    anchors = jnp.tile(spline.identity(), (total, 1, 1))
    fits = _Fits(jnp.arange(total), anchors, jax.vmap(optax.adam(settings.rate).init)(anchors))
    stops = [(step, count) for step, count in settings.prune if count < total]
    stops.append((settings.steps, settings.keep))

    scene_of: Any = _Scene.of if settings.is_usual else partial(_WarpedScene, settings=settings)
    done = 0
    for index, (stop, survivors) in enumerate(stops):
        if index == 0:
            scene = scene_of(photo, pool, stride=2 if len(stops) > 1 else 1)
            alive = fits.render
        elif index == 1:
            scene = scene_of(photo, _pick(pool, alive), stride=1)
            fits = fits._replace(render=jnp.arange(len(alive)))
        advance = partial(_advance, scene=scene, steps=stop - done, settings=settings)
        fits, cosines = jax.vmap(advance)(fits)
        means = jnp.where(allowed[alive], cosines.mean(axis=-1), -jnp.inf)
        scores = jnp.full(total, -jnp.inf).at[alive].set(means)
        best_scores, order = jax.lax.top_k(means, survivors)
        alive, fits, cosines = _pick((alive, fits, cosines), order)
        done = stop
    return Matches(scores, alive, best_scores, fits.anchors, cosines.reshape(-1, *photo.shape[:2]))


def _pick(tree: Any, indices: Int[Array, " m"]) -> Any:
    return jax.tree.map(lambda values: jnp.take(values, indices, axis=0, mode="clip"), tree)


def _advance(
    fit: _Fits, scene: _Scene | _WarpedScene, steps: int, settings: Search
) -> tuple[_Fits, Float[Array, " n"]]:
    """Takes one candidate's fit `steps` further; also gives each cell's cosine at the end."""

    def step(fit: _Fits, _: None) -> tuple[_Fits, None]:
        gradient = settings.bending * jax.grad(spline.bending)(fit.anchors) - scene.gain(fit)
        update, state = optax.adam(settings.rate).update(jax.lax.stop_gradient(gradient), fit.state)
        return _Fits(fit.render, fit.anchors + update, state), None

    fit, _ = jax.lax.scan(step, fit, length=steps)
    return fit, scene.scores(fit)
