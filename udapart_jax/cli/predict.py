from argparse import Namespace
from dataclasses import astuple

from udapart_jax import cache, parallel
from udapart_jax.cli import options
from udapart_jax.data.formats import open_photos
from udapart_jax.data.label_map import load_label_map
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter


def main(arguments: Namespace) -> None:
    parallel.set_up_process()
    segmenter, out = Segmenter.load(arguments.run), arguments.out
    photos, parts = open_photos(arguments.photos, segmenter.category), segmenter.network.parts
    label_map = load_label_map(arguments.label_map, parts, None) if arguments.label_map else None
    origin = (
        cache.file_digest([RunFolder(arguments.run).record_file]),
        label_map and astuple(label_map),
    )
    options.claim_output(out, "predict", origin, photos.items)
    written = write_predictions(out, segmenter, photos.items, label_map)
    print(f"Masks for {len(written)} of {len(photos)} photos are in {out / 'masks'}")
    print(f"Their overlays are in {out / 'overlays'}")
