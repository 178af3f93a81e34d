"""The viewpoint methods' mathematics, each against a slower or hand-worked version."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm, orth
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from udapart_jax.config import resolve
from udapart_jax.data.collection import Viewpoint
from udapart_jax.data.viewpoints import turn
from udapart_jax.viewpoint import angles, baselines, classifiers, clusters
from udapart_jax.viewpoint.angles import Examples, Known
from udapart_jax.viewpoint.estimator import ADAPTATIONS, Estimator

SETTINGS = resolve(
    sets=["viewpoint.cost=0.1", "viewpoint.clusters=2", "viewpoint.dimensions=8"]
).viewpoint
METHODS = "regression", *ADAPTATIONS


def ring(azimuths, seed=0, noise=0.05):
    """Descriptors that turn with the azimuth, in 40 dimensions."""
    phases = np.radians(azimuths)[:, None] * np.arange(1, 5)
    rows = np.hstack([np.cos(phases), np.sin(phases)]) @ np.random.default_rng(1).normal(
        size=(8, 40)
    )
    return (rows + noise * np.random.default_rng(seed).normal(size=rows.shape)).astype("f4")


def coarse(azimuths):
    return Known(angles.coarsened(azimuths), np.full(len(azimuths), angles.COARSE))


RENDERS = Examples(ring(np.arange(0.5, 360, 1.0)), np.arange(0.5, 360, 1.0))


def test_a_border_view_belongs_to_both_coarse_views():
    known = Known.of([Viewpoint(view="front"), Viewpoint(view="left"), Viewpoint(100), None])
    allowed = [angles.centres(8)[row].tolist() for row in known.allowed(8)]
    assert allowed[:3] == [[0, 45, 315], [45, 90, 135], [90]]
    assert len(allowed[3]) == 8


def test_borders_are_coarsened_to_the_front_and_back():
    found = angles.coarsened(np.array([44, 45, 46, 135, 225, 226, 314, 315, 359.0]))
    assert found.tolist() == [0, 0, 90, 180, 180, 270, 270, 0, 0]


def test_the_best_allowed_view_is_chosen_and_an_exact_angle_stays():
    scores = np.tile([0.2, 0.3, 0.1, 0, 0.9, 0, 0, -1], (3, 1))
    found = angles.chosen(scores, Known.of([Viewpoint(view="front"), None, Viewpoint(10.5)]))
    np.testing.assert_allclose(found, [[45, 180, 10.5], [0.3, 0.9, 1]])


def test_accuracy_by_hand():
    found = angles.accuracy(np.array([0, 45, 0, 180.0]), np.array([350, 22.5, 0, 90]), 8)
    expected = {"right": 75, "right_by_view": 50, "within_22.5": 75, "error": 122.5 / 4}
    assert found == pytest.approx(expected)


def test_the_assignment_is_the_cheapest_balanced_one():
    sources, targets = np.random.default_rng(0).normal(size=(2, 5, 2))
    sources, targets = sources[:3], sources[0] + targets / 10  # all are nearest to the first

    def cost(choice):
        return ((sources[list(choice)] - targets) ** 2).sum()

    balanced = [c for c in product(range(3), repeat=5) if np.bincount(c).max() <= 2]
    assert tuple(clusters.assigned(sources, targets)) == min(balanced, key=cost)


def test_the_linear_map_is_ridge_regression_from_the_identity():
    sources, targets, new = np.random.default_rng(0).normal(size=(3, 6, 20))
    penalty = clusters.STIFFNESS * (sources**2).sum() / 6
    change = Ridge(penalty, fit_intercept=False).fit(sources, targets - sources).predict(new)
    np.testing.assert_allclose(clusters.linear_map(sources, targets)(new), new + change, atol=1e-6)


def test_the_flow_kernel_is_the_integral_along_the_geodesic():
    rng = np.random.default_rng(0)
    start = orth(rng.normal(size=(9, 3)))
    direction = (np.eye(9) - start @ start.T) @ rng.normal(size=(9, 3)) / 5

    def at(time):
        return expm(time * (direction @ start.T - start @ direction.T)) @ start

    integral = np.mean([at(t) @ at(t).T for t in (np.arange(400) + 0.5) / 400], axis=0)
    root = baselines.flow_root(start, at(1))
    np.testing.assert_allclose(root @ root.T, integral, atol=1e-5)
    same = baselines.flow_root(start, start)
    np.testing.assert_allclose(same @ same.T, start @ start.T, atol=1e-5)


def test_no_nearby_transform_has_a_lower_margin_loss():
    rng = np.random.default_rng(0)
    planes, rows, signs = (
        rng.normal(size=(2, 3)),
        rng.normal(size=(7, 3)),
        rng.choice([-1, 1], (7, 2)),
    )

    def loss(transform):
        hinges = np.maximum(0, 1 - signs * (rows @ transform.T @ planes.T))
        return ((transform - np.eye(3)) ** 2).sum() / 2 + 0.3 * hinges.sum()

    best = baselines.margin_transform(planes, rows, signs, 0.3)
    assert loss(best) < loss(np.eye(3)) - 0.5
    assert loss(best) < min(loss(best + nudge) for nudge in rng.normal(0, 0.02, (500, 3, 3)))


def test_svms_in_the_examples_span_are_those_of_the_whole_space():
    azimuths = np.arange(0.0, 360, 15)
    rows, new = ring(azimuths, noise=1), ring(azimuths, seed=2, noise=1)
    margins = LinearSVC(C=0.1).fit(rows, angles.nearest(azimuths, 8)).decision_function(new)
    found = classifiers.linear_svms(Examples(rows, azimuths), 8, 0.1)(new)
    np.testing.assert_allclose(found, (margins + 1) / 2, atol=5e-3)


def test_a_vote_peaks_between_its_candidates():
    scores = classifiers.voted(
        np.array([[350.0, 10], [90, 270]]), np.array([[0.5, 0.5], [0, 1]]), 360
    )
    assert scores.argmax(axis=1).tolist() == [0, 270]
    np.testing.assert_allclose(scores[1, [270, 290, 90]], [1, np.exp(-0.5), 0], atol=0.01)


@pytest.mark.parametrize("trained_on", ["syn", "real", "joint"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_the_views_of_new_photos(method, trained_on):
    true = np.tile(angles.centres(16), 6)
    estimator = Estimator(method, RENDERS, ring(true, 3), coarse(true), 16, SETTINGS)
    scores = estimator.classifier(trained_on)(ring(true, 4))
    off = turn(angles.chosen(scores, Known.of([None] * len(true)))[0], true)
    # The published balance forces photos onto border views that their coarse view does not show.
    assert off.max() <= (22.5 if method == "published" else 0)


def test_the_published_adaptation_undoes_a_change_of_features():
    true = np.tile(angles.centres(12), 6)
    mixing = np.eye(40) + np.random.default_rng(5).normal(size=(40, 40)) * 0.6
    photos, known, right = ring(true, 3) @ mixing, coarse(true), {}
    for method in ("unadapted", "published"):
        scores = Estimator(method, RENDERS, photos, known, 12, SETTINGS).classifier("syn")(photos)
        right[method] = (angles.chosen(scores, known)[0] == true).mean()
    assert right["published"] == 1 > right["unadapted"]


@pytest.mark.parametrize("true", [[22.5], [90, 90], [0, 22.5, 180]], ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_few_photos_and_empty_coarse_views(method, true):
    true = np.array(true, float)
    photos = ring(true, noise=0)
    for known in (coarse(true), Known.of([None] * len(true))):
        estimator = Estimator(method, RENDERS, photos, known, 16, SETTINGS)
        for trained_on in ("syn", "real"):
            found, _ = angles.chosen(estimator.classifier(trained_on)(photos), known)
            assert turn(found, true).max() <= 22.5
