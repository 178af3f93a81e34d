import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from udapart_jax.data.augment import Augment, _blurred, augment_labels, augment_pixels
from udapart_jax.parts import IGNORE, PARTS, can_mirror, palette

CAR = PARTS["car"]
KEY = jax.random.key(0)
SQUARE = np.float32(1)


def blocks(side=48):
    coarse = np.random.default_rng(0).integers(len(CAR), size=(4, 4), dtype=np.uint8)
    return np.kron(coarse, np.ones((side // 4,) * 2, np.uint8))


def test_the_default_changes_nothing():
    labels = blocks()
    pixels = palette()[labels]
    assert np.array_equal(augment_pixels(KEY, pixels, SQUARE, Augment(), 48), pixels)
    assert np.array_equal(augment_labels(KEY, labels, SQUARE, Augment(), 48, 48, CAR), labels)


def test_a_flip_exchanges_left_and_right():
    names = [["mirror_left", "hood"], ["door_back_right", "background"]]
    labels = np.array([[CAR.index(name) for name in row] for row in names], np.uint8)
    flipped = augment_labels(KEY, labels, SQUARE, Augment(flip=1), 2, 2, CAR)
    assert [[CAR[i] for i in row] for row in np.asarray(flipped)] == [
        ["hood", "mirror_right"],
        ["background", "door_back_left"],
    ]


@pytest.mark.parametrize("seed", range(4))
def test_labels_stay_on_their_pixels(seed):
    parts = tuple(f"part {n}" for n in range(len(CAR)))
    settings = Augment(long_edge=80, flip=0.5, scale=(0.6, 1.5), stretch=0.3, rotation=20)
    labels, same = blocks(192), (np.float32(1.5), settings, 64)
    pixels = augment_pixels(jax.random.key(seed), palette()[labels], *same)
    moved = np.asarray(augment_labels(jax.random.key(seed), labels, *same, 64, parts))
    inside = moved != IGNORE
    assert (np.asarray(pixels) == palette()[moved]).all(axis=-1)[inside].mean() > 0.9
    assert (np.asarray(pixels)[~inside] == 128).all()


def test_a_short_edge_keeps_the_aspect():
    labels = np.ones((8, 8), np.uint8)
    drawn = augment_labels(KEY, labels, np.float32(2), Augment(short_edge=20), 64, 64, CAR)
    rows, columns = np.nonzero(np.asarray(drawn) == 1)
    assert (np.ptp(rows) + 1, np.ptp(columns) + 1) == (20, 40)


def test_the_blur_is_gaussian():
    picture = np.random.default_rng(0).random((16, 16, 3), np.float32)
    expected = gaussian_filter(picture, 1.2, mode="nearest", radius=3, axes=(0, 1))
    np.testing.assert_allclose(_blurred(picture, np.float32(1.2), 3), expected, atol=1e-5)


@pytest.mark.parametrize(
    "parts",
    [("Door_FL", "Door_FR"), ("door_left",), ("mirror_left", "mirror_right", "Door_FL", "Door_FR")],
)
def test_parts_whose_sides_are_unknown_are_never_flipped(parts):
    assert Augment(flip=0.5).safe_for(("background", *parts)).flip == 0


def test_every_built_in_category_is_flipped():
    assert all(map(can_mirror, PARTS.values()))
