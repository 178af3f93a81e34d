import io
import os
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from mock_gcs import gcs  # noqa: F401

from udapart_jax import cache, remote
from udapart_jax.errors import InputError


def fill(folder):
    (folder / "inner").mkdir()
    (folder / "inner/a").write_text("a")


def never(folder):
    raise AssertionError("built again")


@pytest.fixture
def bucket(gcs, monkeypatch):  # noqa: F811
    monkeypatch.setenv("UDAPART_CACHE", "gs://bucket/cache")
    return gcs


@pytest.fixture
def move_host(monkeypatch, tmp_path):
    return lambda: monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other-host"))


def test_only_finished_entries_are_found(monkeypatch, tmp_path):
    monkeypatch.setenv("UDAPART_CACHE", str(tmp_path))
    with pytest.raises(AssertionError):
        cache.cached("kind", "key", never)
    assert cache.find("kind", "key") is None
    assert cache.cached("kind", "key", fill) == cache.find("kind", "key") == tmp_path / "kind/key"


def test_another_host_downloads_an_entry(bucket, move_host, monkeypatch):
    monkeypatch.setattr(remote, "BLOCK", 2**18)
    data = os.urandom(2**20)
    assert cache.find("kind", "key") is None
    first = cache.cached("kind", "key", lambda place: (place / "large").write_bytes(data))
    cache.cached("kind", "small", fill)
    assert set(bucket.objects) == {"cache/kind/key.tar", "cache/kind/small.tar"}
    move_host()
    assert cache.find("kind", "key") != first
    assert (cache.find("kind", "key") / "large").read_bytes() == data
    assert (cache.cached("kind", "small", never) / "inner/a").read_text() == "a"
    assert len(bucket.written) == 2


def test_threads_build_and_upload_once(bucket):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: cache.cached("kind", "key", fill), range(6)))) == 1
    assert bucket.written == ["cache/kind/key.tar"]


def test_an_interrupted_upload_leaves_nothing_and_is_made_up_for(bucket, monkeypatch):
    def add(tar, *_, **__):
        tar.fileobj.write(bytes(2**20))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(remote, "BLOCK", 2**18)
        patch.setattr(tarfile.TarFile, "add", add)
        cache.cached("kind", "key", fill)
    assert bucket.uploads and not bucket.objects
    cache.cached("kind", "key", never)
    assert list(bucket.objects) == ["cache/kind/key.tar"]


def test_losing_the_race_to_upload_is_no_error(bucket):
    def be_first(method, key):
        if method == "POST":
            bucket.put(key, b"theirs")

    bucket.refuse = be_first
    cache.cached("kind", "key", fill)
    assert bucket.files("cache") == {"kind/key.tar": b"theirs"}


def test_a_damaged_or_escaping_archive_is_refused(bucket):
    with tarfile.open(fileobj=(escaping := io.BytesIO()), mode="w") as tar:
        tar.addfile(tarfile.TarInfo("../outside"))
    for data in (b"not an archive", escaping.getvalue()):
        bucket.put("cache/kind/key.tar", data)
        with pytest.raises(InputError, match=r"gs://bucket/cache/kind/key\.tar: is damaged"):
            cache.find("kind", "key")
    assert {path.name for path in (cache.root() / "kind").iterdir()} <= {"key.lock"}


def test_other_schemes_are_refused(monkeypatch):
    monkeypatch.setenv("UDAPART_CACHE", "s3://bucket/cache")
    with pytest.raises(InputError, match="only local paths and gs://"):
        cache.root()
