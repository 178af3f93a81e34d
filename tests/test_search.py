from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from benchmarks.inputs import planted
from benchmarks.peers.search import correlating, torch_search, warped_cosines, warping
from udapart_jax import parallel
from udapart_jax.matching import similarity, spline
from udapart_jax.matching.search import Search, match

# The photos' grid differs from the renders', so that no fit starts on a kink of the bilinear
# sample, where rounding decides which slope counts.
GRID = (14, 16)
PHOTOS, RENDERS, SOURCES, WARPS = planted(4, (6, 12, 18, 32), GRID, noise=0.1)
POOL = RENDERS.reshape(2, 3, 12, 18, 32)
EVERY = np.ones((4, 2, 3), bool)
EXHAUSTIVE = Search(keep=2)
PRUNED = Search(keep=2, prune=((5, 4), (15, 3)))


@pytest.fixture(scope="module")
def found():
    return jax.device_get(match(PHOTOS, POOL, EVERY, EXHAUSTIVE))


def directly(*features):
    """PyTorch's cosines between some renders and a photo, as a function of the positions."""
    return partial(warped_cosines, *(normalize(x, dim=-1).movedim(-1, -3) for x in features))


def grids(warps):
    return np.einsum("hwa,...ax->...hwx", spline.basis(*GRID), warps)


def test_cosines_and_their_slopes_equal_those_of_warped_features():
    rng = np.random.default_rng(0)
    renders = RENDERS * rng.uniform(0.5, 9, (6, 12, 18, 1)).astype(np.float32)
    renders[:, 5, 7] = 0
    positions = rng.uniform(-1.25, 1.25, (6, *GRID, 2)).astype(np.float32)
    there = torch.tensor(positions, requires_grad=True, dtype=torch.float64)
    expected = directly(torch.tensor(renders).double(), torch.tensor(PHOTOS[0]).double())(there)
    expected.sum().backward()
    assert (expected == 0).any(), "some positions must lie outside the render"

    @jax.jit
    def cosines(positions):
        pool = similarity.prepare(jnp.asarray(renders))
        volume = similarity.correlation(jnp.asarray(PHOTOS[0]).reshape(-1, 32), pool)
        x, y = positions.reshape(6, -1, 2).transpose(2, 0, 1)
        each = jax.vmap(similarity.cosines, (None, None, 0, 0, 0))
        return each(volume, pool.products, jnp.arange(6), x, y).reshape(6, *GRID)

    np.testing.assert_allclose(cosines(positions), expected.detach(), atol=1e-5)
    slopes = jax.grad(lambda positions: cosines(positions).sum())(positions)
    np.testing.assert_allclose(slopes, there.grad, atol=1e-3)


@pytest.mark.parametrize("formulation", [warping, correlating])
def test_the_search_equals_pytorchs(found, formulation):
    expected = torch_search(formulation, torch.tensor(PHOTOS), torch.tensor(RENDERS), EXHAUSTIVE)
    gaps = np.abs(found.scores.reshape(4, 6) - expected)
    # Rounding sends the odd poor fit another way.
    assert np.median(gaps) < 1e-5 and gaps.max() < 5e-3
    np.testing.assert_array_equal(found.best[:, 0], expected.argmax(axis=1))


def test_planted_warps_are_recovered(found):
    np.testing.assert_array_equal(found.best[:, 0], SOURCES)
    assert np.abs(grids(spline.identity()) - grids(WARPS)).mean() > 0.07
    assert np.abs(grids(found.warps[:, 0]) - grids(WARPS)).mean() < 0.005


@pytest.mark.parametrize("settings", [EXHAUSTIVE, PRUNED])
def test_the_results_describe_the_same_fits_best_first(settings):
    found = jax.device_get(match(PHOTOS, POOL, EVERY, settings))
    scores = found.scores.reshape(4, 6)
    np.testing.assert_array_equal(found.best, np.argsort(-scores)[:, :2])
    np.testing.assert_array_equal(found.best_scores, np.take_along_axis(scores, found.best, 1))
    np.testing.assert_allclose(found.similarity.mean(axis=(2, 3)), found.best_scores, atol=1e-6)
    for photo, best, warps, cosines in zip(PHOTOS, found.best, *found[3:], strict=True):
        direct = directly(torch.tensor(RENDERS[best]), torch.tensor(photo))
        np.testing.assert_allclose(cosines, direct(torch.tensor(grids(warps))), atol=1e-4)


def test_pruning_drops_candidates_and_keeps_the_winner(found):
    pruned = match(PHOTOS, POOL, EVERY, PRUNED)
    np.testing.assert_array_equal(np.isneginf(pruned.scores).sum(axis=(1, 2)), 3)
    np.testing.assert_array_equal(pruned.best[:, 0], SOURCES)
    np.testing.assert_allclose(pruned.best_scores[:, 0], found.best_scores[:, 0], atol=1e-3)


def test_a_schedule_for_a_larger_pool_prunes_nothing(found):
    unpruned = match(PHOTOS, POOL, EVERY, replace(EXHAUSTIVE, prune=[[5, 24]]))
    np.testing.assert_array_equal(unpruned.scores, found.scores)


