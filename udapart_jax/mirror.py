"""Local copies of folders in a bucket, so that the rest of the package sees only files.

A copy's date is its object's generation, so one `stat` tells whether it is current.
"""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from udapart_jax import cache
from udapart_jax.errors import InputError
from udapart_jax.progress import log, progress
from udapart_jax.remote import Bucket, Conflict, Missing, Stored, is_plain, join

HEARTBEAT_SECONDS = 5.0
LEASE_SECONDS = 60.0
LEASE = ".udapart-lease"
# Lists the files of an upload or deletion under way. Until it goes, they count as absent.
UNFINISHED = ".udapart-unfinished.json"
# On every object that a command uploads. What lacks it is the user's.
WRITER = "udapart-writer"
_THREADS = 16


def pull(bucket: Bucket, key: str, top: Path, without: str | None = None) -> dict[str, Stored]:
    """Makes `top / key` equal to the bucket's file or folder, and returns its objects by key.

    The subfolder `without` is passed over. Call it for one `top` at a time.
    """
    single = bucket.stat(key) if key else None
    # Some tools mark a folder with an empty object of its name.
    objects = {} if single and single.size else _whole_files(bucket, key)
    if single and not objects:
        objects = {key: single}
    if without:
        objects = {k: v for k, v in objects.items() if not k.startswith(f"{join(key, without)}/")}
    for path in (*(top / above for above in PurePosixPath(key).parents), *_files(top / key)):
        if not path.is_dir() and path.relative_to(top).as_posix() not in objects:
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
    for folder, _, _ in os.walk(top / key, topdown=False):
        with suppress(OSError):  # unless it is empty
            Path(folder).rmdir()

    def is_stale(name: str) -> bool:
        path = top / name
        return not path.exists() or path.stat().st_mtime_ns != _date(objects[name])

    def fetch(name: str) -> None:
        with cache.replacing(top / name) as scratch:
            bucket.download(name, scratch)
            os.utime(scratch, ns=(_date(objects[name]),) * 2)

    _each(fetch, list(filter(is_stale, objects)), f"downloading {bucket.url(key)}")
    return objects


def _whole_files(bucket: Bucket, folder: str) -> dict[str, Stored]:
    listed = bucket.below(folder)
    for journal in [key for key in listed if PurePosixPath(key).name == UNFINISHED]:
        for key in _unfinished(bucket, journal):
            if key in listed and WRITER in listed[key].tags:
                del listed[key]
    files = {}
    folders = {str(above) for key in listed for above in PurePosixPath(key).parents}
    for key, stored in listed.items():
        if is_plain(key) and key not in folders:
            if PurePosixPath(key).name not in (LEASE, UNFINISHED):
                files[key] = stored
        elif stored.size:
            log.warning("%r cannot be a file's name, so is left out", bucket.url(key))
    return files


def _unfinished(bucket: Bucket, journal: str) -> list[str]:
    with suppress(Missing), bucket.reading(journal) as file:
        return [journal.removesuffix(UNFINISHED) + name for name in json.load(file)]
    return []


def _date(stored: Stored) -> int:
    """Generations are microseconds since 1970, though nothing promises so."""
    return stored.generation % 2**52 * 1000


def _files(place: Path) -> list[Path]:
    found = [Path(folder, name) for folder, _, names in os.walk(place) for name in names]
    return [place] if place.is_file() else found


def _each(work: Callable[[str], object], keys: Collection[str], title: str) -> None:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        for _ in progress(pool.map(work, keys), title, len(keys)):
            pass
    finally:
        pool.shutdown(cancel_futures=True)


class Lease:
    """One writer for a folder: an object that its holder keeps rewriting. No clocks are compared.

    `home` names a mirror whose lock the caller holds, so an earlier holder from there is dead.
    """

    def __init__(self, bucket: Bucket, folder: str, home: str) -> None:
        self._bucket, self._key, self._url = bucket, join(folder, LEASE), bucket.url(folder)
        self.writer = uuid.uuid4().hex
        self._tags = {WRITER: self.writer, "home": home, "host": socket.gethostname()}
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> "Lease":
        with suppress(Conflict):
            self._bucket.upload(self._key, b"", self._abandoned(), self._tags)
        if not self._held():
            raise InputError(f"{self._url}: another udapart command is at work there")
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._heart.join()
        with suppress(InputError):  # then it runs out
            if held := self._held():
                self._bucket.delete(self._key, held.generation)

    def check(self) -> None:
        if not self._held():
            raise Conflict(f"{self._url}: was deleted or taken over by another command; stopping")

    def _held(self) -> Stored | None:
        stored = self._bucket.stat(self._key)
        return stored if stored and stored.tags.get(WRITER) == self.writer else None

    def _abandoned(self) -> int:
        """The generation to replace, once its holder has been silent for long enough."""
        first = self._bucket.stat(self._key)
        if first is None or first.tags.get("home") == self._tags["home"]:
            return first.generation if first else 0
        host, deadline = first.tags.get("host"), time.monotonic() + LEASE_SECONDS
        log.info(
            "%s is held by %s: waiting up to %d s to see whether that command still runs",
            *(self._url, host, LEASE_SECONDS),
        )
        while time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 5)
            if (now := self._bucket.stat(self._key)) is None:
                return 0
            if now.generation != first.generation:
                raise InputError(f"{self._url}: another udapart command is at work there ({host})")
        return first.generation

    def _beat(self) -> None:
        while not self._ended.wait(HEARTBEAT_SECONDS):
            with suppress(InputError):  # the next beat may get through
                if held := self._held():
                    self._bucket.upload(self._key, b"", held.generation, self._tags)


