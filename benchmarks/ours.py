"""Each row's work in udapart, through the functions that its commands call."""

import shutil
from collections.abc import Iterable, Mapping
from itertools import repeat

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

import udapart_jax
from benchmarks import workloads
from benchmarks.inputs import Setup
from benchmarks.workloads import AUGMENTS, PARTS, Work
from udapart_jax import cache, parallel
from udapart_jax.data.augment import Augment
from udapart_jax.data.builders import prepare
from udapart_jax.data.labelled_folder import with_mask_names
from udapart_jax.data.loader import Columns, in_order
from udapart_jax.data.views import Views
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.features import for_inference
from udapart_jax.inference.network import Network
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.matching import similarity
from udapart_jax.matching.output import write_matches
from udapart_jax.matching.search import match_prepared
from udapart_jax.methods.domains import fresh_domain
from udapart_jax.methods.material import Material
from udapart_jax.synthetic.prototypes import built_in
from udapart_jax.training import feed
from udapart_jax.training.losses import labelled
from udapart_jax.training.optimisers import make_optimiser
from udapart_jax.training.step import Objective, Prepare, initial_state, make_step
from udapart_jax.training.terms import Batch, Term


def search(setup: Setup, pool: str) -> Work:
    count = workloads.searched(setup)
    photos, renders, sources, settings = workloads.search(setup, pool, count)
    size, renders = parallel.batch_size(count), jnp.asarray(renders, setup.precision)
    batches = jax.device_put(list(in_order(Columns({"features": photos}), size)))
    prepare_pool = jax.jit(similarity.prepare)

    def work() -> int:
        prepared = parallel.kept(prepare_pool(renders))
        best = parallel.spread(_winners, prepared, batches, settings=settings)
        assert (parallel.unbatched(best, count) == sources).all(), "it missed a planted render"
        return count

    return work


def _winners(pool: similarity.Pool, batch: dict, settings: udapart_jax.Search) -> jax.Array:
    allowed = jnp.ones((len(batch["features"]), len(pool.cells)), bool)
    return match_prepared(batch["features"], pool, allowed, settings).best[:, 0]


def match(setup: Setup) -> Work:
    # Random weights find no vehicle, and every photo must get its warped mask.
    config = setup.config("quick", "locate.threshold=-1", "match.min_resemblance=-1")
    photos, out = setup.photos(setup.count(32, 2048)), setup.own("matches")
    material = Material(config, built_in("car"), photos)
    tools = material.locator, material.matcher

    def work() -> int:
        for folder in (out, cache.root() / "matches"):
            shutil.rmtree(folder, ignore_errors=True)
        return write_matches(out, photos, *tools, config.photos.long_edge, PARTS, lambda: None)

    return work


def step(setup: Setup) -> Work:
    config, batch, steps = workloads.training(setup, from_files=False)
    train = _trainer(config, dict.fromkeys(AUGMENTS, lambda _, example: example))
    fixed = parallel.shared(dict.fromkeys(AUGMENTS, workloads.batch(config, batch // 2)))
    return lambda: batch * train(repeat(fixed, steps))


def joint(setup: Setup) -> Work:
    config, batch, steps = workloads.training(setup, from_files=True)
    network = Network.of(config, PARTS)
    views = Views.whole(prepare(setup.renders(), config.render.long_edge, labels=True))
    domains = {
        name: fresh_domain(network, [views], Augment(**config.joint[name]), batch // 2)
        for name in AUGMENTS
    }
    train = _trainer(config, {name: domain.prepare for name, domain in domains.items()})
    # These few pictures would otherwise stay on an accelerator, where a real set may not fit.
    feed.RESIDENT_BYTES = 0
    return lambda: batch * train(feed.batches(domains, 0, range(steps)))


def predict(setup: Setup, network: str) -> Work:
    config, photos = setup.config(network), setup.photos(workloads.predicted(setup))
    net, out = Network.of(config, PARTS), setup.own("predictions")
    weights = {"frozen": net.frozen_variables(), "trained": net.initial(0)}
    segmenter = Segmenter(net, for_inference(weights, net.encoder.dtype), config, "car", "")

    def work() -> int:
        shutil.rmtree(out, ignore_errors=True)
        return len(list(write_predictions(out, segmenter, with_mask_names(photos.items))))

    return work


def _trainer(config: ConfigDict, prepare: Mapping[str, Prepare]):
    network, optimiser = Network.of(config, PARTS), make_optimiser(config.joint, 1)
    weights = dict(zip(AUGMENTS, (1.0, config.joint.weight), strict=True))
    terms = {name: Term(labelled(name), weight) for name, weight in weights.items()}
    objective = Objective(terms, optimiser, range(1))
    update = parallel.mapped(make_step(network, objective, prepare, seed=0))
    state = initial_state(network.initial(0), objective, PARTS, seed=0)
    state = parallel.replicated(jax.device_get(state))

    def train(batches: Iterable[Batch]) -> int:
        nonlocal state
        metrics, steps = None, 0
        for batch in batches:
            before, (state, metrics) = metrics, update(state, batch)
            parallel.keep_pace(before, metrics)
            steps += 1
        assert np.isfinite(metrics["loss"])
        return steps

    return train
