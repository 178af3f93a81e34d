"""The shared cache: folders named by a digest of everything that went into them."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock


def root() -> Path:
    folder = os.environ.get("UDAPART_CACHE") or platformdirs.user_cache_dir("udapart")
    return Path(folder).expanduser().resolve()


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
    scratch = path.with_name(f".partial-{os.getpid()}-{digest(path.name)}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def find(kind: str, key: str) -> Path | None:
    """The folder for `key` if it is finished. Nothing is built."""
    folder = root() / kind / key
    return folder if folder.exists() else None


def cached(kind: str, key: str, build: Callable[[Path], object], resumes: bool = False) -> Path:
    """The folder for `key`. If it is missing, `build` fills it, in one process at a time.

    A `build` that `resumes` is given what an interrupted one left.
    """
    folder = root() / kind / key
    if not folder.exists():
        scratch = folder.with_name(f"{key}.partial")
        with FileLock(folder.with_name(f"{key}.lock")):
            if not folder.exists():
                if not resumes:
                    shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir(exist_ok=True)
                build(scratch)
                scratch.rename(folder)
    return folder
