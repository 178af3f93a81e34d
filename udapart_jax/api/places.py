"""Swaps a command's `gs://` arguments for local mirrors. See docs/storage.md."""

import os
import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from udapart_jax import remote
from udapart_jax.api.request import PATHS, TEXTS, Request
from udapart_jax.errors import InputError

DATA = ("photos", "data", "source", "eval", "labels", "train", "test")
RUNS = ("run", "init")


@contextmanager
def brought_here(arguments: Request | Namespace, leads: bool) -> Iterator[None]:
    """Within it, every argument is local, and `arguments.publish()` uploads a `gs://` `--out`.

    Publish between checkpoints, not while one is being saved. Only the process that `leads`
    downloads, leases or uploads `--out`; the others are merely given its local path.
    """
    arguments.publish = lambda: None
    given = {name: getattr(arguments, name, None) for name in (*PATHS, *TEXTS, *DATA)}
    values = [v for value in given.values() for v in (value if type(value) is list else [value])]
    urls = [str(v) for v in (*values, os.environ.get("UDAPART_CACHE")) if remote.is_url(v)]
    if not urls:
        yield
        return
    from udapart_jax import cache

    for url in urls:
        remote.parse(url)
    if place := cache.url():
        remote.connect(place)  # fail now, rather than after the first stage
    try:
        with ExitStack() as stack:
            if remote.is_url(out := given.pop("out")):
                arguments.out = _mirror(str(out), cache.digest(remote.parse(str(out))))
                if getattr(arguments, "writes_file", False):
                    stack.enter_context(_uploaded(arguments.out, str(out)))
                elif leads:
                    stack.enter_context(_published(arguments, str(out)))
            for name, value in given.items():
                if isinstance(value, list):
                    setattr(arguments, name, [_local(name, each) for each in value])
                elif value is not None:
                    setattr(arguments, name, _local(name, value))
            if getattr(arguments, "command", None) == "inspect" and out is None:
                _keep_mapping_out_of_mirror(arguments)
            yield
    except InputError as error:
        raise InputError(shown(error)) from None


def shown(text: object) -> str:
    """A path or a message, with the mirrors in it called by their URLs."""
    from udapart_jax import cache

    return re.sub(rf"{re.escape(str(cache.root()))}/mirrors/[^/]+/", "gs://", str(text))


def _mirror(url: str, area: str) -> Path:
    """Inputs share an area, laid out like the bucket. An output has its own, out of their way."""
    from udapart_jax import cache

    return cache.root().joinpath("mirrors", area, *remote.parse(url))


def _local(name: str, value: str | Path) -> str | Path:
    if not remote.is_url(value):
        return value
    from filelock import FileLock

    from udapart_jax.mirror import pull

    bucket, key = remote.connect(str(value))
    top = _mirror(bucket.url(""), "inputs")
    stem, _, split = key.rpartition(":")
    readings = [(key, "")] + [(stem, f":{split}")] * bool(name in DATA and remote.is_plain(stem))
    with FileLock(f"{top}.lock"):
        for place, suffix in readings:
            if pull(bucket, place, top, without="checkpoints" if name in RUNS else None):
                for other in _neighbours(name, PurePosixPath(place), (top / place).is_file()):
                    pull(bucket, "/".join(other.parts), top)
                return top / place if name in PATHS else f"{top / place}{suffix}"
    raise InputError(f"{value}: no such file or folder")


def _neighbours(name: str, key: PurePosixPath, is_file: bool) -> list[PurePosixPath]:
    """What the readers look for outside the file or folder that they are given."""
    suffix, folder = key.suffix.lower() if is_file else "", key.parent
    if name in DATA and suffix in (".json", ".csv"):
        return [folder.parent if folder.name.lower() == "annotations" else folder]
    if name not in ("models", "data"):
        return []
    if suffix == ".glb":
        return [key.with_suffix(".mapping.toml"), folder / "mapping.toml"]
    if suffix in (".obj", ".gltf"):
        return [folder]
    if not is_file and folder.name == "models":  # UDA-Part's archive
        return [folder.parent / "labels"]
    return [] if is_file else [folder / "part_list.txt"]


def _keep_mapping_out_of_mirror(arguments: Request | Namespace) -> None:
    """`inspect` writes a file to edit beside a model, where the next download would remove it."""
    [first, *others] = arguments.data
    if not others and shown(first) != first:
        from udapart_jax.synthetic.imported import is_model

        arguments.out = Path() if is_model(first) else None


@contextmanager
def _uploaded(local: Path, url: str) -> Iterator[None]:
    """For an --out that is one file. Files written beside it go too; none is replaced."""
    bucket, key = remote.connect(url)
    if not key or bucket.stat(key):
        raise InputError(f"{url}: exists already; choose another --out")
    shutil.rmtree(local.parent, ignore_errors=True)
    yield
    for file in sorted(local.parent.iterdir()):
        bucket.upload(str(PurePosixPath(key).with_name(file.name)), file, replaces=0, tags={})


@contextmanager
def _published(arguments: Request | Namespace, url: str) -> Iterator[None]:
    from udapart_jax import mirror
    from udapart_jax.progress import log

    bucket, folder = remote.connect(url)
    local: Path = arguments.out
    top = local.parents[folder.count("/")] if folder else local
    with mirror.writing(bucket, folder, top) as output:

        def publish() -> None:
            try:
                output.publish()
            except remote.Conflict:
                raise
            except InputError as error:  # an outage need not end the work
                log.warning("%s; the upload will be tried again", error)

        def finish() -> None:
            output.publish()
            if not output.is_empty:
                log.info("the results are in %s", bucket.url(folder))

        arguments.publish = publish
        try:
            yield
        except BaseException:
            try:
                finish()
            except (InputError, OSError) as error:  # the first failure is the one to report
                log.warning("the latest results were not uploaded: %s", error)
            raise
        try:
            finish()
        except InputError:
            log.warning("until the next command with this --out, the results are in %s", local)
            raise
