"""The stages of `udapart run`, in order."""

from collections.abc import Callable
from typing import Any

from udapart_jax import cache, hosts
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
    after_saving: Callable[[], None] = lambda: None,
) -> bool:
    """`until` is render, match, source or adapt. Returns whether the method is finished."""
    config, method = material.config, METHODS[material.config.method]
    network = Network.of(config, material.parts)
    checkpoints = Checkpoints(folder.checkpoints, after_saving)
    # Another run's weights are a better start for fine-tuning than more renders would be.
    on_renders = method.renders and not (method.labels and init)

    def fit(variables: Tree, phase: Phase) -> Tree:
        return train(network.model, variables, phase, config, checkpoints, folder.metrics_file)

    if started := hosts.from_leader(lambda: folder.holds(record)):
        log.info("resuming at step %d", checkpoints.step())
    if hosts.from_leader(folder.weights_file.exists):
        return True
    if method.matches and until != "render" and not material.matched.good.any():
        name = material.category.name
        raise InputError(f"no photo matches the {name} models: check --photos and --category")
    if not started:
        hosts.from_leader(lambda: folder.start(record))
    if on_renders:
        log.info("%d renders to train on", len(material.renders))
    if until in ("render", "match"):
        return False
    trained, steps = init or network.initial(config.seed), 0
    if on_renders:
        trained = _source_model(material, network, folder, fit, trained)
        steps = source_only.steps(material)
    if method.adapt:
        if until == "source":
            return False
        trained = fit(trained, method.adapt(material, network, trained, steps))
    weights = {"frozen": network.frozen_variables(), "trained": trained}
    hosts.from_leader(lambda: save_tree(folder.weights_file, weights))
    return True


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
    config, own = material.config, folder.path / "source.safetensors"
    code = cache.code_digest("models", "training", "data", "methods", "inference/network.py")
    settings = config.seed, config.model, config.source, network.encoder.key
    batch = even_batch(config.source.batch)
    key = cache.digest(material.renders.key, material.parts, settings, initial, batch, code)

    def known() -> Tree | None:
        if not own.exists() and (entry := cache.find("source-models", key)):
            save_tree(own, load_tree(entry / own.name))
        return load_tree(own) if own.exists() else None

    def keep(trained: Tree) -> None:
        cache.cached("source-models", key, lambda place: save_tree(place / own.name, trained))
        save_tree(own, trained)

    if (trained := hosts.from_leader(known)) is None:
        trained = fit(initial, source_only.phase(material, network))
        hosts.from_leader(lambda: keep(trained))
    return trained
