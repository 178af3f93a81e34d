import numpy as np
import pytest
from scipy import ndimage

from udapart_jax.data.views import pasted, squashed
from udapart_jax.matching import locate


@pytest.mark.parametrize("seed", range(3))
def test_regions_equal_scipys(seed):
    mask = np.random.default_rng(seed).random((20, 30)) < 0.55
    ours, (theirs, count) = np.asarray(locate.regions(mask)), ndimage.label(mask)
    assert len(set(zip(ours.ravel(), theirs.ravel(), strict=True))) == count + 1
    assert len(np.unique(ours)) == count + 1


def test_the_subject_is_the_most_prominent_and_its_near_equals():
    mask = np.zeros((20, 20), bool)
    mask[8:14, 2:9], mask[8:14, 12:18], mask[1:3, 1:4] = True, True, True
    found = locate.subjects(mask)
    np.testing.assert_allclose(locate.box(found.main), [0.1, 0.4, 0.45, 0.7], atol=1e-6)
    np.testing.assert_allclose(locate.box(found.all), [0.1, 0.4, 0.9, 0.7], atol=1e-6)
    assert np.array_equal(locate.subjects(mask, every=True).all, mask)


def test_with_no_vehicle_there_is_no_subject_and_the_window_is_whole():
    found = locate.subjects(np.zeros((5, 5), bool))
    assert not found.all.any()
    assert locate.with_margin(locate.box(found.all)).tolist() == [0, 0, 1, 1]


def test_the_probe_finds_the_vehicle_in_new_features():
    rng = np.random.default_rng(0)
    vehicle, kinds = rng.random((9, 8, 8)) < 0.4, rng.normal(size=(2, 16))
    features = kinds[vehicle.astype(int)] + 0.2 * rng.normal(size=(9, 8, 8, 16))
    probe = locate.fit_probe(features[:8], vehicle[:8])
    assert np.array_equal(probe(features[8]) > 0.5, vehicle[8])


def test_a_window_is_pasted_where_it_was_cut():
    mask = np.zeros((40, 80), np.uint8)
    mask[12:20, 44:60], mask[20:28, 50:58] = 3, 7
    window = np.array([0.5, 0.25, 0.8, 0.75])
    assert np.array_equal(pasted(squashed(mask, 120, window), window, mask.shape), mask)


def test_resemblance_looks_for_the_vehicles_cells_anywhere_in_the_photo():
    a, b, c, d = np.eye(4, dtype=np.float32)
    render, vehicle = np.array([[a, b, c]]), np.array([[True, True, False]])
    assert locate.resemblance(np.array([[d, 3 * b, a]]), render, vehicle) == pytest.approx(1)
    assert locate.resemblance(np.array([[a, c, c]]), render, vehicle) == pytest.approx(0.5)


def test_a_piece_cut_off_by_a_post_belongs_to_the_subject_and_a_vehicle_behind_does_not():
    subject, behind = np.zeros((2, 30, 30), bool)
    subject[10:22, 9:23], subject[12:21, 3:7], behind[8:14, 24:29] = True, True, True
    found = locate.subjects(subject | behind)
    assert np.array_equal(found.main, subject)
    assert np.array_equal(found.all, subject)


@pytest.mark.parametrize(("scenery", "dull", "best"), [(0.1, 0.5, 0.75), (0.6, 0.75, 1.1)])
def test_the_dull_end_of_a_vehicle_stands_out_with_the_rest(scenery, dull, best):
    scores = np.full((20, 20), scenery)
    scores[8:12, 2:10], scores[8:12, 10:18] = dull, best
    np.testing.assert_array_equal(locate.standing_out(scores, 0.7), scores > scenery)
