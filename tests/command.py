"""`udapart` as a process, with small pieces so that a few photos make several.

SIGNAL_AT="KILL pattern" sends it that signal just before a matching path is renamed into place.
Every path so renamed is listed in the file WRITTEN, if that is set.
"""

import os
import re
import signal
import subprocess
import sys


def flags(devices=1):
    """At these sizes, LLVM's optimising takes longer than it saves."""
    quick = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
    return f"--xla_force_host_platform_device_count={devices} {quick}"


def start(cache, *words, devices=1, prefix=(), **settings):
    settings |= {
        "UDAPART_CACHE": cache,
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": flags(devices),
    }
    return subprocess.Popen(
        [*prefix, sys.executable, __file__, *map(str, words)],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    try:
        out, err = process.communicate(timeout=400)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def udapart(*words, **options):
    return finish(start(*words, **options))


def watch(event, arguments):
    if event != "os.rename":
        return
    path = str(arguments[1])
    if listing := os.environ.get("WRITTEN"):
        with open(listing, "a") as file:  # noqa: PTH123
            print(path, file=file)
    name, _, pattern = os.environ.get("SIGNAL_AT", "").partition(" ")
    if name and re.search(pattern, path):
        os.kill(os.getpid(), signal.Signals[f"SIG{name}"])


if __name__ == "__main__":
    import jax

    from udapart_jax import cli, pieces

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    pieces.LARGEST = 4
    sys.addaudithook(watch)
    cli.script()
