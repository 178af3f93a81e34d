"""The commands and their options. Nothing slow is imported here."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from functools import partial
from pathlib import Path
from typing import Any

from udapart_jax.api.request import STAGES
from udapart_jax.remote import is_url


def _path(text: str) -> Path | str:
    """`Path` would make `gs://` into `gs:/`, so a URL waits for `places.brought_here`."""
    return text if is_url(text) else Path(text)


def _views(text: str) -> int:
    if not (text.isdecimal() and 4 <= int(text) <= 360):
        raise ArgumentTypeError("give a whole number from 4 to 360, such as 8, 16 or 32")
    return int(text)


DATA = "a labelled data set, as PATH or PATH:split"
OPTIONS: dict[str, dict[str, Any]] = {
    "run": {"metavar": "RUN", "type": _path, "help": "a folder written by `udapart run`"},
    "--category": {"help": "car (default), motorbike, aeroplane, bus or bicycle"},
    "--preset": {"help": "quick (default), best, paper or smoke"},
    "--models": {"metavar": "PATH", "help": "your own part-labelled 3D models: a file or a folder"},
    "--source": {"metavar": "DATA", "help": f"instead of rendering, {DATA}"},
    "--viewpoints": {
        "metavar": "CSV",
        "type": _path,
        "help": "known angles or coarse views, and boxes; or a folder with front/, back/ and so on",
    },
    "--label-map": {"metavar": "FILE", "help": "how the model's parts make up the data's classes"},
    "--config": {"metavar": "FILE", "type": _path, "help": "a Python file of settings"},
    "--set": {
        "metavar": "KEY=VALUE",
        "action": "append",
        "default": [],
        "help": "change one setting; may be repeated",
    },
    "--labels": {"metavar": "DATA", "help": f"for supervised and fine-tune, {DATA}"},
    "--init": {"metavar": "RUN", "type": _path, "help": "start from this run's weights"},
    "--protocol": {
        "choices": ("whole", "paper"),
        "default": "whole",
        "help": "paper: at a short edge of 224 pixels, and the mean over all parts",
    },
    "--json": {"action": "store_true", "help": "print JSON"},
}
SETTINGS = ("--category", "--models", "--preset", "--config", "--set")
TRAINING = (*SETTINGS, "--source", "--viewpoints", "--labels", "--init", "--label-map")
METHODS = "gmg (default), source-only, self-training, crst, bdl, cag, ccssl, supervised, fine-tune"
VIEWPOINT_METHODS = "regression", "published", "unadapted", "gfk", "mmdt", "matcher"


def parser() -> ArgumentParser:
    top = ArgumentParser(
        prog="udapart",
        description="A vehicle part segmenter from part-labelled 3D models and unlabelled photos.",
        epilog="Any path, and UDAPART_CACHE, may be a gs:// URL.",
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    command = partial(_command, commands)
    run = command(
        "run",
        "train a segmenter for a folder of unlabelled photos",
        "--photos my-photos --out runs/car",
        *TRAINING,
        out="the run folder; the same command again continues it",
    )
    run.add_argument("--photos", metavar="DIR", help="without them, a synthetic stand-in is used")
    run.add_argument("--method", help=METHODS)
    run.add_argument("--eval", metavar="DATA", help=f"to score the result on, {DATA}")
    run.add_argument("--until", choices=STAGES, default="adapt", help="stop after this stage")

    predict = command(
        "predict",
        "write masks and overlays for photos",
        "runs/car new-photos --out predictions",
        *("run", "--label-map"),
        out="receives masks/, overlays/ and parts.json",
    )
    predict.add_argument("photos", metavar="PHOTOS", help="a photo or a folder of them")
    predict.add_argument("--coco", action="store_true", help="also annotations.json, to correct")
    predict.add_argument("--csv", action="store_true", help="also areas.csv, with confidences")

    evaluate = command(
        "evaluate",
        "score a run on labelled photos",
        "runs/car test-set --label-map map.json",
        *("run", "--label-map", "--protocol", "--json"),
    )
    evaluate.add_argument("data", metavar="DATA", help=DATA)

    compare = command(
        "compare",
        "train and score several methods or config files",
        "source-only gmg --seeds 0 1 2 --photos my-photos --eval test-set --out comparison",
        *TRAINING,
        "--protocol",
        out="receives runs/ and results.md, .csv and .png; later commands add to them",
    )
    compare.add_argument("variants", metavar="VARIANT", nargs="+", help="a method or a config file")
    compare.add_argument("--photos", metavar="DIR", required=True, help="to adapt to")
    compare.add_argument("--eval", metavar="DATA", required=True, help=f"to score on, {DATA}")
    compare.add_argument("--seeds", metavar="N", type=int, nargs="+", help="default 0")
    compare.add_argument(
        "--sweep", metavar="KEY=A,B", action="append", default=[], help="a run for each value"
    )

    match = command(
        "match",
        "label photos by warping the renders that match them best",
        "--photos my-photos --out matches",
        *SETTINGS,
        *("--source", "--viewpoints"),
        out="receives masks/, matches.csv and warps.npz",
    )
    match.add_argument("--photos", metavar="DIR", required=True, help="a photo or a folder of them")

    render = command(
        "render",
        "write labelled renders of the 3D models",
        "--out renders --count 200",
        *SETTINGS,
        out="receives images/, masks/ and viewpoints.csv; the same command again completes it",
    )
    render.add_argument("--count", metavar="N", type=int, help="in all (default: the preset's)")
    render.add_argument("--seed", metavar="N", type=int, help="default 0")

    _viewpoint(commands)

    command("report", "write a run's report.html again", "runs/car", "run")

    export = command(
        "export",
        "write a run's segmenter as one file",
        "runs/car --format onnx --out car.onnx",
        "run",
    )
    export.add_argument("--format", choices=("onnx", "stablehlo"), default="onnx")
    export.add_argument("--out", metavar="FILE", type=_path, required=True)
    export.set_defaults(writes_file=True)

    command(
        "fetch",
        "download a preset's pretrained weights, for a machine with no network",
        "--out weights",
        *("--preset", "--config", "--set"),
        out="receives a folder for each backbone",
    )
    cache = command("cache", "show or clear the cache", "--clear features")
    cache.add_argument(
        "--clear", metavar="KIND", nargs="*", help="all kinds, or these; not while a command runs"
    )

    inspect = command(
        "inspect",
        "describe data sets, or 3D models",
        "test-set --out statistics",
        *("--category", "--json"),
    )
    inspect.add_argument("data", metavar="DATA", nargs="+", help="data sets, or one 3D model")
    inspect.add_argument("--out", metavar="DIR", type=_path, help="where the pictures go")
    return top


def _viewpoint(commands: Any) -> None:
    example = "refine --photos my-photos --viewpoints coarse.csv --views 16 --out fine.csv"
    viewpoint = _command(
        commands, "viewpoint", "find the angles that photos were taken from", example
    )
    task = partial(_command, viewpoint.add_subparsers(dest="task", required=True, metavar="TASK"))
    refine = task(
        "refine",
        "turn front, back, left and right into angles",
        example.removeprefix("refine "),
        *("--viewpoints", *SETTINGS),
    )
    estimate = task(
        "estimate",
        "find the angles of photos that have no label",
        "--photos new-photos --out angles.csv",
        *("--viewpoints", *SETTINGS),
    )
    estimate.add_argument("--train", metavar="DIR", help="other photos, sorted or in --viewpoints")
    estimate.add_argument(
        "--trained-on",
        choices=("syn", "real", "joint"),
        help="renders, the refined --train photos, or both (default: all there is)",
    )
    for sub in (refine, estimate):
        sub.add_argument("--photos", metavar="DIR", required=True, help="a folder of photos")
        sub.add_argument(
            "--out", metavar="CSV", type=_path, required=True, help="a contact sheet goes beside it"
        )
        sub.add_argument(
            "--views", metavar="N", type=_views, help="8, 16, 32 or so (default: whole degrees)"
        )
        sub.add_argument("--method", choices=VIEWPOINT_METHODS, default=VIEWPOINT_METHODS[0])
        sub.set_defaults(writes_file=True)
    table = task(
        "table",
        "score the viewpoint methods on photos whose angles are known",
        "--train epfl:train --test epfl:test",
        *(*SETTINGS, "--json"),
    )
    table.add_argument("--train", metavar="DATA", help="without it, a synthetic stand-in is used")
    table.add_argument("--test", metavar="DATA", help="of other vehicles")
    table.add_argument("--views", metavar="N", type=_views, nargs="+", default=(8, 16, 32))
    table.add_argument(
        "--methods", choices=VIEWPOINT_METHODS, nargs="+", default=VIEWPOINT_METHODS[:-1]
    )


def _command(
    commands: Any, name: str, purpose: str, example: str, *options: str, out: str = ""
) -> Any:
    sub = commands.add_parser(
        name,
        help=purpose,
        description=f"{purpose.capitalize()}.",
        formatter_class=RawDescriptionHelpFormatter,
    )
    sub.epilog = f"example:\n  {sub.prog} {example}"
    if out:
        sub.add_argument("--out", metavar="DIR", type=_path, required=True, help=out)
    for option in options:
        sub.add_argument(option, **OPTIONS[option])
    return sub
