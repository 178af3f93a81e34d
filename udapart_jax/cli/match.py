from argparse import Namespace

from udapart_jax.api.matching import match_photos
from udapart_jax.api.places import shown


def main(arguments: Namespace) -> None:
    out, matched, photos = match_photos(**vars(arguments))
    files = f"{out / 'masks'} and {out / 'matches.csv'}"
    print(shown(f"{matched} of {photos} photos matched: see {files}"))
