import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from mock_gcs import gcs  # noqa: F401

from udapart_jax import cache, mirror, remote
from udapart_jax.api.places import brought_here, shown
from udapart_jax.cli.arguments import parser
from udapart_jax.errors import InputError

RUN = "run --out gs://bucket/runs/car"


@pytest.fixture(autouse=True)
def host(monkeypatch, tmp_path):
    """Hosts differ in their caches."""

    def move_to(name):
        monkeypatch.setenv("UDAPART_CACHE", str(tmp_path / name))

    monkeypatch.setattr(mirror, "HEARTBEAT_SECONDS", 0.05)
    move_to("first")
    return move_to


@pytest.fixture(autouse=True)
def bucket(gcs):  # noqa: F811
    return gcs


@contextmanager
def command(line, leads=True):
    arguments = parser().parse_args(line.split())
    with brought_here(arguments, leads):
        yield arguments


def files(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write(folder, contents):
    for name, data in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def checkpoint(step):
    return {f"checkpoints/{step}/{name}": b"%d" % step for name in ("a", "b", "d/c")}


def test_local_arguments_are_untouched():
    with command("predict run photos --out out") as arguments:
        arguments.publish()
    assert (arguments.run, arguments.photos, arguments.out) == (Path("run"), "photos", Path("out"))


def test_local_commands_import_no_client():
    check = "import sys, udapart_jax.api.places; sys.exit('fsspec' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_inputs_keep_their_types_and_splits(bucket):
    names = "set/val/a.jpg", "a:b/a.jpg", "c.py", "v.csv", "map.json", "old/run.json"
    for name in (*names, "old/checkpoints/1/a", "set-2/b.jpg"):
        bucket.put(name)
    line = (
        "run --out out --photos gs://bucket/a:b/ --eval gs://bucket/set:val --init gs://bucket/old "
        "--config gs://bucket/c.py --viewpoints gs://bucket/v.csv --label-map gs://bucket/map.json"
    )
    with command(line) as given:
        top = given.init.parent
        assert (given.photos, given.eval) == (f"{top}/a:b", f"{top}/set:val")
        assert (given.config, given.label_map) == (top / "c.py", f"{top}/map.json")
        assert given.viewpoints == top / "v.csv"
        assert set(files(top)) == set(names)
        assert shown(f"see {given.eval}") == "see gs://bucket/set:val"
    with command("inspect gs://bucket/set local") as given:
        assert given.data == [f"{top}/set", "local"]


@pytest.mark.parametrize(
    ("option", "needed"),
    [
        ("--eval", ["s/annotations/val.json", "s/val/a.jpg"]),
        ("--labels", ["s/via.csv", "s/a.jpg"]),
        ("--photos", ["a.jpg"]),
        ("--models", ["car.glb", "car.mapping.toml", "mapping.toml"]),
        ("--models", ["m/car.obj", "m/car.mtl", "m/textures/a.png"]),
    ],
)
def test_a_file_brings_the_neighbours_it_needs(bucket, option, needed):
    for name in (*needed, "unrelated.jpg"):
        bucket.put(name)
    with command(f"run --out out {option} gs://bucket/{needed[0]}"):
        assert sorted(set(bucket.downloaded)) == sorted(needed)


def test_a_models_mapping_is_written_outside_the_mirror(bucket):
    bucket.put("car.glb")
    with command("inspect gs://bucket/car.glb") as arguments:
        assert arguments.out == Path()


def test_only_changes_are_downloaded_even_by_several_at_once(bucket):
    def photos(_=None):
        with command("match --out out --photos gs://bucket/p") as arguments:
            return arguments.photos

    for name in (*range(60), "old/a", "é #?%[1]*.jpg"):
        bucket.put(f"p/{name}")
    with ThreadPoolExecutor(3) as pool:
        [folder] = set(pool.map(photos, range(3)))
    assert len(bucket.downloaded) == 62
    bucket.downloaded.clear()
    del bucket.objects["p/old/a"], bucket.objects["p/1"]
    for name in ("0", "old", "1/now-a-folder"):
        bucket.put(f"p/{name}", b"y")
    Path(folder, "2").write_bytes(b"z")
    assert files(photos()) == bucket.files("p")
    assert sorted(bucket.downloaded) == ["p/0", "p/1/now-a-folder", "p/2", "p/old"]


def test_odd_names_stay_inside_the_mirror(bucket, caplog):
    for name in ("p/a", "p/../../../up", "p//tmp/root", "p/./b", "p/both", "p/both/c"):
        bucket.put(name)
    for marker in ("p", "p/", "p/empty/"):
        bucket.put(marker, b"")
    with command("match --out out --photos gs://bucket/p") as arguments:
        assert set(files(arguments.photos)) == {"a", "both/c"}
    assert len(bucket.downloaded) == 2
    assert caplog.text.count("left out") == 4


@pytest.mark.parametrize(
    ("url", "status", "cause"),
    [
        ("s3://bucket/p", None, "only local paths and gs://"),
        ("gs://bucket/../p", None, "not of the form"),
        ("gs://", None, "not of the form"),
        ("gs://absent/p", None, "no bucket named absent"),
        ("gs://bucket/p:val", None, "no such file or folder"),
        ("gs://bucket/p", 403, r"access denied \(403\): The caller"),
        ("gs://bucket/p", 401, "NO_GCE_CHECK=false"),
    ],
)
def test_failures_are_one_line(bucket, caplog, url, status, cause):
    bucket.refuse = lambda *_: status
    with pytest.raises(InputError, match=f"^{url}: .*{cause}.*$"), command(f"evaluate run {url}"):
        pass
    assert not caplog.text


def test_an_unreachable_service_is_named(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_ANSWER_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match=r"runs/car: .*cannot be reached"), command(RUN):
            pass


def test_missing_credentials_are_explained(monkeypatch):
    from google.auth.exceptions import DefaultCredentialsError

    def client(token, **_):
        assert token == "google_default"
        raise DefaultCredentialsError

    monkeypatch.setattr("gcsfs.core.GCSFileSystem", client)
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    with pytest.raises(InputError, match=r"credentials.*NO_GCE_CHECK=false"), command(RUN):
        pass


def test_errors_name_the_url_not_the_mirror():
    with pytest.raises(InputError, match=r"^gs://bucket/runs/car/a: bad"), command(RUN) as given:
        raise InputError(f"{given.out / 'a'}: bad")


def test_a_run_moves_between_hosts(bucket, host, caplog):
    caplog.set_level("INFO", "udapart")
    large = {"weights": bytes(6 * 2**20)}
    scratch = {".lock": b"", ".partial-1": b"", "checkpoints/2.orbax-checkpoint-tmp/a": b""}
    with pytest.raises(KeyboardInterrupt), command(RUN) as first:
        write(first.out, checkpoint(1) | large | scratch | {"log": b"1"})
        raise KeyboardInterrupt
    assert bucket.files("runs/car") == checkpoint(1) | large | {"log": b"1"}
    assert "the results are in gs://bucket/runs/car" in caplog.text

    host("second")
    with command(RUN) as second:
        assert files(second.out) == checkpoint(1) | large | {"log": b"1"}
        shutil.rmtree(second.out / "checkpoints")
        write(second.out, checkpoint(2) | {"log": b"2"})
        second.publish()
    assert bucket.written.count("runs/car/weights") == 1

    host("first")
    with command(RUN):
        assert files(first.out) == checkpoint(2) | large | {"log": b"2"}
    assert files(first.out) == bucket.files("runs/car")
    assert bucket.downloaded.count("runs/car/weights") == 1

    bucket.objects.clear()
    with command(RUN):
        assert not first.out.exists()
    assert not bucket.objects


def test_a_kill_at_any_point_of_an_upload_leaves_a_whole_checkpoint(bucket, host, monkeypatch):
    states = []
    with command(RUN) as arguments:
        write(arguments.out, checkpoint(1))
        arguments.publish()
        shutil.rmtree(arguments.out / "checkpoints")
        write(arguments.out, checkpoint(2))

        def remember(method, key):
            if method != "GET" and mirror.LEASE not in key:
                states.append({k: v for k, v in bucket.objects.items() if mirror.LEASE not in k})

        bucket.refuse = remember
    bucket.refuse = lambda *_: None
    found = []
    for number, bucket.objects in enumerate(states):
        host(f"host-{number}")
        with command(RUN) as arguments:
            found.append(files(arguments.out))
        assert bucket.files("runs/car") == found[-1]
    assert found == [checkpoint(1)] * 5 + [checkpoint(2)] * 4


def test_the_users_files_are_kept(bucket, caplog):
    bucket.put("runs/car/before", b"user")
    with command(RUN) as arguments:
        write(arguments.out, {"edited": b"1", "removed": b"1"})
        arguments.publish()
        for name in ("during", "edited", "removed", "clash"):
            bucket.put(f"runs/car/{name}", b"user")
        shutil.rmtree(arguments.out)
        write(arguments.out, {"edited": b"22", "clash": b"22"})
    names = "before", "during", "edited", "removed", "clash"
    assert bucket.files("runs/car") == dict.fromkeys(names, b"user")
    assert caplog.text.count("is kept") == 2


def test_a_failed_upload_is_tried_again(bucket, caplog):
    with command(RUN) as arguments:
        write(arguments.out, checkpoint(1))
        bucket.refuse = lambda method, key: 403 * key.endswith("/b")
        arguments.publish()
        assert "will be tried again" in caplog.text
        bucket.refuse = lambda *_: None
    assert bucket.files("runs/car") == checkpoint(1)

    with pytest.raises(InputError, match="access denied"), command(RUN) as arguments:
        write(arguments.out, {"last": b""})
        bucket.refuse = lambda method, key: 403 * key.endswith("last")
    assert f"the results are in {arguments.out}" in caplog.text


def test_followers_leave_the_output_alone(bucket):
    with command(RUN) as leader:
        write(leader.out, {"a": b""})
        bucket.refuse = lambda method, key: 403 * (mirror.LEASE not in key)
        with command(RUN, leads=False) as follower:
            follower.publish()
        assert follower.out == leader.out
        assert list(bucket.files("runs/car")) == [mirror.LEASE]
        bucket.refuse = lambda *_: None


def test_reading_a_run_does_not_disturb_its_writer(bucket):
    bucket.put("runs/car/run.json")
    with command(RUN) as writer:
        write(writer.out, {"new": b""})
        with command("evaluate gs://bucket/runs/car data") as reader:
            assert list(files(reader.run)) == ["run.json"]
    assert set(bucket.files("runs/car")) == {"run.json", "new"}


def test_a_file_is_no_output(bucket):
    bucket.put("runs/car")
    with pytest.raises(InputError, match="is a file"), command(RUN):
        pass
    assert list(bucket.objects) == ["runs/car"]


def test_two_commands_cannot_share_an_output_but_one_follows_a_kill(bucket, host, monkeypatch):
    script = f"""
import sys
from udapart_jax import mirror
from udapart_jax.api import places
from udapart_jax.cli import arguments
mirror.HEARTBEAT_SECONDS = 0.05
with places.brought_here(arguments.parser().parse_args({RUN.split()}), True):
    print(flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as holder:
        assert holder.stdout.readline()
        for name in ("first", "second"):
            host(name)
            with pytest.raises(InputError, match="another udapart command"), command(RUN):
                pass
        holder.kill()
    with bucket.lock:
        left = dict(bucket.objects)
    assert list(left) == [f"runs/car/{mirror.LEASE}"]
    for name, patience in (("first", 1e6), ("second", 0.2)):  # its own host need not wait
        host(name)
        monkeypatch.setattr(mirror, "LEASE_SECONDS", patience)
        bucket.objects = dict(left)
        with command(RUN):
            pass
        assert not bucket.objects


def test_a_command_that_lost_its_lease_writes_nothing(bucket):
    with pytest.raises(InputError, match="taken over"), command(RUN) as arguments:
        bucket.put(f"runs/car/{mirror.LEASE}", b"", {mirror.WRITER: "another"})
        write(arguments.out, checkpoint(1))
        arguments.publish()
    assert list(bucket.files("runs/car")) == [mirror.LEASE]


def test_mirrors_lie_in_the_local_half_of_a_remote_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("UDAPART_CACHE", "gs://bucket/cache")
    with command(RUN) as arguments:
        assert arguments.out.is_relative_to(cache.root())
        assert cache.root().is_relative_to(tmp_path)


def test_an_output_file_goes_up_with_its_sheet_and_replaces_nothing(bucket):
    line = "viewpoint estimate --photos photos --out gs://bucket/angles/a.csv"
    bucket.put("angles/other.csv")
    with command(line) as arguments:
        write(arguments.out.parent, {"a.csv": b"rows", "a-sheet.jpg": b"tiles"})
        assert shown(arguments.out) == "gs://bucket/angles/a.csv"
    assert set(bucket.files("angles")) == {"other.csv", "a.csv", "a-sheet.jpg"}
    with pytest.raises(InputError, match="exists already"), command(line):
        pass
