import numpy as np
import pytest

from udapart_jax.data.collection import Viewpoint
from udapart_jax.matching import spline
from udapart_jax.matching.pool import Pool
from udapart_jax.matching.pseudo_labels import (
    confident,
    elected,
    gains,
    label_and_confidence,
    reweighted,
    snapped,
    vote,
    without_misses,
)
from udapart_jax.parts import IGNORE


def votes(scores):
    labels = np.array([1, 2, 2], np.uint8)[:, None, None] * np.ones((4, 4), np.uint8)
    return np.asarray(vote(labels, np.stack([spline.identity()] * 3), np.array(scores), 2, 3))[0, 0]


def test_near_equals_outvote_the_winner_and_poor_matches_do_not():
    assert votes([0.5, 0.5, 0.5]) == pytest.approx([0, 1 / 3, 2 / 3])
    assert votes([0.5, 0.495, 0.495]).argmax() == 2
    assert votes([0.5, 0.3, -np.inf]).argmax() == 1


def test_as_published_the_label_is_the_warped_one_and_its_confidence_the_models():
    warped, belief = np.array([[[0, 1.0, 0]]]), np.array([[[0.001, 0.009, 0.99]]])
    label, confidence = label_and_confidence(warped, belief, fuse=0)
    assert (label.item(), confidence.item()) == (1, pytest.approx(0.009))
    assert label_and_confidence(warped, belief, fuse=0.5)[0].item() == 2


def test_one_threshold_drops_a_small_part_and_one_for_each_part_keeps_it():
    labels = np.array([[[0, 0, 0, 0, 0, 0, 1, 1, 1]]], np.uint8)
    confidence = np.array([[[0.91, 0.92, 0.93, 0.94, 0.95, 0.96, 0.1, 0.2, 0.3]]])
    x = IGNORE
    assert confident(labels, confidence, 50, False).ravel().tolist() == [x, 0, 0, 0, 0, 0, x, x, x]
    assert confident(labels, confidence, 50, True).ravel().tolist() == [x, x, 0, 0, 0, 0, x, 1, 1]


@pytest.mark.parametrize(
    ("viewpoint", "expected"),
    [
        (Viewpoint(azimuth=350), {(0, 5), (0, 20)}),
        (Viewpoint(azimuth=-85, elevation=18), {(270, 20)}),
        (Viewpoint(view="left"), {(a, e) for a in (30, 60, 90, 120, 150) for e in (5, 20)}),
        (None, {(a, e) for a in range(0, 360, 30) for e in (5, 20)}),
    ],
)
def test_a_viewpoint_limits_the_candidates(viewpoint, expected):
    azimuths, elevations = np.arange(0.0, 360, 30).repeat(2)[None], np.tile([5.0, 20], 12)[None]
    allowed = Pool(None, azimuths, elevations).allowed(viewpoint)
    assert set(zip(azimuths[allowed], elevations[allowed], strict=True)) == expected


def test_gains_undo_a_models_bias():
    truth = np.random.default_rng(0).dirichlet([1, 1, 1], 3000).astype(np.float32)
    biased = reweighted(truth, np.array([1, 4, 0.5]))
    np.testing.assert_allclose(reweighted(biased, gains(biased, truth)), truth, atol=0.01)


def test_a_border_moves_onto_the_pictures_edge():
    picture = np.zeros((5, 12, 3), np.float32)
    picture[:, 7:] = 1
    second = np.tile(1 / (1 + np.exp(5.8 - np.arange(12))), (5, 1))
    beliefs = np.stack([1 - second, second], axis=-1)
    assert beliefs[2].argmax(axis=-1).tolist() == [0] * 6 + [1] * 6
    assert snapped(beliefs, picture, 3)[2].argmax(axis=-1).tolist() == [0] * 7 + [1] * 5


def test_the_elected_part_wins_the_vote():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(3, size=(5, 9, 9), dtype=np.uint8), rng.normal(0.5, 0.02, 5)
    warps = np.array(spline.identity()) + rng.normal(0, 0.05, (5, 25, 2))
    winners = vote(labels, warps, scores, 12, 3).argmax(axis=-1)
    np.testing.assert_array_equal(elected(labels, warps, scores, 12), winners)


def test_missed_vehicle_is_ignored_only_where_much_of_it_is_missed():
    labels, vehicle = np.array([[0, 0, 3, 3, 3]], np.uint8), np.array([[0, 1, 1, 1, 1]], bool)
    assert without_misses(labels, vehicle, 0.2).tolist() == [[0, 255, 3, 3, 3]]
    assert without_misses(labels, vehicle, 0.3).tolist() == labels.tolist()
