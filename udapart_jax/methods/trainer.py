"""The phases of one run's training, each of which is done once however often the run is resumed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import optax

from udapart_jax import cache, hosts
from udapart_jax.evaluation import exhibits
from udapart_jax.inference.network import Network
from udapart_jax.inference.run_folder import RunFolder, load_tree, save_tree
from udapart_jax.methods import Method, source_only
from udapart_jax.methods.material import Material
from udapart_jax.methods.rounds import Round
from udapart_jax.parallel import Tree, even_batch
from udapart_jax.training.checkpoints import Checkpoints
from udapart_jax.training.loop import Phase, carried_over, train
from udapart_jax.training.step import State, variables_of

_DECIDE_SOURCE_MODEL = (
    *("models", "training", "inference/network.py", "methods/domains.py", "methods/source_only.py"),
    *("features.py", "data/augment.py", "data/loader.py", "data/views.py"),
)


@dataclass(frozen=True)
class Trainer:
    material: Material
    network: Network
    folder: RunFolder
    after_saving: Callable[[], None]

    @cached_property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder.checkpoints, self.after_saving)

    def source_model(self, initial: Tree) -> Tree:
        """Trained once for all runs with the same renders and settings; the run keeps a copy."""
        material, own = self.material, self.folder.source_file
        config = material.config
        code = cache.code_digest(*_DECIDE_SOURCE_MODEL)
        settings = config.seed, config.model, config.source, self.network.encoder.key
        batch = even_batch(config.source.batch)
        key = cache.digest(material.renders.key, material.parts, settings, initial, batch, code)

        def known() -> Tree | None:
            if not own.exists() and (entry := cache.find("source-models", key)):
                save_tree(own, load_tree(entry / own.name))
            return _stored(own)

        def keep(trained: Tree) -> None:
            cache.cached("source-models", key, lambda place: save_tree(place / own.name, trained))
            save_tree(own, trained)

        if (trained := hosts.from_leader(known)) is None:
            trained = variables_of(self._fit(initial, source_only.phase(material, self.network)))
            hosts.from_leader(lambda: keep(trained))
        return trained

    def adapted(self, method: Method, trained: Tree, start: int) -> Tree:
        """A round's labels come from the weights that it began with, so those are stored too."""
        config, file = self.material.config, self.folder.round_file
        # On equal terms: a method with no renders has their steps as well.
        steps = config.joint.steps + (0 if method.renders else config.source.steps)
        count, span = method.rounds(config), range(start, start + steps)
        latest = hosts.from_leader(lambda: _stored(file)) or {"done": [0], "trained": trained}
        show = partial(exhibits.keep, self.folder)
        for number in range(int(latest["done"][0]), count):
            before = latest["trained"]
            turn = Round(
                self.material, self.network, before, number, count, span, self._aside, show
            )
            state = self._fit(before, method.adapt(turn), latest.get("carried", {}))
            latest = {"done": np.array([number + 1]), "trained": variables_of(state)}
            if number + 1 < count:
                latest["carried"] = carried_over(state)
                hosts.from_leader(lambda: save_tree(file, latest))  # noqa: B023
        return optax.incremental_update(latest["trained"], trained, method.say(self.material))

    def _aside(self, name: str, phase: Callable[[], Phase]) -> Tree:
        place = RunFolder(self.folder.path / name)
        if (learnt := hosts.from_leader(lambda: _stored(place.weights_file))) is None:
            checkpoints = Checkpoints(place.checkpoints, self.after_saving)
            config = self.material.config
            state = train(
                self.network, {"params": {}}, phase(), config, checkpoints, place.metrics_file
            )
            learnt = state.extras["params"]
            hosts.from_leader(lambda: save_tree(place.weights_file, learnt))
        return learnt

    def _fit(self, variables: Tree, phase: Phase, carried: Tree = None) -> State:
        config, metrics_file = self.material.config, self.folder.metrics_file
        return train(
            self.network, variables, phase, config, self.checkpoints, metrics_file, carried
        )


def _stored(file: Path) -> Tree | None:
    return load_tree(file) if file.exists() else None
