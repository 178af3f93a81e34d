"""Whatever stops a run, the same command ends with the weights of an unbroken one."""

import json
import shutil
import signal
import subprocess

import jax
import numpy as np
import pytest
from command import finish, start, udapart
from filelock import FileLock
from mock_gcs import gcs  # noqa: F401
from orbax.checkpoint import StandardCheckpointer
from safetensors.numpy import load_file
from test_hosts import assert_same_weights

from udapart_jax.cli import main

STAGES = (
    *(rf"cache/{kind}/\w+$" for kind in ("datasets", "renders", "features", "matches")),
    *("checkpoints/10$", r"cache/source-models/\w+$", "checkpoints/20$", "weights.safetensors$"),
)


def weights(run):
    return load_file(run / "weights.safetensors")


def steps(run):
    return [json.loads(line)["step"] for line in (run / "metrics.jsonl").read_text().splitlines()]


def saved(run):
    return sorted(path.name for path in (run / "checkpoints").iterdir() if path.name.isdigit())


@pytest.fixture
def warm_cache(unbroken, tmp_path):
    """With everything but the source model."""
    without = shutil.ignore_patterns("source-models")
    return shutil.copytree(unbroken.parent / "cache", tmp_path / "cache", ignore=without)


def test_sigkill_in_every_stage(smoke, unbroken, tmp_path):
    words = tmp_path / "cache", *smoke, "--out", tmp_path / "run"
    for stage in STAGES:
        killed = udapart(*words, SIGNAL_AT=f"KILL {stage}")
        assert killed.returncode == -signal.SIGKILL, (stage, killed.stderr)
    assert udapart(*words).returncode == 0
    np.testing.assert_equal(weights(tmp_path / "run"), weights(unbroken))
    assert steps(tmp_path / "run") == [5, 10, 15, 20]


def test_sigterm_saves_and_another_host_with_more_devices_continues(
    smoke, seven, unbroken, warm_cache, tmp_path
):
    stopped = udapart(
        warm_cache, *smoke, "--out", tmp_path / "run", SIGNAL_AT="TERM checkpoints/5$"
    )
    assert stopped.returncode == 143
    assert "Traceback" not in stopped.stderr
    assert saved(tmp_path / "run") == ["6"]

    photos = shutil.copytree(seven / "images", tmp_path / "elsewhere")
    run = (tmp_path / "run").rename(tmp_path / "moved")
    done = udapart(tmp_path / "empty-cache", *smoke, "--photos", photos, "--out", run, devices=4)
    assert "resuming at step 6\n" in done.stderr
    assert_same_weights(run, unbroken)


def test_a_run_in_a_bucket_continues_on_a_fresh_host(smoke, seven, unbroken, gcs, tmp_path):  # noqa: F811
    gcs.put_folder("photos", seven / "images")
    words = (
        "gs://bucket/cache",
        *smoke,
        "--photos",
        "gs://bucket/photos",
        "--out",
        "gs://bucket/run",
    )
    stopped = udapart(*words, XDG_CACHE_HOME=tmp_path / "a", SIGNAL_AT="TERM checkpoints/15$")
    assert stopped.returncode == 143, stopped.stderr
    done = udapart(*words, XDG_CACHE_HOME=tmp_path / "b", WRITTEN=tmp_path / "written")
    assert "resuming at step 16\n" in done.stderr
    assert "udapart predict gs://bucket/run " in done.stdout
    assert ".partial/images" not in (tmp_path / "written").read_text()  # nothing is rendered again
    assert (
        gcs.files("run")["weights.safetensors"] == (unbroken / "weights.safetensors").read_bytes()
    )


def test_a_full_disk_leaves_the_last_checkpoint(smoke, unbroken, warm_cache, tmp_path):
    run, small = tmp_path / "run", tmp_path / "small"
    small.mkdir()
    mount = f"mount -t tmpfs -o size=8m small {small}"
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "-rm", "sh", "-c", mount]).returncode
    ):
        pytest.skip("a small file system cannot be mounted here")
    udapart(warm_cache, *smoke, "--out", run, SIGNAL_AT="TERM checkpoints/5$")
    # Room for the metrics, but not for a checkpoint.
    fill = (
        f"cp -r {run} {small}; head -c 16384 /dev/zero >{small}/room; cat /dev/zero >{small}/fill"
    )
    keep = f"status=$?; rm -r {run}; cp -r {small}/run {run}; exit $status"
    script = f'{mount}; {fill} 2>/dev/null; rm {small}/room; "$@"; {keep}'
    prefix = "unshare", "-rm", "sh", "-c", script, "sh"
    full = udapart(warm_cache, *smoke, "--out", small / "run", prefix=prefix)
    assert full.returncode == 2
    assert "No space left on device" in full.stderr.splitlines()[-1], full.stderr
    assert "Traceback" not in full.stderr
    assert saved(run) == ["6"]
    assert udapart(warm_cache, *smoke, "--out", run).returncode == 0
    np.testing.assert_equal(weights(run), weights(unbroken))


def test_divergence_leaves_the_last_checkpoint(smoke, unbroken, tmp_path):
    shutil.copytree(unbroken.parent / "cache", tmp_path / "cache")
    sets = "--set", "joint.rate=1e12", "--set", "checkpoint_every=1"
    diverged = udapart(tmp_path / "cache", *smoke, "--out", tmp_path / "run", *sets)
    assert diverged.returncode == 2
    assert "lower joint.rate" in diverged.stderr.splitlines()[-1]
    [last] = saved(tmp_path / "run")
    state = StandardCheckpointer().restore(tmp_path / "run/checkpoints" / last / "default")
    assert 10 < state["step"] < 20
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(state))
    assert not (tmp_path / "run/weights.safetensors").exists()


def test_two_runs_cannot_share_a_folder(smoke, tmp_path, capsys):
    with FileLock(tmp_path / ".lock"):
        assert main([*map(str, smoke), "--out", str(tmp_path)]) == 2
    assert "another `udapart run` is at work" in capsys.readouterr().err


def test_two_runs_at_once_share_a_cache(smoke, unbroken, tmp_path):
    runs = [tmp_path / "a", tmp_path / "b"]
    for process in [start(tmp_path / "cache", *smoke, "--out", run) for run in runs]:
        assert finish(process).returncode == 0
    for run in runs:
        np.testing.assert_equal(weights(run), weights(unbroken))


@pytest.mark.parametrize("name", ["predict", "match"])
def test_predict_and_match_continue(name, seven, unbroken, warm_cache, tmp_path):
    photos = shutil.copytree(seven / "images", tmp_path / "photos")
    match = "--preset", "smoke", "--set", "precision=float32", "--photos"
    words = warm_cache, name, *((unbroken,) if name == "predict" else match), photos, "--out"

    def masks(folder):
        return {path.name: path.read_bytes() for path in (folder / "masks").glob("0*.png")}

    killed = udapart(*words, tmp_path / "out", SIGNAL_AT="KILL masks/000005.png")
    assert killed.returncode == -signal.SIGKILL
    before = masks(tmp_path / "out")
    assert "000000.png" in before
    assert udapart(*words, tmp_path / "out", WRITTEN=tmp_path / "written").returncode == 0
    assert [mask for mask in before if mask in (tmp_path / "written").read_text()] == []

    # A photo that has changed is done again.
    shutil.copy(photos / "000003.jpg", photos / "000000.jpg")
    for out in ("out", "fresh"):
        assert udapart(*words, tmp_path / out).returncode == 0
    assert len(masks(tmp_path / "out")) == 7
    assert masks(tmp_path / "out") == masks(tmp_path / "fresh")
