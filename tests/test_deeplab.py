import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from udapart_jax.config import resolve
from udapart_jax.inference.network import Network, cut
from udapart_jax.inference.predict import _labels
from udapart_jax.methods.supervised import first_parts, mirrors_into_classes
from udapart_jax.parts import IGNORE, PARTS
from udapart_jax.training.losses import cross_entropy


def test_cross_entropy_equals_pytorchs():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(2, 3, 4, 5)).astype(np.float32)
    labels = rng.choice([0, 1, 2, 3, 4, IGNORE], (2, 12, 16)).astype(np.uint8)
    small = torch.tensor(logits, requires_grad=True)
    large = F.interpolate(small.permute(0, 3, 1, 2), (12, 16), mode="bilinear")
    expected = F.cross_entropy(large, torch.tensor(labels).long(), ignore_index=IGNORE)
    total = cross_entropy(logits, labels)
    assert total.weight == (labels != IGNORE).sum()
    assert total.sum / total.weight == pytest.approx(expected.item(), rel=1e-5)
    slope = jax.grad(lambda x: cross_entropy(x, labels).sum / total.weight)(logits)
    np.testing.assert_allclose(slope, torch.autograd.grad(expected, small)[0], atol=1e-5)


@pytest.mark.parametrize("factor", [1, 3, 4])
def test_labels_are_those_of_the_enlarged_probabilities(factor):
    seen = np.random.default_rng(0).dirichlet([1, 0.3, 0.3, 0.3], (6, 6)).astype(np.float32)
    large = F.interpolate(torch.tensor(seen).permute(2, 0, 1)[None], 6 * factor, mode="bilinear")[0]
    expected = torch.where(large[0] > 0.5, 0, 1 + large[1:].argmax(0))
    np.testing.assert_array_equal(_labels(seen, factor), expected)


def test_the_paper_network_is_the_published_size():
    """DeepLabv3+ on ResNet-101 has 59.3 million parameters, and logits at stride 4."""
    model = Network.of(resolve("paper"), PARTS["car"]).model
    pictures = jax.ShapeDtypeStruct((1, 513, 513, 3), np.float32)
    logits, variables = jax.eval_shape(model.init_with_output, jax.random.key(0), pictures)
    assert logits.shape == (1, 129, 129, 32)
    count = sum(x.size for x in jax.tree.leaves(variables["params"]))
    assert count / 1e6 == pytest.approx(59.3, abs=0.1)


def test_a_cut_takes_x_before_y():
    x = np.arange(64, dtype=np.float32).reshape(8, 8, 1)
    np.testing.assert_allclose(cut(x, np.array([0.5, 0.25, 1, 0.75]), 4), x[2:6, 4:], atol=1e-4)


def test_a_mapped_label_trains_the_summed_probability_of_its_parts():
    logits = np.log([[[[0.1, 0.2, 0.3, 0.4]] * 3]])
    class_of = np.array([0, 2, 0, 2], np.uint8)
    labels = first_parts(class_of)[np.array([[[0, 1, 2]]])]
    total = cross_entropy(logits, labels, class_of)
    assert (total.sum, total.weight) == (pytest.approx(-np.log(0.4 * 0.6), rel=1e-5), 2)


def test_a_map_that_names_one_side_only_is_not_mirrored():
    parts = "background", "door_left", "door_right"
    mirrored = [mirrors_into_classes(np.array(c), parts) for c in ([0, 1, 2], [0, 1, 1], [0, 1, 0])]
    assert mirrored == [True, True, False]


def test_emphasis_leaves_the_true_probabilities_as_the_best_answer():
    labels, emphasis = np.array([[[0, 0, 0, 1]]], np.uint8), np.array([1, 6], np.float32)

    def slope(probabilities):
        def loss(logits):
            return cross_entropy(logits * np.ones((1, 1, 4, 1)), labels, emphasis=emphasis).sum

        return jax.grad(loss)(np.log(probabilities))[1]

    assert slope([0.75, 0.25]) == pytest.approx(0, abs=1e-5)
    assert slope([0.999, 0.001]) == pytest.approx(-6, abs=0.1)
