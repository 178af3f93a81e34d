"""Training a segmenter, and its report."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Unpack

from udapart_jax import hosts, parallel, pipeline
from udapart_jax.api.job import Job
from udapart_jax.api.places import brought_here
from udapart_jax.api.request import Place, Request, Training
from udapart_jax.api.scoring import Scores
from udapart_jax.evaluation.report import write_report
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.progress import log


@dataclass(frozen=True)
class Run:
    """It stands for its folder wherever a path is taken."""

    path: Path
    scores: Scores | None  # on `eval`, or on the stand-in
    report: Path | None  # None if `until` stopped it early

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str | None:
        if self.report is None:
            return None
        page = escape(self.report.read_text("utf-8"))
        return f'<iframe sandbox srcdoc="{page}" width="100%" height="640"></iframe>'


def run(photos: Place | None = None, *, out: Place, **more: Unpack[Training]) -> Run:
    """As `udapart run`."""
    request = Request(photos=photos, out=out, **more)
    parallel.set_up_process()
    with brought_here(request, hosts.leads()):
        job = Job.of(request)
        if parallel.has_accelerator() and not (request.preset or request.config):
            log.info("found an accelerator: --preset best trains a larger model on every photo")
        if not job.train():
            return Run(job.folder.path, None, None)
        segmenter = Segmenter.load(job.folder.path)
        scores = job.score(segmenter)
        pipeline.show(job.material, job.folder, segmenter, job.stopwatch)
        return Run(job.folder.path, scores and Scores.of(scores), job.folder.report_file)  # type: ignore[arg-type]


def report(run: Place) -> Path:
    """As `udapart report`."""
    request = Request(out=run)
    with brought_here(request, leads=True):
        return write_report(RunFolder(request.out))
