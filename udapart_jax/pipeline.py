"""The stages of `udapart run`, in order."""

from collections.abc import Callable
from functools import partial
from typing import Any

from udapart_jax import hosts
from udapart_jax.config import restored
from udapart_jax.data.labelled_folder import with_mask_names
from udapart_jax.data.views import Views
from udapart_jax.errors import InputError
from udapart_jax.evaluation import exhibits
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.evaluation.report import write_report
from udapart_jax.evaluation.stopwatch import Stopwatch
from udapart_jax.inference.network import Network
from udapart_jax.inference.run_folder import RunFolder, load_tree, save_tree
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.methods import METHODS, showing, source_only
from udapart_jax.methods.material import Material
from udapart_jax.methods.templates import templates
from udapart_jax.methods.trainer import Trainer
from udapart_jax.parallel import Tree
from udapart_jax.progress import log

EXAMPLES = 24


def run(
    material: Material,
    folder: RunFolder,
    record: dict[str, Any],
    timed: Stopwatch,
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
    if method.matches and until != "render":
        with timed("locating and matching"):
            if not material.matched.good.any():
                name = material.category.name
                raise InputError(
                    f"no photo matches the {name} models: check --photos and --category"
                )
    if config.least_likeness:
        with timed("rendering"):
            _ = material.pool  # It is needed only at the end, but should fail now.
    if not started:
        hosts.from_leader(lambda: folder.start(record))
    if on_renders:
        with timed("rendering"):
            renders = material.renders
        log.info("%d renders to train on", len(renders))
        exhibits.keep(folder, "renders", lambda: showing.renders(renders))
    if until in ("render", "match"):
        return False
    trained, steps = init or network.initial(config.seed), 0
    if on_renders:
        with timed("training on renders"):
            trained, steps = trainer.source_model(trained), source_only.steps(material)
    if until == "source" and method.rounds(config):
        return False
    with timed(f"training by {config.method}"):
        trained = trainer.adapted(method, trained, steps)
    weights = {"frozen": network.frozen_variables(), "trained": trained}
    if config.least_likeness:
        weights["templates"] = templates(material, network, trained)
    hosts.from_leader(lambda: save_tree(folder.weights_file, weights))
    hosts.from_leader(lambda: folder.round_file.unlink(missing_ok=True))
    return True


def show(material: Material, folder: RunFolder, segmenter: Segmenter, timed: Stopwatch) -> None:
    """Examples of a finished run's predictions, and its report."""
    photos = material.unlabelled or material.stand_in("test")
    some = with_mask_names(photos.sample(EXAMPLES, 0).items)
    with timed("drawing examples"):
        examples = write_predictions(folder.path / "examples", segmenter, some)
        hosts.from_leader(lambda: len(list(examples)))
        if hosts.from_leader(lambda: not exhibits.is_kept(folder, "uncertain")):
            if hosts.from_leader(folder.source_file.exists):
                few = [item for item, _ in some[: showing.SHOWN]]
                result = partial(showing.before_and_after, segmenter)
                exhibits.keep(folder, "result", lambda: result(load_tree(folder.source_file), few))
            ranked = showing.certainties(segmenter, Views.whole(material.photos))
            exhibits.keep(folder, "uncertain", lambda: showing.least_certain(segmenter, *ranked))
    hosts.from_leader(lambda: str(write_report(folder)))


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
