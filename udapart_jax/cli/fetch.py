import shutil
from argparse import Namespace

from udapart_jax import cache, weights
from udapart_jax.api import options
from udapart_jax.api.places import shown
from udapart_jax.api.request import Request
from udapart_jax.errors import InputError

USES = "model", "locate", "match", "viewpoint"


def main(arguments: Namespace) -> None:
    config, out = options.settings(Request.among(arguments)), arguments.out
    for backbone in dict.fromkeys(config[use].backbone for use in USES):
        if (file := weights.fetch(backbone, config.weights.get(backbone, ""))) is None:
            continue
        copy = out / backbone / weights.FILE_NAME
        if copy.exists() and cache.file_digest([copy]) != cache.file_digest([file]):
            raise InputError(f"{copy}: holds other weights; choose another --out")
        with cache.replacing(copy) as scratch:
            shutil.copyfile(file, scratch)
        print(shown(f"{backbone} is in {copy.parent}"))
    print(shown(f"On the other machine, set {weights.FOLDER_VARIABLE} to your copy of {out}"))
