"""Everything that knows about devices. A step is written for one device, over the axis AXIS."""

import ctypes
import os
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from udapart_jax import cache

AXIS = "devices"
Tree = Any


def set_up_process() -> None:
    """Settings for speed that hold for a whole process, so the command line alone makes them."""
    _keep_compiled_programs()
    _reuse_freed_memory()


def _keep_compiled_programs() -> None:
    """Later runs load them from the cache, unless the user has given JAX a folder of their own."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache.root() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def _reuse_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again slows a step by half."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in ((trim_threshold, 2**30), (mmap_threshold, 2**30), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def has_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def dtype(precision: str, dense: bool = False) -> DTypeLike:
    """`auto` is bfloat16 where it is faster: on a CPU, only for `dense` work on bfloat16 units."""
    if precision != "auto":
        return jnp.dtype(precision)
    cpu = Path("/proc/cpuinfo")
    faster = has_accelerator() or (dense and cpu.exists() and "avx512_bf16" in cpu.read_text())
    return jnp.bfloat16 if faster else jnp.float32


def even_batch(batch: int) -> int:
    """The smallest batch of at least this size that the devices can share equally."""
    return batch + -batch % jax.local_device_count()


def mapped(step: Callable[[Tree, Tree], tuple[Tree, Tree]]) -> Callable[[Tree, Tree], Any]:
    """`step(state, batch)` on every device, each with its share of the batch.

    The state, which is used up, comes from `replicated` or from the call before.
    """
    devices = jax.local_device_count()
    on_devices = jax.pmap(step, AXIS, donate_argnums=0)

    def call(state: Tree, batch: Tree) -> tuple[Tree, Tree]:
        return on_devices(
            state, jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), batch)
        )

    return call


def replicated(tree: Tree) -> Tree:
    return jax.tree.map(lambda x: np.stack([np.asarray(x)] * jax.local_device_count()), tree)


def first_copy(tree: Tree) -> Tree:
    """One device's values, as NumPy arrays."""
    return jax.tree.map(lambda x: np.asarray(x)[0], tree)
