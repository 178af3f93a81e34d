"""From descriptors with azimuths to a score for each fine view."""

import numpy as np
from jaxtyping import Float
from scipy.linalg import solve

from udapart_jax.threads import in_threads
from udapart_jax.viewpoint.angles import (
    Angles,
    Classifier,
    Examples,
    Rows,
    Scores,
    centres,
    nearest,
)

HARMONICS = np.arange(1, 9)
WIDTH = 20.0  # degrees: the sigma of the bump that an azimuth makes in the scores


def harmonic_regression(examples: Examples, views: int, penalty: float) -> Classifier:
    """Ridge regression onto the Fourier series of a bump round the azimuth.

    Neighbouring views share their examples, and the scores are smooth in the angle.
    """
    mean, targets = examples.rows.mean(axis=0), _harmonics(examples.azimuths)
    rows, usual = examples.rows - mean, targets.mean(axis=0)
    duals = solve(rows @ rows.T + penalty * np.eye(len(rows)), targets - usual, assume_a="pos")
    weights = (rows.T @ duals).astype(np.float32)
    return lambda new: _bumps((new - mean) @ weights + usual, views)


def voted(
    azimuths: Float[np.ndarray, "n keep"], says: Float[np.ndarray, "n keep"], views: int
) -> Scores:
    """A bump for each of a photo's candidates, as high as its say."""
    return _bumps((says[..., None] * _harmonics(azimuths)).sum(axis=1), views)


def linear_svms(examples: Examples, views: int, cost: float) -> Classifier:
    """One against all. A view with no example never wins against one that has some."""
    # The weights lie in the examples' span, where there are far fewer coordinates to fit.
    basis, triangle = np.linalg.qr(examples.rows.T)
    planes = one_against_all(triangle.T, nearest(examples.azimuths, views), views, cost)
    weights, offsets = basis @ planes[:, :-1].T, planes[:, -1]
    return lambda new: (new @ weights + offsets + 1) / 2


def one_against_all(
    rows: Rows, labels: np.ndarray, count: int, costs: float | Float[np.ndarray, " n"]
) -> Float[np.ndarray, "count d+1"]:
    """Each class's weights, and then its offset."""
    from sklearn.svm import LinearSVC

    rows, weights = np.ascontiguousarray(rows, float), np.full(len(rows), costs)

    def plane(label: int) -> np.ndarray:
        members = labels == label
        if members.all() or not members.any():
            return np.append(np.zeros(rows.shape[1]), 1 if members.any() else -100)
        svm = LinearSVC(dual=False).fit(rows, members, weights)
        return np.append(svm.coef_, svm.intercept_)

    return np.stack(list(in_threads(plane, range(count))))


def _harmonics(azimuths: Angles) -> Float[np.ndarray, "n 2*harmonics"]:
    phases = np.radians(azimuths)[..., None] * HARMONICS
    return np.concatenate([np.cos(phases), np.sin(phases)], axis=-1)


def _bumps(harmonics: Float[np.ndarray, "n 2*harmonics"], views: int) -> Scores:
    """One azimuth's own harmonics give 1 there, and 0 far from it."""
    sizes = np.exp(-0.5 * (HARMONICS * np.radians(WIDTH)) ** 2)
    waves = _harmonics(centres(views)) * np.tile(sizes, 2)
    return (0.5 + harmonics @ waves.T) / (0.5 + sizes.sum())
