import numpy as np
import pytest

from udapart_jax.evaluation.metrics import confusion, scores
from udapart_jax.evaluation.overlays import overlay
from udapart_jax.parts import IGNORE, palette


def test_a_hand_counted_case():
    truth = np.array([[0, 0, 0, 1, 1, IGNORE]], np.uint8)
    predicted = np.array([[0, 0, 1, 1, 2, 1]], np.uint8)
    assert scores(confusion(truth, predicted, 3), ["background", "a", "b"]) == {
        "miou": pytest.approx(50),
        "iou": {"background": pytest.approx(200 / 3), "a": pytest.approx(100 / 3)},
        "absent": ["b"],
    }


def test_the_legend_shows_the_colours_of_the_parts_in_view():
    mask = np.zeros((500, 500), np.uint8)
    mask[100:200] = 2
    sheet = np.asarray(overlay(np.full((500, 500, 3), 9, np.uint8), mask, ["background", "a", "b"]))
    legend = {tuple(colour) for colour in sheet[500:].reshape(-1, 3)}
    assert tuple(palette()[2]) in legend
    assert tuple(palette()[1]) not in legend
    assert (sheet[300] == 9).all()
    assert (sheet[150] != 9).any()
