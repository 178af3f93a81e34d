import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import flags


def update_on(devices, folder):
    path, script = folder / f"{devices}.npz", Path(__file__).with_name("one_update.py")
    settings = {"XLA_FLAGS": flags(devices), "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, script, path], env=os.environ | settings, check=True)
    result = np.load(path)
    assert result["devices"] == devices
    return result


def test_four_devices_update_as_one_does(tmp_path):
    """With batch norm, dropout, augmentation, and one device that holds no labelled pixel."""
    one, four = update_on(1, tmp_path), update_on(4, tmp_path)
    size = np.linalg.norm(one["update"])
    assert size > 0.01
    assert np.linalg.norm(four["update"] - one["update"]) < 1e-3 * size
    np.testing.assert_allclose(four["statistics"], one["statistics"], rtol=1e-4, atol=1e-5)
    assert four["loss"] == pytest.approx(one["loss"], rel=1e-5)