class Output:
    """A leased folder in a bucket, and its copy at `top / folder`, which a command writes to."""

    def __init__(self, bucket: Bucket, folder: str, top: Path, lease: Lease) -> None:
        self._bucket, self._folder, self._top, self._lease = bucket, folder, top, lease
        self._journal, self._lock = join(folder, UNFINISHED), threading.Lock()
        self._generations: dict[str, int] = {}
        self._drop_unfinished()
        stored = pull(bucket, folder, top)
        if folder in stored:
            raise InputError(f"{bucket.url(folder)}: is a file, and --out needs a folder")
        self._generations |= {key: each.generation for key, each in stored.items()}
        self._sent = {key: self._state(key) for key in stored if self._is_finished(top / key)}

    @property
    def is_empty(self) -> bool:
        return not self._sent

    def publish(self) -> None:
        """Uploads what changed. New files appear all at once, and only then do old ones go."""
        with self._lock:
            paths = filter(self._is_finished, _files(self._top / self._folder))
            keys = {path.relative_to(self._top).as_posix() for path in paths}
            new = sorted(keys - self._sent.keys())
            changed = [key for key in keys & self._sent.keys() if self._has_changed(key)]
            gone = sorted(self._sent.keys() - keys)
            if not (new or changed or gone):
                return
            self._lease.check()
            self._drop_unfinished()
            # An earlier attempt may have failed only after its files appeared: they must stay.
            self._set_unfinished([key for key in new if key not in self._generations])
            sent = self._send(new)
            self._lease.check()
            self._set_unfinished(gone)
            self._sent |= sent
            # Logs and progress records come last, so that they never tell of absent files.
            self._sent |= self._send(changed)
            self._drop_unfinished()
            for key in gone:
                del self._sent[key]

    def _is_finished(self, path: Path) -> bool:
        return not any(
            part == ".lock" or part.startswith(".partial-") or ".orbax-checkpoint-tmp" in part
            for part in path.relative_to(self._top / self._folder).parts
        )

    def _state(self, key: str) -> tuple[int, int]:
        status = (self._top / key).stat()
        return status.st_size, status.st_mtime_ns

    def _has_changed(self, key: str) -> bool:
        return self._state(key) != self._sent[key]

    def _send(self, keys: list[str]) -> dict[str, tuple[int, int]]:
        states = {}

        def send(key: str) -> None:
            path, states[key] = self._top / key, self._state(key)
            if (stored := self._write(key, path)) is None:
                log.warning("%s was changed by someone else, and is kept", self._bucket.url(key))
            elif self._state(key) == states[key]:
                os.utime(path, ns=(_date(stored),) * 2)
                states[key] = states[key][0], self._state(key)[1]

        _each(send, keys, f"uploading {self._bucket.url(self._folder)}")
        return states

    def _write(self, key: str, content: Path | bytes) -> Stored | None:
        """Replaces only the version that was downloaded, or one that this command wrote."""
        replaces = self._generations.get(key, 0)
        for _ in range(3):
            try:
                self._bucket.upload(key, content, replaces, {WRITER: self._lease.writer})
                refused = False
            except Conflict:  # perhaps with an attempt of ours whose answer was lost
                refused = True
            now = self._bucket.stat(key)
            if now and now.tags.get(WRITER) != self._lease.writer:
                return None
            if now and not refused:
                self._generations[key] = now.generation
                return now
            replaces = now.generation if now else 0
        raise InputError(f"{self._bucket.url(key)}: the bucket keeps refusing it (412)")

    def _set_unfinished(self, keys: list[str]) -> None:
        if keys:
            names = [key[len(self._journal) - len(UNFINISHED) :] for key in keys]
            if not self._write(self._journal, json.dumps(names).encode()):
                raise Conflict(f"{self._bucket.url(self._folder)}: another command writes there")
        elif journal := self._bucket.stat(self._journal):
            self._delete(self._journal, journal)

    def _delete(self, key: str, stored: Stored) -> None:
        self._bucket.delete(key, stored.generation)
        self._generations.pop(key, None)

    def _drop_unfinished(self) -> None:
        def drop(key: str) -> None:
            if (stored := self._bucket.stat(key)) and WRITER in stored.tags:
                self._delete(key, stored)

        if journal := self._bucket.stat(self._journal):
            _each(drop, _unfinished(self._bucket, self._journal), "tidying")
            self._delete(self._journal, journal)


@contextmanager
def writing(bucket: Bucket, folder: str, top: Path) -> Iterator[Output]:
    """The folder for this command alone. `top` must be used for no other folder."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(f"{top}.lock", timeout=0))
        except Timeout:
            url = bucket.url(folder)
            raise InputError(f"{url}: another udapart command is at work there") from None
        # Neither is unique alone: containers share host names, and disks are cloned.
        if not (mark := Path(f"{top}.id")).exists():
            mark.write_text(uuid.uuid4().hex)
        home = cache.digest(socket.gethostname(), mark.read_text())
        yield Output(bucket, folder, top, stack.enter_context(Lease(bucket, folder, home)))
