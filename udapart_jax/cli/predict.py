from argparse import Namespace
from dataclasses import astuple

from udapart_jax import cache
from udapart_jax.api import options
from udapart_jax.api.places import shown
from udapart_jax.data.formats import open_photos
from udapart_jax.data.label_map import load_label_map
from udapart_jax.data.labelled_folder import with_mask_names
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.evaluation.summaries import claim, write_areas, write_coco
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter

SUMMARIES = ("coco", "annotations.json", write_coco), ("csv", "areas.csv", write_areas)


def main(arguments: Namespace) -> None:
    segmenter, out = Segmenter.load(arguments.run), arguments.out
    photos, parts = open_photos(arguments.photos, segmenter.category), segmenter.network.parts
    label_map = load_label_map(arguments.label_map, parts, None) if arguments.label_map else None
    origin = (
        cache.file_digest([RunFolder(arguments.run).record_file]),
        label_map and astuple(label_map),
    )
    options.claim_output(out, "predict", origin, photos.items)
    summaries = {out / name: write for flag, name, write in SUMMARIES if getattr(arguments, flag)}
    for file in summaries:
        claim(file)
    named, publish = with_mask_names(photos.items), options.now_and_then(arguments.publish)
    written = set()
    for overlay in write_predictions(out, segmenter, named, label_map):
        written.add(overlay.relative_to(out / "overlays").with_suffix(".png").as_posix())
        publish()
    masks = [(item, out / "masks" / name) for item, name in named if name in written]
    for file, write in summaries.items():
        write(file, masks, label_map.classes if label_map else parts)
        print(shown(f"Wrote {file}"))
    print(shown(f"Masks for {len(masks)} of {len(photos)} photos are in {out / 'masks'}"))
    print(shown(f"Their overlays are in {out / 'overlays'}"))
