"""Listing folders and reading small files, with errors that name the file."""

import json
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from udapart_jax import cache
from udapart_jax.errors import InputError

_SYSTEM_FOLDERS = ("__macosx", "@eadir")


@contextmanager
def reading(path: Path | str, what: str) -> Iterator[None]:
    """Turn a failure to read `path` as `what` into a one-line error."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: not {what}: {error} is missing") from error
    except (OSError, ValueError, TypeError, IndexError, AttributeError) as error:
        cause = getattr(error, "strerror", None) or f"not {what}: {error}"
        raise InputError(f"{path}: {' '.join(cause.split())}") from error


def read_json(path: Path, **options: Any) -> Any:
    with reading(path, "valid JSON"):
        return json.loads(path.read_bytes(), **options)


def write_json(path: Path, value: Any) -> None:
    with cache.replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1))


def read_text(path: Path) -> str:
    """The text of a file saved by an editor or a spreadsheet, on any system."""
    from charset_normalizer import from_path

    with reading(path, "text"):
        text = from_path(path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path}: not a text file; save it as UTF-8 text")
    return str(text)


def plain_name(name: str) -> str:
    """One spelling of a relative path: Windows writes back-slashes, and macOS splits accents."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def folded(name: str) -> str:
    """The same for all names that are one file on Windows and macOS."""
    return plain_name(name).casefold()


def child(folder: Path, name: str) -> Path:
    """`folder / name`, in whatever letter case it is there."""
    if (folder / name).exists():
        return folder / name
    alike = (path for path in folder.glob("*") if folded(path.name) == folded(name))
    return min(alike, default=folder / name)


def list_files(folder: Path, suffixes: tuple[str, ...], skip: tuple[str, ...] = ()) -> list[str]:
    """Sorted relative paths below `folder`, without hidden files or folders named in `skip`."""
    names: list[str] = []
    seen, skip = {str(cache.root() / "renders")}, skip + _SYSTEM_FOLDERS
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:  # a link back up the tree, or the cache's renders
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if f[0] != "." and f.lower() not in skip)
        prefix = f"{Path(parent).relative_to(folder).as_posix()}/".removeprefix("./")
        names += (prefix + f for f in files if f[0] != "." and f.lower().endswith(suffixes))
    return sorted(names)
