"""The search: fit a spline from each photo to each render of the pool, and keep the best fits."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from udapart_jax.matching import similarity, spline

# Correlation volumes held at once on an accelerator. A CPU takes one photo at a time, to stay
# within its caches.
VOLUME_BYTES = 2**31


@dataclass(frozen=True)
class Search:
    """Adam takes `steps` at `rate`, on the mean cosine less `bending` times the bending energy.

    `prune` holds pairs (after this many steps, go on with this many candidates); without any, the
    search is exhaustive. Until the first pruning, fits see only every second row and column of the
    photo, which saves most of the work on the candidates that it drops.
    """

    steps: int = 50
    rate: float = 0.02
    bending: float = 0.0
    keep: int = 1
    prune: tuple[tuple[int, int], ...] = ()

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
    settings: Search = Search(),  # noqa: B008 (it is frozen)
) -> Matches:
    """Each photo's best renders and the warps onto them (Liu et al., 2022, section 4.2).

    Working memory does not grow with the number of photos. Gradients of the scores reach the
    features at the fitted warps, not through the fitting.

        found = match(photos, pool, settings=Search(keep=5, prune=((10, 16),)))
        labels = spline.warp_labels(pool_labels[found.best[0, 0]], found.warps[0, 0], 224, 224)
    """
    photos, pool = jnp.asarray(photo_features), jnp.asarray(pool_features)
    _check(photos, pool, settings)
    count, height, width, _ = photos.shape
    shape = (count, *pool.shape[:2])
    mask = jnp.broadcast_to(True if allowed is None else allowed, shape)
    renders = similarity.unit(pool.reshape(-1, *pool.shape[2:]))
    products = jax.vmap(similarity.neighbours)(renders)

    volume_bytes = 4 * height * width * renders[..., 0].size
    chunk = None if jax.default_backend() == "cpu" else max(1, VOLUME_BYTES // volume_bytes)
    found = jax.lax.map(
        lambda pair: _match_photo(*pair, renders, products, settings),
        (photos, mask.reshape(count, len(renders))),
        batch_size=chunk,
    )
    return found._replace(scores=found.scores.reshape(shape))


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
    photo: Float[Array, "h w c"],
    allowed: Bool[Array, " pool"],
    renders: Float[Array, "pool rows columns c"],
    products: Float[Array, "pool rows-1 columns-1 9"],
    settings: Search,
) -> Matches:
    height, width, channels = photo.shape
    photo, basis = similarity.unit(photo), spline.basis(height, width)
    total = len(renders)
    alive = jnp.arange(total)
    anchors = jnp.tile(spline.identity(), (total, 1, 1))
    state = jax.vmap(optax.adam(settings.rate).init)(anchors)
    prune = [(step, count) for step, count in settings.prune if count < total]

    done = 0
    for index, (stop, survivors) in enumerate([*prune, (settings.steps, settings.keep)]):
        stride = 2 if prune and index == 0 else 1
        cells = photo[::stride, ::stride].reshape(-1, channels)
        weights = basis[::stride, ::stride].reshape(-1, spline.ANCHORS)
        if index < 2:
            chosen = renders if index == 0 else renders[alive]
            volumes = jax.vmap(partial(similarity.correlation, cells))(chosen)
        fit = partial(_fit, basis=jnp.asarray(weights), steps=stop - done, settings=settings)
        anchors, state, cosines = jax.vmap(fit)(anchors, state, volumes, products)
        means = jnp.where(allowed[alive], cosines.mean(axis=-1), -jnp.inf)
        scores = jnp.full(total, -jnp.inf).at[alive].set(means)
        best_scores, order = jax.lax.top_k(means, survivors)
        alive, anchors, state, cosines, volumes, products = jax.tree.map(
            partial(jnp.take, indices=order, axis=0, mode="clip"),
            (alive, anchors, state, cosines, volumes, products),
        )
        done = stop
    return Matches(scores, alive, best_scores, anchors, cosines.reshape(-1, height, width))


def _fit(
    anchors: Float[Array, "25 2"],
    state: optax.OptState,
    volume: Float[Array, "rows columns n"],
    products: Float[Array, "rows-1 columns-1 9"],
    basis: Float[Array, "n 25"],
    steps: int,
    settings: Search,
) -> tuple[Float[Array, "25 2"], optax.OptState, Float[Array, " n"]]:
    """Takes one candidate's fit `steps` further; also gives each cell's cosine at the end."""

    def cosines(anchors: Array) -> Array:
        positions = jnp.matmul(basis, anchors, precision="highest")
        return similarity.cosines(volume, products, positions)

    def loss(anchors: Array) -> Array:
        return settings.bending * spline.bending(anchors) - cosines(anchors).mean()

    def step(carry: tuple, _: None) -> tuple[tuple, None]:
        anchors, state = carry
        gradient = jax.lax.stop_gradient(jax.grad(loss)(anchors))
        update, state = optax.adam(settings.rate).update(gradient, state)
        return (anchors + update, state), None

    (anchors, state), _ = jax.lax.scan(step, (anchors, state), length=steps)
    return anchors, state, cosines(anchors)
