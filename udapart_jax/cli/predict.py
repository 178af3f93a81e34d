from argparse import Namespace

from udapart_jax import parallel
from udapart_jax.cli import options
from udapart_jax.data.formats import open_photos
from udapart_jax.data.label_map import load_label_map
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.inference.segmenter import Segmenter


def main(arguments: Namespace) -> None:
    parallel.set_up_process()
    segmenter, out = Segmenter.load(arguments.run), arguments.out
    photos, parts = open_photos(arguments.photos, segmenter.category), segmenter.network.parts
    label_map = load_label_map(arguments.label_map, parts, None) if arguments.label_map else None
    options.claim_output(out, "predict", label_map.classes if label_map else parts)
    written = write_predictions(out, segmenter, photos.items, label_map)
    print(f"{len(written)} masks are in {out / 'masks'}, their overlays in {out / 'overlays'}")
