import shutil
from argparse import Namespace

from udapart_jax import cache
from udapart_jax.errors import InputError

# Not `mirrors`: those may hold results that are still to be uploaded.
KINDS = (
    *("compiled", "datasets", "descriptors", "features", "inspect", "located", "matches"),
    *("models", "renders", "source-models", "translations"),
)


def main(arguments: Namespace) -> None:
    root = cache.root()
    if unknown := [kind for kind in arguments.clear or () if kind not in KINDS]:
        raise InputError(f"--clear {unknown[0]}: choose from {', '.join(KINDS)}")
    total = 0
    for kind in () if arguments.clear is None else arguments.clear or KINDS:
        for entry in cache.entries(kind):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    for kind in KINDS:
        files = (file for entry in cache.entries(kind) for file in (entry, *entry.rglob("*")))
        if size := sum(file.lstat().st_size for file in files if file.is_file()):
            print(f"{size / 1e6:10,.0f} MB  {kind}")
            total += size
    print(f"{total / 1e6:10,.0f} MB  in {root}")
    if place := cache.url():
        print(f"That is this machine's copy. {place} is neither counted nor cleared.")
