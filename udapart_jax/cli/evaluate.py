import json
from argparse import Namespace
from typing import Any

from udapart_jax import hosts
from udapart_jax.data.collection import Collection, shared_photos
from udapart_jax.data.formats import open_data
from udapart_jax.data.label_map import load_label_map
from udapart_jax.evaluation.metrics import evaluate
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.progress import log


def main(arguments: Namespace) -> None:
    segmenter = Segmenter.load(arguments.run)
    data = open_data(arguments.data, segmenter.category)
    label_map = load_label_map(arguments.label_map, segmenter.network.parts, data.parts)
    point_out_overlap(RunFolder(arguments.run), data)
    scores = evaluate(segmenter, data, label_map, arguments.protocol)
    print(json.dumps(scores, indent=1) if arguments.json else table(scores))


def point_out_overlap(run: RunFolder, data: Collection) -> None:
    if hosts.leads() and (count := shared_photos(run.record()["photos_seen"], data)):
        log.warning(
            "%d of these %d photos were also trained on: expect less on new ones", count, len(data)
        )


def table(scores: dict[str, Any]) -> str:
    lines = [f"{iou:6.1f}  {name}" for name, iou in scores["iou"].items()]
    if scores["absent"]:
        lines.append(f"left out, as the labels never show them: {', '.join(scores['absent'])}")
    return "\n".join([*lines, f"{scores['miou']:6.1f}  mIoU over {scores['images']} pictures"])
