"""Scoring a run on labelled photos."""

from dataclasses import dataclass
from html import escape
from typing import Any

from udapart_jax import hosts
from udapart_jax.api.places import brought_here
from udapart_jax.api.request import Place, Request
from udapart_jax.data.collection import Collection, shared_photos
from udapart_jax.data.formats import open_data
from udapart_jax.data.label_map import load_label_map
from udapart_jax.errors import InputError
from udapart_jax.evaluation import metrics
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.progress import log


@dataclass(frozen=True)
class Scores:
    """In percent. The mean leaves out the `absent` classes, which the labels never show."""

    miou: float
    iou: dict[str, float]
    absent: list[str]
    images: int

    @classmethod
    def of(cls, scores: dict[str, Any]) -> "Scores":
        return cls(scores["miou"], scores["iou"], scores["absent"], scores["images"])

    def __str__(self) -> str:
        lines = [f"{iou:6.1f}  {name}" for name, iou in self.iou.items()]
        if self.absent:
            lines.append(f"left out, as the labels never show them: {', '.join(self.absent)}")
        return "\n".join([*lines, f"{self.miou:6.1f}  mIoU over {self.images} pictures"])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


def evaluate(
    run: Place, data: Place, *, label_map: Place | None = None, protocol: str = "whole"
) -> Scores:
    """As `udapart evaluate`."""
    if protocol not in ("whole", "paper"):
        raise InputError(f"protocol is {protocol!r}: choose from whole, paper")
    request = Request(run=run, data=data, label_map=label_map)
    with brought_here(request, hosts.leads()):
        segmenter = Segmenter.load(request.run)
        labelled = open_data(request.data, segmenter.category)
        classes = load_label_map(request.label_map, segmenter.network.parts, labelled.parts)
        point_out_overlap(RunFolder(request.run), labelled)
        return Scores.of(metrics.evaluate(segmenter, labelled, classes, protocol))


def point_out_overlap(run: RunFolder, data: Collection) -> None:
    if hosts.leads() and (count := shared_photos(run.record()["photos_seen"], data)):
        log.warning(
            "%d of these %d photos were also trained on: expect less on new ones", count, len(data)
        )
