"""The stages of `udapart run`, in order."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from udapart_jax import cache
from udapart_jax.config import restored
from udapart_jax.errors import InputError
from udapart_jax.inference.network import Network
from udapart_jax.inference.run_folder import RunFolder, load_tree, save_tree
from udapart_jax.methods import METHODS, source_only
from udapart_jax.methods.material import Material
from udapart_jax.parallel import Tree, even_batch
from udapart_jax.progress import log
from udapart_jax.training.checkpoints import Checkpoints
from udapart_jax.training.loop import Phase, train


def run(
    material: Material,
    folder: RunFolder,
    record: dict[str, Any],
    until: str = "adapt",
    init: Tree | None = None,
) -> None:
    """`until` is render, match, source or adapt. Only a finished method leaves weights."""
    config, method = material.config, METHODS[material.config.method]
    network, checkpoints = Network.of(config, material.parts), Checkpoints(folder.checkpoints)
    # Another run's weights are a better start for fine-tuning than more renders would be.
    on_renders = method.renders and not (method.labels and init)

    def fit(variables: Tree, phase: Phase) -> Tree:
        return train(network.model, variables, phase, config, checkpoints, folder.metrics_file)

    if started := folder.holds(record):
        log.info("resuming at step %d", checkpoints.step)
    if folder.weights_file.exists():
        return
    if method.matches and until != "render" and not len(material.matched.crops):
        name = material.category.name
        raise InputError(f"no photo matches the {name} models: check --photos and --category")
    if not started:
        folder.start(record)
    if on_renders:
        log.info("%d renders to train on", len(material.renders))
    if until in ("render", "match"):
        return
    trained, steps = init or network.initial(config.seed), 0
    if on_renders:
        trained = _source_model(material, network, folder, fit, trained)
        steps = source_only.steps(material)
    if method.adapt:
        if until == "source":
            return
        trained = fit(trained, method.adapt(material, network, trained, steps))
    save_tree(folder.weights_file, {"frozen": network.frozen_variables(), "trained": trained})


def initial_from(other: RunFolder, material: Material) -> Tree:
    """Another run's trained weights, if they fit this one's network."""
    record = other.record()
    if tuple(record["parts"]) != material.parts:
        raise InputError(f"--init {other.path}: that run has other parts")
    theirs, ours = restored(record["config"]).model, material.config.model
    if changed := [
        key for key in ("backbone", "layers", "frozen", "head") if theirs[key] != ours[key]
    ]:
        raise InputError(f"--init {other.path}: that run has another model.{changed[0]}")
    return other.weights()["trained"]


def _source_model(
    material: Material,
    network: Network,
    folder: RunFolder,
    fit: Callable[[Tree, Phase], Tree],
    initial: Tree,
) -> Tree:
    """Trained once for all runs with the same renders and settings; the run keeps a copy."""
    config, kept = material.config, folder.path / "source.safetensors"

    def build(place: Path) -> None:
        trained = fit(initial, source_only.phase(material, network))
        save_tree(place / kept.name, trained)

    if not kept.exists():
        code = cache.code_digest("models", "training", "data", "methods", "inference/network.py")
        settings = config.seed, config.model, config.source, network.encoder.key
        batch = even_batch(config.source.batch)
        key = cache.digest(material.renders.key, material.parts, settings, initial, batch, code)
        save_tree(kept, load_tree(cache.cached("source-models", key, build) / kept.name))
    return load_tree(kept)
