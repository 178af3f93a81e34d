"""Two real processes on loopback, against one."""

import json
import socket

import numpy as np
import pytest
from command import finish, start, udapart
from safetensors.numpy import load_file

from udapart_jax.cli import main


def pair(cache, *words, each=({}, {})):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    processes = [
        start(
            own.pop("OWN_CACHE", cache),
            *words,
            UDAPART_COORDINATOR=address,
            UDAPART_PROCESS=f"{n}/2",
            **own,
        )
        for n, own in enumerate(each)
    ]
    try:
        return [finish(process) for process in processes]
    finally:
        for process in processes:
            process.kill()


def statuses(results):
    return [result.returncode for result in results], [result.stderr for result in results]


def assert_same_weights(run, other):
    ours, theirs = (load_file(folder / "weights.safetensors") for folder in (run, other))
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, atol=2e-4, err_msg=name)


def test_two_processes_share_every_stage_and_survive_a_sigterm_to_one(
    smoke, seven, unbroken, tmp_path
):
    lists = [tmp_path / "first", tmp_path / "second"]
    words = tmp_path / "cache", *smoke, "--out", tmp_path / "run", "--eval", seven
    each = [{"WRITTEN": path} for path in lists]
    stopped = pair(*words, each=(each[0] | {"SIGNAL_AT": "TERM checkpoints/5$"}, each[1]))
    assert statuses(stopped)[0] == [143, 143], statuses(stopped)[1]
    leader, follower = results = pair(*words, each=each)
    assert statuses(results)[0] == [0, 0], statuses(results)[1]
    assert "resuming at step 10\n" in leader.stderr
    assert "mIoU over 7 pictures" in leader.stdout
    assert follower.stdout == ""

    first, second = (path.read_text() for path in lists)
    for stage in ("renders", "features", "located", "matches"):
        assert f"cache/{stage}/" in first
        assert f"cache/{stage}/" in second
    assert str(tmp_path / "run") not in second
    assert_same_weights(tmp_path / "run", unbroken)
    ours, theirs = (
        json.loads((f / "scores.json").read_text()) for f in (tmp_path / "run", unbroken)
    )
    assert ours["iou"] == pytest.approx(theirs["iou"], abs=0.02)


def test_two_processes_with_no_common_cache_match_as_one_does(seven, unbroken, tmp_path):
    words = "match", "--preset", "smoke", "--photos", seven, "--set", "precision=float32", "--out"
    assert udapart(unbroken.parent / "cache", *words, tmp_path / "one").returncode == 0
    each = [{"OWN_CACHE": tmp_path / f"cache-{n}"} for n in range(2)]
    results = pair(None, *words, tmp_path / "two", each=each)
    assert statuses(results)[0] == [0, 0], statuses(results)[1]
    for name in ("matches.csv", *(f"masks/00000{n}.png" for n in range(7))):
        assert (tmp_path / "two" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()


def test_the_leaders_error_stops_both_with_its_message(smoke, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for result in pair(tmp_path / ".cache", *smoke, "--out", tmp_path):
        assert result.returncode == 2
        assert "is in use" in result.stderr


@pytest.mark.parametrize(
    ("address", "process", "message"),
    [("127.0.0.1", "0/2", "HOST:PORT"), ("127.0.0.1:1", "", "I/N"), ("127.0.0.1:1", "2/2", "I/N")],
)
def test_a_wrong_cluster_is_refused(monkeypatch, capsys, address, process, message):
    monkeypatch.setenv("UDAPART_COORDINATOR", address)
    monkeypatch.setenv("UDAPART_PROCESS", process)
    assert main(["evaluate", "run", "data"]) == 2
    assert message in capsys.readouterr().err
