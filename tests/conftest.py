import logging
import os
from pathlib import Path

import command
import pytest

os.environ["JAX_PLATFORMS"] = os.environ.get("JAX_PLATFORMS", "cpu")
if os.environ["JAX_PLATFORMS"] == "cpu":
    os.environ.setdefault("XLA_FLAGS", command.flags())
os.environ["TPU_SKIP_MDS_QUERY"] = "1"
os.environ["NO_GCE_CHECK"] = "true"

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    import jax  # once the settings above are made

    os.environ["UDAPART_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    # Tests with caches of their own, and the workers, need not each compile again.
    top = tmp_path_factory.getbasetemp()
    top = top.parent if "PYTEST_XDIST_WORKER" in os.environ else top
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(top / "compiled")
    jax.config.update("jax_compilation_cache_dir", str(top / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real samples in ../shared are absent")
    return SHARED


@pytest.fixture(autouse=True)
def plain_log():
    """The command line gives the log a stream of its own, which must not outlive a test."""
    yield
    log = logging.getLogger("udapart")
    log.handlers, log.propagate = [], True


@pytest.fixture(scope="session")
def seven(tmp_path_factory):
    """A labelled folder that no batch, piece or device count divides."""
    folder = tmp_path_factory.mktemp("seven")
    words = "render", "--preset", "smoke", "--out", folder, "--count", 7, "--seed", 9
    assert command.udapart(os.environ["UDAPART_CACHE"], *words).returncode == 0
    return folder


@pytest.fixture(scope="session")
def smoke(seven):
    """A run's words. In float32 and by SGD, as Adam would magnify rounding errors."""
    sets = "precision=float32", "source.optimiser=sgd", "joint.optimiser=sgd", "source.rate=0.1"
    settings = [word for one in sets for word in ("--set", one)]
    return "run", "--preset", "smoke", "--photos", seven / "images", *settings


@pytest.fixture(scope="session")
def unbroken(smoke, seven, tmp_path_factory):
    """That run, by one process on one device."""
    folder = tmp_path_factory.mktemp("unbroken")
    done = command.udapart(folder / "cache", *smoke, "--out", folder / "run", "--eval", seven)
    assert done.returncode == 0, done.stderr
    return folder / "run"
