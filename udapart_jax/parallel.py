"""Everything that knows about devices.

A training step is written for one device, over the axis AXIS, and `mapped` over those of every
host. Work without gradients is `spread` over this host's alone.
"""

import ctypes
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache as remembered
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.typing import DTypeLike
from jaxtyping import Array

from udapart_jax import cache
from udapart_jax.threads import CORES, in_threads

AXIS = "devices"
Tree = Any

_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(AXIS)
_PORTABLE = ContextVar("portable", default=False)


def set_up_process() -> None:
    """Settings for speed that hold for a whole process, so only long jobs make them."""
    _keep_compiled_programs()
    reuse_freed_memory()


def _keep_compiled_programs() -> None:
    """Later runs load them from the cache, unless the user has given JAX a folder of their own."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(cache.root() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)


def reuse_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again slows a step by half."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for option, value in ((trim_threshold, -1), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def has_accelerator() -> bool:
    return _PORTABLE.get() or jax.default_backend() != "cpu"


def is_recent_nvidia() -> bool:
    """Ampere or later. Earlier cards only emulate bfloat16, and lack cuDNN's attention."""
    major = getattr(jax.local_devices()[0], "compute_capability", "").partition(".")[0]
    return major.isdigit() and int(major) >= 8


@contextmanager
def portable() -> Iterator[None]:
    """Traces the plain form of each operation, not the one that suits XLA on a CPU."""
    token = _PORTABLE.set(True)
    try:
        yield
    finally:
        _PORTABLE.reset(token)


def dtype(precision: str) -> DTypeLike:
    """`auto` is bfloat16 where the hardware multiplies it."""
    if precision != "auto":
        return jnp.dtype(precision)
    if has_accelerator():
        native = jax.default_backend() != "gpu" or is_recent_nvidia()
    else:
        cpu = Path("/proc/cpuinfo")
        native = cpu.exists() and "avx512_bf16" in cpu.read_text()
    return jnp.bfloat16 if native else jnp.float32


def memory() -> int:
    """The bytes of one accelerator; 0 for a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)


def compiler_options() -> dict[str, Any] | None:
    """For `jax.jit`."""
    by_backend: dict[str, dict[str, Any]] = {
        # XLA would drop the barriers of `stored` before it fuses.
        "cpu": {
            "xla_disable_hlo_passes": "cse_barrier_expander",
            "xla_cpu_prefer_vector_width": 512,
        },
        # Unlike cuBLAS's, its own matmuls are slow to compile and copy their inputs to pad them.
        "gpu": {"xla_gpu_enable_triton_gemm": False},
    }
    return by_backend.get(jax.default_backend())


def stored(x: Array) -> Array:
    """Makes a CPU compute `x` once, not again for each of its readers."""
    return x if has_accelerator() else jax.lax.optimization_barrier(x)


def laid_out(x: Array) -> Array:
    """Makes a CPU carry out the transposition that gave `x`, rather than leave it to a matmul."""
    # Merging axes is what forces it. Merging all of them would slow the copy.
    rows = x.reshape(-1, x.shape[-1])
    return stored(rows if len(rows) not in x.shape else x.ravel()).reshape(x.shape)


def even_batch(batch: int) -> int:
    """The smallest batch of at least this size that all devices can share equally."""
    return batch + -batch % jax.device_count()


def mapped(function: Callable[[Tree, Tree], Tree], updates: bool = True) -> Any:
    """`function(whole, batch)` on every device, each with its share of the batch.

    `whole` comes from `replicated`, and `batch` from `shared`. A function that `updates` uses
    `whole` up, and gives the same result on every device; any other gives a batch.
    """
    return _over(_all_devices(), function, _WHOLE if updates else _SPLIT, (0,) * updates)


def keep_pace(before: Tree, latest: Tree) -> None:
    """An accelerator keeps one step queued. On a CPU, that would only double the memory."""
    jax.block_until_ready(before if has_accelerator() else latest)


def replicated(tree: Tree) -> Tree:
    """Every process must give the same values."""
    return _from_processes(tree, _WHOLE)


def shared(batch: Tree) -> Tree:
    """Every process gives its own share."""
    return _from_processes(batch, _SPLIT)


def batch_size(count: int = 128) -> int:
    """For `spread` over `count` pictures. One picture's activations fit in a CPU's cache."""
    devices = jax.local_device_count()
    each = min(32, max(1, 128 // devices)) if has_accelerator() and count > devices else 1
    return each * devices


def kept(tree: Tree) -> Tree:
    """On each of this host's devices, for `spread`."""
    return jax.device_put(tree, NamedSharding(_local_devices(), _WHOLE))


def spread(
    function: Callable[..., Tree], whole: Tree, batches: Iterable[Tree], **settings: Any
) -> Iterator[Tree]:
    """`function(whole, batch, **settings)` for each batch, a few at a time.

    It is compiled once for each value of the settings. The results stay on the devices.
    """
    compiled = _spread(function, tuple(settings.items()))
    batches = iter(batches)
    for first in batches:  # Alone, or every thread would compile it.
        yield compiled(whole, first)
        # XLA shares one call between a CPU's cores far less well than several calls.
        threads = 2 if has_accelerator() else min(CORES, 8)
        yield from in_threads(
            lambda batch: jax.block_until_ready(compiled(whole, batch)), batches, threads, ahead=1
        )


def unbatched(batches: Iterable[Tree], count: int) -> Tree:
    """As NumPy arrays, without the repeats that fill the last batch."""
    return jax.tree.map(lambda *x: np.concatenate(x)[:count], *map(jax.device_get, batches))


@remembered
def _spread(function: Callable[..., Tree], settings: tuple[tuple[str, Any], ...]) -> Any:
    return _over(_local_devices(), partial(function, **dict(settings)), _SPLIT)


def _over(
    mesh: Mesh, function: Callable[..., Tree], result: PartitionSpec, used_up: tuple[int, ...] = ()
) -> Any:
    inputs = _WHOLE, _SPLIT
    return jax.jit(
        jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=result, check_vma=False),
        in_shardings=tuple(NamedSharding(mesh, spec) for spec in inputs),
        donate_argnums=used_up,
        compiler_options=compiler_options(),
    )


def _from_processes(tree: Tree, spec: PartitionSpec) -> Tree:
    sharding = NamedSharding(_all_devices(), spec)
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding, x), tree)


def _all_devices() -> Mesh:
    return Mesh(np.array(sorted(jax.devices(), key=lambda d: d.process_index)), (AXIS,))


def _local_devices() -> Mesh:
    return Mesh(np.array(jax.local_devices()), (AXIS,))
