from argparse import Namespace

from udapart_jax.api.places import shown
from udapart_jax.api.rendering import render


def main(arguments: Namespace) -> None:
    for folder, count in render(**vars(arguments)).items():
        places = f"{folder / 'images'}, their labels in {folder / 'masks'}"
        print(shown(f"{count} renders are in {places}"))
