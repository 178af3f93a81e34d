from argparse import Namespace
from dataclasses import astuple

from udapart_jax import cache
from udapart_jax.cli import options
from udapart_jax.cli.places import shown
from udapart_jax.data.formats import open_photos
from udapart_jax.data.label_map import load_label_map
from udapart_jax.data.labelled_folder import with_mask_names
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter


def main(arguments: Namespace) -> None:
    segmenter, out = Segmenter.load(arguments.run), arguments.out
    photos, parts = open_photos(arguments.photos, segmenter.category), segmenter.network.parts
    label_map = load_label_map(arguments.label_map, parts, None) if arguments.label_map else None
    origin = (
        cache.file_digest([RunFolder(arguments.run).record_file]),
        label_map and astuple(label_map),
    )
    options.claim_output(out, "predict", origin, photos.items)
    written, publish = 0, options.now_and_then(arguments.publish)
    for _ in write_predictions(out, segmenter, with_mask_names(photos.items), label_map):
        written += 1
        publish()
    print(shown(f"Masks for {written} of {len(photos)} photos are in {out / 'masks'}"))
    print(shown(f"Their overlays are in {out / 'overlays'}"))
