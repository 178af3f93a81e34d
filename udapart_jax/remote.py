"""Objects in a Cloud Storage bucket, through gcsfs, which is imported only once it is needed."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from udapart_jax.errors import InputError

# gcsfs retries for half a minute. That suits a run under way, but not a wrong address.
FIRST_ANSWER_SECONDS = 10.0
BLOCK = 32 * 2**20
_LOG_IN = (
    "run `gcloud auth application-default login`, or on a Google Cloud VM set NO_GCE_CHECK=false"
)


class Conflict(InputError):
    """The object is not the version that a write was meant for."""


class Missing(InputError):
    """There is no such object."""


class Stored(NamedTuple):
    """One version of an object."""

    generation: int
    size: int
    tags: dict[str, str]

    @classmethod
    def of(cls, item: dict[str, Any]) -> "Stored":
        return cls(int(item["generation"]), int(item["size"]), item.get("metadata", {}))


def is_url(text: object) -> bool:
    return isinstance(text, str) and bool(re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", text))


def is_plain(key: str) -> bool:
    """Whether this name means the same as a relative path, and so stays inside its folder."""
    return "\0" not in key and not {"", ".", ".."} & set(key.split("/"))


def join(*keys: str) -> str:
    return "/".join(filter(None, keys))


def parse(url: str) -> tuple[str, str]:
    """The bucket's name, and the key within it, which may be empty."""
    if not url.startswith("gs://"):
        raise InputError(f"{url}: only local paths and gs:// are supported; mount it or copy it")
    name, _, key = url.removeprefix("gs://").rstrip("/").partition("/")
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", name) or (key and not is_plain(key)):
        raise InputError(f"{url}: is not of the form gs://bucket/folder/name")
    return name, key


def connect(url: str) -> tuple["Bucket", str]:
    """The bucket, which is known to answer, and the key within it."""
    name, key = parse(url)
    return _connected(name, key, os.environ.get("STORAGE_EMULATOR_HOST", ""), os.getpid()), key


@cache
def _connected(name: str, key: str, emulator: str, process: int) -> "Bucket":
    """One client a process, as it does not survive a fork."""
    # `gcsfs.GCSFileSystem` is a subclass that also calls a gRPC service.
    from gcsfs.core import GCSFileSystem
    from google.auth.exceptions import GoogleAuthError

    for library in ("gcsfs", "google.auth"):  # they log tracebacks of the errors that they raise
        logging.getLogger(library).setLevel(logging.CRITICAL)
    token = "google_default" if emulator in ("", "default") else "anon"
    try:
        client = GCSFileSystem(token=token, use_listings_cache=False, skip_instance_cache=True)
    except GoogleAuthError:
        raise InputError(f"gs://{join(name, key)}: no usable credentials; {_LOG_IN}") from None
    bucket = Bucket(name, client)
    try:
        with bucket.errors(key):
            client.call(
                "GET", "b/{}/o", name, prefix=key, maxResults=1, timeout=FIRST_ANSWER_SECONDS
            )
    except Missing:
        raise InputError(f"{bucket.url(key)}: there is no bucket named {name}") from None
    return bucket


class Bucket:
    """Safe to share between threads. Writes name the generation they replace: 0 for none."""

    def __init__(self, name: str, client: Any) -> None:
        self.name, self._client = name, client

    def url(self, key: str) -> str:
        return f"gs://{join(self.name, key)}"

    @contextmanager
    def errors(self, key: str) -> Iterator[None]:
        """Turns the client's many failures into one line."""
        from gcsfs import retry
        from google.auth.exceptions import GoogleAuthError

        url = self.url(key)
        try:
            yield
        except (TimeoutError, *retry.RETRIABLE_EXCEPTIONS, GoogleAuthError) as error:
            cause = _one_line(error) or "no answer, or the credentials could not be renewed"
            raise InputError(f"{url}: Cloud Storage cannot be reached ({cause})") from None
        except (retry.HttpError, retry.NonRetryableError, ValueError) as error:
            if getattr(error, "code", None) == 401:
                raise InputError(f"{url}: the credentials were refused; {_LOG_IN}") from None
            raise InputError(f"{url}: {_one_line(error)}") from None
        except OSError as error:
            if error.errno:  # the local disk's
                raise
            if isinstance(error, FileExistsError | retry.GenerationMismatchError):
                raise Conflict(f"{url}: was changed meanwhile") from None
            if isinstance(error, FileNotFoundError):
                raise Missing(f"{url}: no such file or folder") from None
            cause = str(error).partition("\n")[2] or str(error)
            denied = "access denied (403): " * str(error).startswith("Forbidden")
            raise InputError(f"{url}: {denied}{_one_line(cause)}") from None

    def stat(self, key: str) -> Stored | None:
        with suppress(Missing), self.errors(key):
            return Stored.of(self._client.call("GET", "b/{}/o/{}", self.name, key, json_out=True))
        return None

    def below(self, folder: str) -> dict[str, Stored]:
        """By key. The client's own listings add made-up folders and drop odd names."""
        found: dict[str, Stored] = {}
        query = {"prefix": f"{folder}/" if folder else None, "pageToken": None}
        with self.errors(folder):
            while True:
                page = self._client.call("GET", "b/{}/o", self.name, json_out=True, **query)
                found |= {item["name"]: Stored.of(item) for item in page.get("items", ())}
                if "nextPageToken" not in page:
                    return found
                query["pageToken"] = page["nextPageToken"]

    def download(self, key: str, path: Path) -> None:
        with self.errors(key):
            self._client.get_file(self.url(key), str(path), concurrency=1)

    def upload(self, key: str, content: Path | bytes, replaces: int, tags: dict[str, str]) -> None:
        options = {"metadata": tags, "if_generation_match": replaces, "consistency": "md5"}
        with self.errors(key):
            if isinstance(content, bytes):
                self._client.pipe_file(self.url(key), content, **options)
            else:
                self._client.put_file(str(content), self.url(key), chunksize=BLOCK, **options)

    def delete(self, key: str, generation: int) -> None:
        """Any other version is left alone."""
        with suppress(Missing, Conflict), self.errors(key):
            self._client.call("DELETE", "b/{}/o/{}", self.name, key, ifGenerationMatch=generation)

    @contextmanager
    def reading(self, key: str) -> Iterator[IO[bytes]]:
        options = {"block_size": BLOCK, "cache_type": "readahead", "concurrency": 1}
        with self.errors(key), self._client.open(self.url(key), "rb", **options) as file:
            yield file

    @contextmanager
    def creating(self, key: str) -> Iterator[IO[bytes]]:
        """A stream that becomes a new object only if it is written to the end."""
        with self.errors(key):
            file = self._client.open(self.url(key), "xb", block_size=BLOCK, consistency="md5")
            try:
                yield file
                file.close()
            finally:
                file.closed = True  # or the garbage collector would commit half a file


def _one_line(cause: object) -> str:
    return " ".join(str(cause).split())[:300]
