"""Each method's losses and labels, on cases worked out by hand or by PyTorch."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from udapart_jax import parallel
from udapart_jax.data.augment import Augment, augment_pixels, undone
from udapart_jax.matching.pseudo_labels import thresholds
from udapart_jax.methods import adversarial, cag, ccssl, crst, self_training, translator
from udapart_jax.models.deeplab import Outputs
from udapart_jax.parts import IGNORE
from udapart_jax.training.losses import cross_entropy
from udapart_jax.training.terms import mean


def value(total):
    return float(total.sum / total.weight)


def row(*cells):
    """One picture, with these cells along the top of a square and the last repeated below."""
    cells = np.array(cells)
    square = np.broadcast_to(cells[-1], (len(cells), *cells.shape)).copy()
    square[0] = cells
    return jnp.asarray(square[None])


def test_crst_prefers_the_part_that_most_exceeds_its_own_threshold():
    labels, confidence = np.array([0, 0, 0, 1, 1, 1]), np.array([0.7, 0.9, 1, 0.35, 0.4, 0.5])
    least = thresholds(labels, confidence, 50)[:3]
    assert least.tolist() == [0.9, 0.4, 1]
    found = crst.balanced(least, row([0.55, 0.45, 0], [0.95, 0.05, 0], [0.7, 0.3, 0]))
    assert found["labels"][0, 0].tolist() == [1, 0, IGNORE]


def test_crsts_regulariser_covers_labelled_cells_only():
    total = crst.uniformity(jnp.log(row([0.8, 0.2], [0.99, 0.01])), row(0, IGNORE))
    assert value(total) == pytest.approx(-np.log(0.8 * 0.2) / 2, rel=1e-5)


def test_each_adversary_learns_from_its_own_loss():
    def loss(*inputs):
        return mean(adversarial.contest(lambda w, x: w * x, *inputs, 0.1))

    inputs = np.float32(0.7), np.array([1, -2], "f4"), np.array([0.5, 3], "f4")
    one_device = jax.vmap(jax.grad(loss, (0, 1, 2)), axis_name=parallel.AXIS)
    ours = one_device(*(x[None] for x in map(np.asarray, inputs)))
    w, renders, photos = (torch.tensor(x, requires_grad=True) for x in inputs)
    error, zeros = F.binary_cross_entropy_with_logits, torch.zeros(2)
    judging = (error(w * renders, zeros) + error(w * photos, zeros + 1)) / 2
    np.testing.assert_allclose(ours[0][0], torch.autograd.grad(judging, w)[0], rtol=1e-5)
    fooling = torch.autograd.grad(0.1 * error(w * photos, zeros), photos)[0]
    np.testing.assert_allclose(ours[2][0], fooling, rtol=1e-5)
    assert not ours[1].any()


def test_the_translators_losses():
    own, others = np.random.default_rng(0).random((2, 2, 4, 4, 3), np.float32)
    found = translator.one_way(
        own, others, lambda x: x**2, lambda x: x + 0.1, lambda w, x: w * x, 2.0, jnp.sin
    )
    a, b = (torch.tensor(x).permute(0, 3, 1, 2) for x in (own, others))
    seen, ones = lambda x: F.instance_norm(x.sin()), torch.ones_like(a)
    expected = {
        "fooling": F.mse_loss(2 * a**2, ones),
        "cycle": F.l1_loss(2 * (a**2 + 0.1) - 1, 2 * a - 1),
        "identity": F.l1_loss(2 * b**2 - 1, 2 * b - 1),
        "seen": F.mse_loss(seen(a**2), seen(a)),
        "seen_again": F.mse_loss(seen(a**2 + 0.1), seen(a)),
        "real": F.mse_loss(2 * b, ones),
        "fake": F.mse_loss(2 * a**2, 0 * ones),
    }
    ours = {name: value(total) for name, total in found.items()}
    assert ours == pytest.approx({name: x.item() for name, x in expected.items()}, rel=1e-3)


def test_a_pixel_is_active_if_one_anchor_is_clearly_nearest():
    anchors = jnp.array([[0, 0], [4, 0], [np.nan, np.nan]])
    labels = cag.active(row([0.5, 0], [1.8, 0], [9, 0]), anchors, margin=2.5)
    assert labels[0, 0].tolist() == [0, IGNORE, 1]


def test_the_distance_to_anchors_needs_ten_cells_that_agree():
    labels = np.zeros((1, 5, 5), np.uint8)
    labels[0, 4] = 1
    predicted = labels.copy()
    predicted[0, 0] = 1
    features = np.where((predicted == 0)[..., None], [3, 0.5], 99).astype("f4")

    def total(features):
        outputs = Outputs(jax.nn.one_hot(predicted, 2), features)
        return cag.distance(outputs, labels, jnp.zeros((2, 2)))

    assert total(features).weight == 1
    assert value(total(features)) == pytest.approx((2.5 + 0.125) / 2)
    slope = jax.grad(lambda x: total(x).sum)(features)
    np.testing.assert_allclose(slope[0, 1, 0], np.array([1, 0.5]) / 2 * 2 / 25, rtol=1e-5)


def test_undoing_an_augmentation_gives_the_picture_back():
    steps = np.linspace(20, 230, 64)
    picture = np.stack([*np.meshgrid(steps, steps), np.full((64, 64), 200)], -1).astype(np.uint8)
    how, key = Augment(flip=1, scale=(1.3, 1.5), rotation=30), jax.random.key(1)
    moved = augment_pixels(key, picture, np.float32(1), how, 64)
    back = np.asarray(undone(key, moved.astype("f4"), np.float32(1), how, 64))
    shown = back[..., 2] > 199
    assert 0.3 < shown.mean() < 0.7
    assert np.abs(moved[shown].astype(int) - picture[shown]).mean() > 20
    assert np.abs(back[shown] - picture[shown]).mean() < 1


def test_ccssl_averages_the_views_that_show_a_cell():
    views = jnp.array([[0.9, 0.1], [0, 0], [0.5, 0.5]]).reshape(3, 1, 1, 1, 2)
    np.testing.assert_allclose(ccssl.agreed(views).ravel(), [0.7, 0.3], rtol=1e-6)


def test_the_teachers_quality_is_that_of_the_vehicle():
    beliefs = row([0.05, 0.95], [0.4, 0.6], [0.3, 0.7], [0.01, 0.99], [0.99, 0.01])
    labels, quality = self_training.taught(beliefs, row(True, True, True, False, True), 0.9)
    assert labels[0, 0].tolist() == [1, 1, 1, IGNORE, 0]
    assert quality[0] == pytest.approx(1 / 3)


def test_class_mixing_pastes_half_of_the_parts_on_every_grid():
    labels = jnp.array([[0, 3, 3], [7, 7, IGNORE], [9, 9, 0]], jnp.uint8)
    masks = jax.vmap(self_training.half_the_parts, (0, None))(
        jax.random.split(jax.random.key(0), 40), labels
    )
    chosen = {frozenset(np.asarray(labels)[mask].tolist()) for mask in np.asarray(masks)}
    assert len(chosen) == 6
    assert all(len(parts) == 2 and IGNORE not in parts for parts in chosen)
    top, below = ({"pixels": jnp.full((40, 6, 6, 3), n), "labels": masks * 0 + n} for n in (1, 0))
    mixed = self_training.overlaid(masks, top, below)
    np.testing.assert_array_equal(mixed["labels"], masks)
    np.testing.assert_array_equal(mixed["pixels"][:, 1::2, ::2, 0], masks)


def test_pixels_can_be_weighted():
    logits = jnp.log(row([0.8, 0.2], [0.5, 0.5]))
    total = cross_entropy(logits, row(1, IGNORE), weights=row(0.25, 1.0))
    assert (total.sum, total.weight) == (pytest.approx(-0.25 * np.log(0.2)), 0.25)
