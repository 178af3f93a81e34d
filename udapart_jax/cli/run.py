from argparse import Namespace

from udapart_jax import hosts
from udapart_jax.cli.evaluate import table
from udapart_jax.cli.job import Job
from udapart_jax.cli.options import STAND_IN
from udapart_jax.cli.places import shown
from udapart_jax.data.collection import Collection
from udapart_jax.data.labelled_folder import with_mask_names
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.evaluation.report import write_report
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter

PICTURES = 24


def main(arguments: Namespace) -> None:
    job = Job.of(arguments)
    if not job.train():
        print(f"Stopped as --until {arguments.until} asks. Without it, the run continues.")
        return
    segmenter, material = Segmenter.load(job.folder.path), job.material
    if scores := job.score(segmenter):
        print(table(scores))
    if material.unlabelled is None:
        print(f"This run adapted to {STAND_IN}, which says little about real ones.")
        print("To adapt to your own photos, add --photos DIR.")
    photos = material.unlabelled or material.stand_in("test")
    hosts.from_leader(lambda: _draw_examples(job.folder, segmenter, photos))


def _draw_examples(folder: RunFolder, segmenter: Segmenter, photos: Collection) -> None:
    examples, some = folder.path / "examples", with_mask_names(photos.sample(PICTURES, 0).items)
    report = write_report(folder, sorted(write_predictions(examples, segmenter, some)))
    overlays = examples / "overlays"
    print(shown(f"To segment more photos: udapart predict {folder.path} PHOTOS --out DIR"))
    print(shown(f"Pictures of the result are in {overlays}, and on one page in {report}"))