@pytest.mark.parametrize("settings", [EXHAUSTIVE, PRUNED])
def test_only_allowed_candidates_are_chosen(settings):
    allowed = np.zeros((4, 6), bool)
    allowed[0] = np.arange(6) != SOURCES[0]
    allowed[1, (SOURCES[1] + 1) % 6] = allowed[2, SOURCES[2]] = True
    found = jax.device_get(match(PHOTOS, POOL, allowed.reshape(4, 2, 3), settings))
    assert np.isneginf(found.scores.reshape(4, 6)[~allowed]).all()
    filled = np.isfinite(found.best_scores)
    np.testing.assert_array_equal(filled, [[1, 1], [1, 0], [1, 0], [0, 0]])
    np.testing.assert_array_equal(np.take_along_axis(allowed, found.best, 1), filled)
    assert np.isfinite(found.warps).all() and np.isfinite(found.similarity).all()


def test_the_penalty_straightens_warps(found):
    stiff = match(PHOTOS, POOL, settings=replace(EXHAUSTIVE, bending=0.1))
    energy = jax.vmap(jax.vmap(spline.bending))
    assert energy(stiff.warps).mean() < energy(found.warps).mean() / 2
    np.testing.assert_array_equal(stiff.best[:, 0], SOURCES)


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_features_whose_squares_overflow_float16(found, dtype):
    half = match((3000 * PHOTOS).astype(dtype), (3000 * POOL).astype(dtype), EVERY, EXHAUSTIVE)
    assert half.scores.dtype == jnp.float32
    np.testing.assert_allclose(half.best_scores[:, 0], found.best_scores[:, 0], atol=2e-3)


def test_a_blank_photo_scores_zero():
    blank = match(np.zeros_like(PHOTOS), POOL, EVERY, EXHAUSTIVE)
    np.testing.assert_array_equal(blank.scores, 0)


def test_under_vmap_and_grad_the_score_has_the_slope_of_its_fitted_warp(found):
    def score(photo):
        return match(photo[None], POOL).best_scores[0, 0]

    slopes = jax.jit(jax.vmap(jax.grad(score)))(PHOTOS)
    photo = torch.tensor(PHOTOS[1], requires_grad=True)
    direct = directly(torch.tensor(RENDERS[found.best[1, :1]]), photo)
    direct(torch.tensor(grids(found.warps[1, :1]))).mean().backward()
    assert np.linalg.norm(slopes[1] - photo.grad.numpy()) < 0.05 * np.linalg.norm(photo.grad)


def test_working_memory_does_not_grow_with_the_photos():
    def working(count):
        photos = jax.ShapeDtypeStruct((count, *PHOTOS.shape[1:]), jnp.float16)
        return match.lower(photos, POOL).compile().memory_analysis().temp_size_in_bytes

    few = 3000 if parallel.has_accelerator() else 3  # it first fills VOLUME_BYTES
    assert working(max(3000, 10 * few)) < 1.5 * working(few)


def test_an_accelerators_chunks_give_the_same_matches(monkeypatch):
    expected = match(PHOTOS, POOL, EVERY, PRUNED)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    three_photos = 3 * 4 * PHOTOS[0, ..., 0].size * POOL[..., 0].size
    monkeypatch.setattr("udapart_jax.matching.search.VOLUME_BYTES", three_photos)
    chunked = jax.jit(lambda *arrays: match.__wrapped__(*arrays, PRUNED))
    found = chunked(PHOTOS, POOL, EVERY)
    np.testing.assert_array_equal(found.best[:, 0], expected.best[:, 0])
    np.testing.assert_allclose(found.best_scores, expected.best_scores, atol=2e-3)
    jax.export.export(chunked, platforms=["cuda", "tpu"])(PHOTOS, POOL, EVERY)


@pytest.mark.parametrize(
    "settings",
    [
        {"keep": 0},
        {"steps": -1},
        {"prune": ((60, 4),)},
        {"prune": ((5, 4), (3, 2))},
        {"prune": ((5, 4), (9, 8))},
        {"prune": ((5, 4),), "keep": 5},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError, match="survivors"):
        Search(**settings)


@pytest.mark.parametrize(
    ("pool", "keep", "message"),
    [
        (RENDERS, 1, "prototypes, views"),
        (POOL[..., :8], 1, "prototypes, views"),
        (POOL[:, :, :1], 1, "2×2"),
        (POOL, 7, "cannot keep 7"),
    ],
)
def test_an_unfit_pool_is_refused(pool, keep, message):
    with pytest.raises(ValueError, match=message):
        match(PHOTOS, pool, settings=Search(keep=keep))


def test_a_similarity_of_ones_own_that_is_the_cosine_changes_nothing(found):
    def cosine(a, b):
        return (a * b).sum(-1) * jax.lax.rsqrt((b * b).sum(-1) + 1e-12)

    own = match(PHOTOS, POOL, settings=replace(EXHAUSTIVE, similarity=cosine))
    assert np.median(np.abs(own.scores - found.scores)) < 1e-4
    np.testing.assert_array_equal(own.best[:, 0], found.best[:, 0])


def test_a_warp_of_ones_own_is_the_one_fitted():
    def shift(anchors, height, width):
        moved = spline.identity() + (anchors - spline.identity()).mean(axis=0, keepdims=True)
        return spline.warp_grid(moved, height, width)

    rows, columns = RENDERS.shape[1:3]
    photo = np.roll(RENDERS[2], -1, axis=1)[None]
    found = match(photo, POOL, settings=Search(warp=shift, prune=((20, 3),)))
    moves = shift(found.warps[0, 0], 2, 2) - spline.warp_grid(spline.identity(), 2, 2)
    assert found.best[0, 0] == 2
    np.testing.assert_allclose(moves.mean(axis=(0, 1)), [2 / columns, 0], atol=0.3 / rows)
