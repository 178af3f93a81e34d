import logging
import os
from pathlib import Path

import pytest

os.environ["JAX_PLATFORMS"] = os.environ.get("JAX_PLATFORMS", "cpu")
os.environ["TPU_SKIP_MDS_QUERY"] = "1"
os.environ["NO_GCE_CHECK"] = "true"

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    os.environ["UDAPART_CACHE"] = str(tmp_path_factory.mktemp("cache"))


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
