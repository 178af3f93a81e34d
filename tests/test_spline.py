import jax
import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from udapart_jax.matching import spline

CONTROLS = np.array([(x, y) for y in np.linspace(-1, 1, 5) for x in np.linspace(-1, 1, 5)])
BENT = (CONTROLS + np.random.default_rng(0).normal(0, 0.1, (25, 2))).astype(np.float32)
LABELS = np.arange(1, 25, dtype=np.uint8).reshape(4, 6)


def scipy_spline(anchors):
    return RBFInterpolator(CONTROLS, anchors, kernel="thin_plate_spline")


def test_the_warp_is_scipys_thin_plate_spline_at_cell_centres():
    centres = [((2 * x + 1) / 11 - 1, (2 * y + 1) / 7 - 1) for y in range(7) for x in range(11)]
    expected = scipy_spline(BENT)(centres).reshape(7, 11, 2)
    np.testing.assert_allclose(spline.warp_grid(BENT, 7, 11), expected, atol=1e-5)


def test_affine_warps_cost_nothing():
    affine = CONTROLS @ np.array([[0.8, 0.3], [-0.2, 1.1]]) + (0.4, -0.1)
    assert spline.bending(affine) == pytest.approx(0, abs=1e-5)


def test_bending_is_the_integral_of_squared_curvature():
    step = 0.025
    axis = np.arange(-4, 4, step) + step / 2
    points = np.stack(np.meshgrid(axis, axis), axis=-1)
    warp = scipy_spline(BENT)(points.reshape(-1, 2)).reshape(points.shape)
    curvatures = [np.diff(np.diff(warp, axis=i), axis=j) / step**2 for i in (0, 1) for j in (0, 1)]
    integral = sum(np.square(curvature).sum() for curvature in curvatures) * step**2
    assert spline.bending(BENT) == pytest.approx(integral / (16 * np.pi), rel=0.03)


def test_the_identity_only_resizes_labels():
    warped = spline.warp_labels(LABELS, spline.identity(), 8, 18)
    assert warped.dtype == np.uint8
    np.testing.assert_array_equal(warped, LABELS.repeat(2, axis=0).repeat(3, axis=1))


def test_labels_are_fetched_from_where_the_warp_points_and_filled_outside():
    shifts = np.array([[2 / 6, -2 / 4], [-2 / 6, 2 / 4]])  # One cell each way.
    warp = jax.jit(jax.vmap(lambda anchors: spline.warp_labels(LABELS, anchors, 4, 6, 255)))
    padded = np.pad(LABELS, 1, constant_values=255)
    expected = [padded[:-2, 2:], padded[2:, :-2]]
    np.testing.assert_array_equal(warp(CONTROLS + shifts[:, None]), expected)
