"""The shared cache: folders named by a digest of everything that went into them.

With a `gs://` cache they are still local, and the bucket holds a copy of each as one archive.
"""

import hashlib
import json
import os
import re
import secrets
import shutil
import tarfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
from filelock import FileLock

from udapart_jax import remote
from udapart_jax.errors import InputError


def root() -> Path:
    folder = os.environ.get("UDAPART_CACHE")
    if not folder or url():
        folder = platformdirs.user_cache_dir("udapart")
    return Path(folder).expanduser().resolve()


def url() -> str | None:
    """Where the cache is, if that is a bucket."""
    place = os.environ.get("UDAPART_CACHE", "")
    return place if remote.is_url(place) and remote.parse(place) else None


def digest(*inputs: Any) -> str:
    """A short key for JSON-like values. Arrays and settings count by their content."""

    def plain(value: Any) -> Any:
        if hasattr(value, "tobytes"):
            return hashlib.sha256(value.tobytes()).hexdigest()
        return value.to_dict()

    text = json.dumps(inputs, sort_keys=True, default=plain)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def file_digest(paths: Iterable[Path]) -> str:
    """A key for the files' bytes, whatever their place and date."""

    def one(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return digest([one(path) for path in paths])


def code_digest(*names: str) -> str:
    """A key for some of this package's files or folders, so that new code never reads old work."""
    places = [Path(__file__).parent / name for name in names]
    return file_digest(
        file for place in places for file in (sorted(place.rglob("*.py")) or [place])
    )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` only once it is written whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{secrets.token_hex(8)}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def entries(kind: str) -> list[Path]:
    """Finished or not. Only names with a key in them count, so a user's own files never do."""
    keyed = re.compile(r"[0-9a-f]{20}(\.lock|\.partial|\.download)?|.+-[0-9a-f]{64}-(cache|atime)")
    return [entry for entry in (root() / kind).glob("*") if keyed.fullmatch(entry.name)]


def find(kind: str, key: str) -> Path | None:
    """The folder for `key` if it is finished, here or in the bucket. Nothing is built."""
    folder = root() / kind / key
    if not folder.exists() and (archive := _archive(kind, key)) and archive.exists():
        with FileLock(folder.with_name(f"{key}.lock")):
            if not folder.exists():
                archive.unpack(folder)
    return folder if folder.exists() else None


def cached(kind: str, key: str, build: Callable[[Path], object], resumes: bool = False) -> Path:
    """The folder for `key`. If it is missing, `build` fills it, in one process at a time.

    A `build` that `resumes` is given what an interrupted one left.
    """
    folder = root() / kind / key
    lock = FileLock(folder.with_name(f"{key}.lock"))
    if not find(kind, key):
        scratch = folder.with_name(f"{key}.partial")
        with lock:
            if not folder.exists():
                if not resumes:
                    shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir(exist_ok=True)
                build(scratch)
                scratch.rename(folder)
    if (archive := _archive(kind, key)) and not archive.exists():
        with lock:
            if not archive.exists():
                archive.pack(folder)
    return folder


def arrays(kind: str, key: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """`cached`, for a few small arrays."""
    folder = cached(kind, key, lambda place: np.savez(place / "arrays", **compute()))
    with np.load(folder / "arrays.npz") as stored:
        return dict(stored)


def _archive(kind: str, key: str) -> "_Archive | None":
    if (place := url()) is None:
        return None
    bucket, prefix = remote.connect(place)
    return _Archive(bucket, remote.join(prefix, kind, f"{key}.tar"))


class _Archive(NamedTuple):
    """An entry in the bucket. It is one object, so it is there whole or not at all."""

    bucket: remote.Bucket
    key: str

    def exists(self) -> bool:
        return self.bucket.stat(self.key) is not None

    def pack(self, folder: Path) -> None:
        with (
            suppress(remote.Conflict),  # another host was first
            self.bucket.creating(self.key) as file,
            tarfile.open(fileobj=file, mode="w|", bufsize=2**16, dereference=True) as tar,
        ):
            tar.add(folder, arcname=".")

    def unpack(self, folder: Path) -> None:
        scratch = folder.with_name(f"{folder.name}.download")
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            with (
                self.bucket.reading(self.key) as file,
                tarfile.open(fileobj=file, mode="r|", bufsize=2**16) as tar,
            ):
                tar.extractall(scratch, filter="data")
            scratch.rename(folder)
        except tarfile.TarError as error:
            place = self.bucket.url(self.key)
            raise InputError(f"{place}: is damaged ({error}); delete it") from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
