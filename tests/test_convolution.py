"""The convolutions and norms against PyTorch's, with their gradients, in each device's form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from udapart_jax import parallel
from udapart_jax.models.convolution import convolved, convolved_enlarged, max_pooled
from udapart_jax.models.norms import BatchNorm, GroupNorm

# Batch, rows, columns, channels in and out, then the kernel's size, stride and rate.
CASES = [
    (2, 9, 12, 4, 5, 3, 1, 1),
    (1, 9, 12, 144, 3, 3, 1, 1),
    (2, 7, 10, 5, 160, 3, 1, 3),
    (2, 7, 10, 66, 66, 3, 1, 8),
    (1, 7, 10, 4, 5, 3, 1, 18),
    (2, 9, 12, 3, 8, 7, 2, 1),
    (2, 9, 12, 160, 8, 1, 2, 1),
    (2, 9, 12, 6, 8, 3, 2, 1),
    (1, 9, 12, 80, 144, 3, 1, 2),
    (1, 1, 1, 256, 256, 1, 1, 1),
    (3, 1, 1, 8, 1, 1, 1, 1),
    (2, 5, 5, 1, 8, 1, 1, 1),
]


@pytest.fixture(params=["cpu", "accelerator"])
def form(request, monkeypatch):
    if request.param == "accelerator":
        monkeypatch.setattr(parallel, "has_accelerator", lambda: True)


def assert_agree(ours, theirs, shapes, tolerance):
    """As the commands compile it, and as a user's own `jit` would."""
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    tensors = [torch.tensor(x, requires_grad=True) for x in arrays]
    result = theirs(tensors[0].permute(0, 3, 1, 2), *tensors[1:]).permute(0, 2, 3, 1)
    slope = rng.normal(size=result.shape).astype(np.float32)
    expected = result.detach(), *torch.autograd.grad(result, tensors, torch.tensor(slope))

    def with_gradients(slope, *arrays):
        value, back = jax.vjp(lambda *x: ours(*x).astype(jnp.float32), *arrays)
        return value, *back(slope)

    for options in (parallel.compiler_options(), None):
        found = jax.jit(with_gradients, compiler_options=options)(slope, *arrays)
        for mine, right in zip(found, expected, strict=True):
            np.testing.assert_allclose(mine, right, atol=tolerance * float(right.abs().max()))


@pytest.mark.parametrize(("dtype", "tolerance"), [(jnp.float32, 2e-3), (jnp.bfloat16, 3e-2)])
@pytest.mark.parametrize("case", CASES)
def test_convolution(form, case, dtype, tolerance):
    *shape, width, size, stride, rate = case
    assert_agree(
        lambda x, w: convolved(x, w, stride, rate, dtype),
        lambda x, w: F.conv2d(x, w.permute(3, 2, 0, 1), None, stride, rate * (size // 2), rate),
        [shape, (size, size, shape[-1], width)],
        tolerance,
    )


def test_pooling(form):
    assert_agree(max_pooled, lambda x: F.max_pool2d(x, 3, 2, 1), [(2, 9, 12, 3)], 1e-6)


@pytest.mark.parametrize("size", [1, 3])
def test_convolution_of_an_enlargement(form, size):
    def theirs(x, w):
        large = F.interpolate(x, (17, 22), mode="bilinear")
        return F.conv2d(large, w.permute(3, 2, 0, 1), padding=size // 2)

    shapes = [(2, 5, 6, 4), (size, size, 4, 3)]
    assert_agree(lambda x, w: convolved_enlarged(x, w, 17, 22), theirs, shapes, 2e-3)


@pytest.mark.parametrize(
    ("norm", "theirs"),
    [
        (BatchNorm(True), lambda x, *affine: F.batch_norm(x, None, None, *affine, True)),
        (GroupNorm(), lambda x, *affine: F.group_norm(x, 2, *affine, 1e-6)),
    ],
)
def test_norms(norm, theirs):
    def ours(x, scale, bias):
        variables = {"params": {"scale": scale, "bias": bias}}
        return norm.apply(variables, x + 3, mutable="batch_stats")[0]

    assert_agree(ours, theirs, [(3, 4, 5, 16), (16,), (16,)], 1e-4)
