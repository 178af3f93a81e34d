"""A run's latest training state, kept by Orbax. It loads on any number of devices."""

from functools import cached_property
from pathlib import Path

import orbax.checkpoint as ocp

from udapart_jax.training.step import State


class Checkpoints:
    """The folder is made when first needed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    @cached_property
    def _manager(self) -> ocp.CheckpointManager:
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        return ocp.CheckpointManager(self._folder, options=options)

    @property
    def step(self) -> int:
        return self._manager.latest_step() or 0

    def save(self, state: State) -> None:
        self._manager.save(int(state.step), args=ocp.args.StandardSave(state._asdict()))

    def restore(self, like: State) -> State:
        restore = ocp.args.StandardRestore(like._asdict())
        return State(**self._manager.restore(self.step, args=restore))
