"""A run's latest training state, kept by Orbax. It loads on any number of devices and hosts."""

import errno
import os
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
from flax.serialization import from_state_dict, to_state_dict

from udapart_jax import hosts
from udapart_jax.training.step import State

SPARE_BYTES = 2**22


class Checkpoints:
    """Only the leader touches the folder, which is made when first needed."""

    def __init__(self, folder: Path, after_saving: Callable[[], None]) -> None:
        self._folder, self._after_saving = folder.resolve(), after_saving

    @cached_property
    def _manager(self) -> Any:
        import orbax.checkpoint as ocp  # Slow to import.

        alone = ocp.options.MultiprocessingOptions(active_processes={0})
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
            multiprocessing_options=alone if jax.process_count() > 1 else type(alone)(),
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        handler = ocp.StandardCheckpointHandler(
            multiprocessing_options=options.multiprocessing_options
        )
        return ocp.CheckpointManager(self._folder, options=options, item_handlers=handler)

    def step(self) -> int:
        return hosts.from_leader(lambda: self._manager.latest_step() or 0)

    def save(self, state: State) -> None:
        """The one before is deleted only once this one is whole."""

        def write() -> None:
            from orbax.checkpoint.args import StandardSave

            manager, size = self._manager, sum(x.nbytes for x in jax.tree.leaves(state))
            # Orbax reports a full disk with a traceback for every array.
            if shutil.disk_usage(self._folder).free < size + SPARE_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            manager.save(int(state.step), args=StandardSave(_saved(state)))
            self._after_saving()

        hosts.from_leader(write)

    def restore(self, like: State) -> State:
        def read() -> dict[str, Any]:
            from orbax.checkpoint.args import StandardRestore

            step = self._manager.latest_step()
            return to_state_dict(self._manager.restore(step, args=StandardRestore(_saved(like))))

        return like._replace(**from_state_dict(_saved(like), hosts.from_leader(read)))


def _saved(state: State) -> dict[str, Any]:
    left_out = ("fixed",) if state.extras else ("fixed", "extras")
    return {name: tree for name, tree in state._asdict().items() if name not in left_out}
