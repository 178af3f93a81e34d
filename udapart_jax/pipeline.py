"""The stages of `udapart run`, in order."""

from collections.abc import Callable
from typing import Any

from udapart_jax import hosts
from udapart_jax.config import restored
from udapart_jax.errors import InputError
from udapart_jax.inference.network import Network
from udapart_jax.inference.run_folder import RunFolder, save_tree
from udapart_jax.methods import METHODS, source_only
from udapart_jax.methods.material import Material
from udapart_jax.methods.trainer import Trainer
from udapart_jax.parallel import Tree
from udapart_jax.progress import log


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
    trainer = Trainer(material, network, folder, after_saving)
    # Another run's weights are a better start for fine-tuning than more renders would be.
    on_renders = method.renders and not (method.labels and init)

    if started := hosts.from_leader(lambda: folder.holds(record)):
        log.info("resuming at step %d", trainer.checkpoints.step())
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
        trained, steps = trainer.source_model(trained), source_only.steps(material)
    if until == "source" and method.rounds(config):
        return False
    trained = trainer.adapted(method, trained, steps)
    weights = {"frozen": network.frozen_variables(), "trained": trained}
    hosts.from_leader(lambda: save_tree(folder.weights_file, weights))
    hosts.from_leader(lambda: folder.round_file.unlink(missing_ok=True))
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
