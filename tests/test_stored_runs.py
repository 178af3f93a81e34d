"""Run folders from earlier releases, each with a released version's mask for a render."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import udapart_jax
from udapart_jax import parallel
from udapart_jax.inference.run_folder import FORMAT

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_run_predicts_as_it_did_and_gets_a_report(version, tmp_path):
    run = shutil.copytree(STORED / f"format-{version}", tmp_path / "run")
    then = np.asarray(Image.open(STORED / f"format-{version}.png"))
    assert len(np.unique(then)) > 3
    least = 0.97 if parallel.has_accelerator() else 0.98  # it resamples a small photo only once
    assert (udapart_jax.load(run)(STORED / "render.jpg").mask == then).mean() > least
    assert "loss curves" in udapart_jax.report(run).read_text("utf-8")
