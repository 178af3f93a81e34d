"""Saves one update of a small network, on however many devices there are. See test_devices.py."""

import sys
from types import SimpleNamespace

import jax
import numpy as np
import optax

from udapart_jax import parallel
from udapart_jax.data.augment import Augment, augment_pixels
from udapart_jax.models.deeplab import DeepLab
from udapart_jax.models.resnet import ResNet
from udapart_jax.parts import IGNORE
from udapart_jax.training.losses import labelled
from udapart_jax.training.step import Objective, initial_state, make_step
from udapart_jax.training.terms import Term


def examples(rng, ignored_shares):
    labels = rng.integers(3, size=(len(ignored_shares), 32, 32), dtype=np.uint8)
    labels[rng.random(labels.shape) < np.array(ignored_shares)[:, None, None]] = IGNORE
    return {"pixels": rng.integers(256, size=(*labels.shape, 3), dtype=np.uint8), "labels": labels}


def noisy(key, example):
    pixels = augment_pixels(key, example["pixels"], np.float32(1), Augment(flip=0.5), 32)
    return example | {"pixels": pixels}


def main(path):
    backbone = ResNet((1, 1, 1, 1), bottleneck=False, axis_name=parallel.AXIS)
    model = DeepLab(3, backbone, width=8, rates=(1,), decoder_width=8, axis_name=parallel.AXIS)
    optimiser, rng = optax.sgd(0.1), np.random.default_rng(0)
    shapes = jax.eval_shape(model.init, jax.random.key(0), np.zeros((1, 32, 32, 3), np.float32))
    variables = jax.tree.map(lambda x: rng.normal(x.ndim == 1, 0.1, x.shape).astype("f4"), shapes)
    terms = {"a": Term(labelled("a")), "b": Term(labelled("b"), 0.3)}
    student, objective = (
        SimpleNamespace(model=model, parts=()),
        Objective(terms, optimiser, range(1)),
    )
    step = parallel.mapped(make_step(student, objective, {"a": noisy, "b": noisy}, seed=0))
    batch = {
        "a": examples(rng, [0, 0, 0.5, 0.9, 1, 1, 0.2, 0.99]),
        "b": examples(rng, [1, 0, 1, 0.7]),
    }

    before = initial_state(variables, objective, (), 0)
    after, metrics = jax.device_get(step(parallel.replicated(before), parallel.shared(batch)))

    def flat(tree):
        return np.concatenate([x.ravel() for x in jax.tree.leaves(tree)])

    np.savez(
        path,
        devices=jax.local_device_count(),
        update=flat(after.params) - flat(before.params),
        statistics=flat(after.statistics),
        loss=metrics["loss"],
    )


if __name__ == "__main__":
    main(sys.argv[1])
