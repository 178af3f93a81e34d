from argparse import Namespace

from udapart_jax.api.options import STAND_IN
from udapart_jax.api.places import shown
from udapart_jax.api.running import run


def main(arguments: Namespace) -> None:
    done = run(**vars(arguments))
    if done.report is None:
        print(f"Stopped as --until {arguments.until} asks. Without it, the run continues.")
        return
    if done.scores:
        print(done.scores)
    if arguments.photos is None and arguments.labels is None:
        print(f"This run adapted to {STAND_IN}, which says little about real ones.")
        print("To adapt to your own photos, add --photos DIR.")
    overlays = done.path / "examples" / "overlays"
    print(shown(f"To segment more photos: udapart predict {done.path} PHOTOS --out DIR"))
    print(shown(f"Pictures of the result are in {overlays}, and the report is {done.report}"))
