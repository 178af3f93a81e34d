import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch

from benchmarks.inputs import Setup
from benchmarks.peers.network import DeepLab
from udapart_jax.inference.network import Network
from udapart_jax.parts import PARTS


@pytest.mark.parametrize(("name", "size"), [("quick", 98), ("resnet50", 321)])
def test_the_peer_is_the_same_network(name, size):
    pytest.importorskip("timm", reason="it needs the extra `benchmarks`")
    config = Setup(Path(), "cpu", "float32", tiny=False).config(name, f"model.size={size}")
    network = Network.of(config, PARTS["car"])
    weights = {"frozen": network.frozen_variables(), "trained": network.initial(0)}
    pixels = np.random.default_rng(0).integers(256, size=(1, size, size, 3), dtype=np.uint8)

    @jax.jit
    def logits(weights):
        encoded = network.encode(weights["frozen"], pixels)
        return network.model.apply(weights["trained"], pixels / 255, encoded)

    with torch.no_grad(), jax.default_matmul_precision("highest"):
        peer = DeepLab(config.model, 32).take(weights).eval()
        theirs = peer(torch.tensor(pixels).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).numpy()
        np.testing.assert_allclose(logits(weights), theirs, atol=0.01 * theirs.std())


def test_the_benchmarks_run():
    rows = "exhaustive", "joint", "predict"
    options = "--tiny", "--together", "--repeats", "1", "--peers", "volume, eager"
    command = sys.executable, "-m", "benchmarks", *rows, *options
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    table = [line.split(" | ") for line in printed.splitlines()[4:]]
    assert [cells[0][2:] for cells in table if cells[1] == "udapart"] == list(rows)
    assert [float(cells[2].split()[0]) > 0 for cells in table if cells[2]] == [True]
