from argparse import Namespace

from udapart_jax import cache
from udapart_jax.api.places import shown
from udapart_jax.errors import InputError
from udapart_jax.inference.export import NAME, exported
from udapart_jax.inference.run_folder import RunFolder


def main(arguments: Namespace) -> None:
    out = arguments.out
    if out.is_dir() or (
        out.exists() and out.stat().st_size and NAME.encode() not in out.read_bytes()
    ):
        raise InputError(f"{out}: exists, and is no earlier export; choose another --out")
    model = exported(RunFolder(arguments.run), arguments.format)
    with cache.replacing(out) as scratch:
        scratch.write_bytes(model)
    print(shown(f"The segmenter is in {out} ({len(model) / 1e6:.0f} MB)"))
