from argparse import Namespace

from udapart_jax.api.places import shown
from udapart_jax.api.running import report


def main(arguments: Namespace) -> None:
    print(shown(f"The report is {report(arguments.run)}"))
