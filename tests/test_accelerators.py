"""What can be checked of the accelerators' code without one."""

from functools import partial

import jax
import numpy as np
import optax
import pytest
from scipy.ndimage import gaussian_filter

from udapart_jax import Search, parallel
from udapart_jax.config import resolve
from udapart_jax.data.augment import Augment
from udapart_jax.data.loader import Columns
from udapart_jax.data.views import squashed
from udapart_jax.inference.network import Network
from udapart_jax.inference.predict import _cropped, canvas_side, predict
from udapart_jax.inference.segmenter import _on_canvas
from udapart_jax.matching.search import match
from udapart_jax.methods.domains import fresh_domain
from udapart_jax.models.dinov2 import attend
from udapart_jax.parts import IGNORE, PARTS
from udapart_jax.training import feed
from udapart_jax.training.losses import labelled
from udapart_jax.training.step import Objective, initial_state, make_step
from udapart_jax.training.terms import Term

Shape = jax.ShapeDtypeStruct
OBJECTIVE = Objective({"a": Term(labelled("a"))}, optax.sgd(0.1, 0.9), range(1))


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(parallel, "has_accelerator", lambda: True)


def lowered(function, *shapes):
    """The text of a function as it would run on each platform."""
    exports = [jax.export.export(function, platforms=[name])(*shapes) for name in ("cuda", "tpu")]
    return [exported.mlir_module() for exported in exports]


def shapes_of(network):
    pixels = Shape((1, network.size, network.size, 3), np.uint8)
    key, backbone = jax.random.key(0), network.encoder.module()
    frozen = jax.eval_shape(backbone.init, key, pixels) if network.frozen else {}
    encoded = jax.eval_shape(network.encode, frozen, pixels)
    return {"frozen": frozen, "trained": jax.eval_shape(network.model.init, key, pixels, encoded)}


def test_the_step_lowers_for_cuda_and_tpu(accelerator):
    config = resolve("paper", None, ["model.backbone=resnet50"])
    network = Network.of(config, PARTS["car"])
    prepare = fresh_domain(network, [], Augment(**config.joint.render_augment), 12).prepare
    step = make_step(network, OBJECTIVE, {"a": prepare}, 0)
    state = jax.eval_shape(
        lambda v: initial_state(v, OBJECTIVE, (), 0), shapes_of(network)["trained"]
    )
    sizes = {"pixels": (12, 800, 800, 3), "labels": (12, 800, 800)}
    batch = {name: Shape(size, np.uint8) for name, size in sizes.items()}
    batch["aspect"] = Shape((12,), np.float32)
    for text in lowered(parallel.mapped(step), state, {"a": batch}):
        assert "x2048xbf16" in text
        assert "optimization_barrier" not in text  # they are for CPUs
        assert "12x513x32x513" not in text  # no batch of full-size logits


def test_the_matcher_lowers_for_cuda_and_tpu(accelerator):
    settings = Search(**resolve("quick").match.search)
    shapes = Shape((64, 22, 22, 768), np.float16), Shape((5, 24, 22, 22, 768), "bfloat16")
    for text in lowered(jax.jit(lambda *x: match.__wrapped__(*x, settings=settings)), *shapes):
        assert "stablehlo.while" in text


def test_prediction_lowers_for_cuda_and_tpu(accelerator, monkeypatch):
    monkeypatch.setattr(parallel, "is_recent_nvidia", lambda: False)  # no TPU has cuDNN
    network = Network.of(resolve("quick"), PARTS["car"])
    side = canvas_side(network, 448)
    shapes = shapes_of(network), Shape((32, side, side, 3), np.uint8), Shape((32,), np.float32)
    function = jax.jit(
        lambda *x: predict(*x, network=network, zoom=448, every=False, first_look=0.5)
    )
    for text in lowered(function, *shapes):
        assert "32x672x672xui8" in text


def test_resident_examples_give_the_same_batches(monkeypatch):
    class Counted(Columns):
        def __getitem__(self, index):
            reads.append(index)
            return super().__getitem__(index)

    def batches():
        small = [Counted({"n": np.arange(3.0)}), Counted({"n": np.arange(3.0, 5)})]
        large = [Columns({"n": np.arange(900.0).reshape(9, 100)})]
        domains = {"small": feed.Domain(small, 4, None), "large": feed.Domain(large, 4, None)}
        return jax.device_get(list(feed.batches(domains, 0, range(2, 12))))

    reads = []
    streamed, reads = batches(), []
    monkeypatch.setattr(parallel, "memory", lambda: 1000)
    np.testing.assert_equal(batches(), streamed)
    assert len(reads) == 1 + 5  # one for its size


def test_a_batch_with_every_pixel_ignored_changes_no_weight():
    config = resolve("smoke", None, ["model.frozen=false", "model.label_stride=1"])
    network = Network.of(config, PARTS["car"])
    step = parallel.mapped(make_step(network, OBJECTIVE, {"a": lambda _, example: example}, 0))
    before, count = initial_state(network.initial(0), OBJECTIVE, (), 0), parallel.even_batch(2)
    pixels = np.random.default_rng(0).integers(256, size=(count, 56, 56, 3), dtype=np.uint8)
    batch = {"a": {"pixels": pixels, "labels": np.full((count, 56, 56), IGNORE, np.uint8)}}
    after, metrics = jax.device_get(step(parallel.replicated(before), parallel.shared(batch)))
    assert metrics["loss"] == 0
    np.testing.assert_equal(after.params, before.params)


def test_a_small_photo_is_cut_alike_whether_or_not_it_fills_the_canvas(accelerator):
    noise = np.random.default_rng(0).normal(size=(60, 90, 3))
    picture = (128 + 400 * gaussian_filter(noise, (3, 3, 0))).clip(0, 255).astype(np.uint8)
    example = _on_canvas(picture, 168, resampled=True)
    np.testing.assert_array_equal(example["canvases"][:60, :90], picture)
    for window in np.array([[0, 0, 1, 1], [0.3, 0.1, 1, 0.8]]):
        ours = _cropped(example["canvases"], window * np.tile(example["extents"], 2), 56)
        assert np.abs(np.int32(ours) - squashed(picture, 56, window)).mean() < 0.5


@pytest.mark.parametrize("transform", ["value", "grad", "vmap"])
def test_fused_attention_agrees_with_the_plain_form(transform):
    if not parallel.is_recent_nvidia():
        pytest.skip("it needs an NVIDIA GPU from Ampere on, and JAX_PLATFORMS=cuda")
    qkv = jax.random.normal(jax.random.key(0), (2, 485, 3, 6, 64), "bfloat16")

    def result(dtype):
        one = partial(attend, dtype=dtype)
        function = {
            "value": one,
            "grad": jax.grad(lambda x: (one(x).astype("float32") ** 2).sum()),
            "vmap": lambda x: jax.vmap(one)(x[:, None]),
        }[transform]
        return np.asarray(jax.jit(function)(qkv.astype(dtype)), np.float32)

    with jax.default_matmul_precision("highest"):
        plain = result("float32")
    assert np.linalg.norm(result("bfloat16") - plain) < 0.02 * np.linalg.norm(plain)
