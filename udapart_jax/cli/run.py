import json
import shutil
from argparse import Namespace
from typing import Any

from filelock import FileLock, Timeout

from udapart_jax import cache, parallel, pipeline
from udapart_jax.cli import options
from udapart_jax.cli.evaluate import point_out_overlap, table
from udapart_jax.data.collection import Collection, photo_digests
from udapart_jax.data.formats import open_data
from udapart_jax.data.label_map import LabelMap, load_label_map
from udapart_jax.errors import InputError
from udapart_jax.evaluation.metrics import evaluate
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.evaluation.report import write_report
from udapart_jax.features import Encoder
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.methods import METHODS
from udapart_jax.methods.material import Material
from udapart_jax.progress import log

PICTURES = 24
STAND_IN = "a synthetic stand-in for photos (renders in a second style)"


def main(arguments: Namespace) -> None:
    parallel.set_up_process()
    material, folder = _material(arguments), RunFolder(arguments.out)
    scoring = _scoring(arguments, material)
    uses = material.check(*_backbone_uses(material))
    init = pipeline.initial_from(RunFolder(arguments.init), material) if arguments.init else None

    resuming = folder.claim(_record(arguments, material, uses, init))
    if arguments.config and not resuming:
        shutil.copyfile(arguments.config, folder.path / "config.py")
    if material.unlabelled is None:
        log.info("no --photos: adapting to %s", STAND_IN)
    try:
        with FileLock(folder.path / ".lock", timeout=0):
            pipeline.run(material, folder, resuming, arguments.until, init)
    except Timeout:
        raise InputError(f"{folder.path}: another `udapart run` is at work there") from None
    if folder.weights_file.exists():
        _show(arguments, material, folder, scoring)
    else:
        print(f"Stopped after the stage `{arguments.until}`. Without --until, the run continues.")


def _material(arguments: Namespace) -> Material:
    config = options.settings(arguments, method=arguments.method)
    if config.method not in METHODS:
        raise InputError(f"unknown method {config.method!r}: choose from {', '.join(METHODS)}")
    if arguments.photos is None and arguments.viewpoints:
        raise InputError("--viewpoints describes photos: give --photos too")
    if arguments.photos is None and arguments.source:
        raise InputError("--source needs --photos: the stand-in is rendered from 3D models")
    photos = None if arguments.photos is None else options.photos(arguments)
    if photos and len(photos) > config.photos.limit:
        log.info(
            "adapting on a seeded sample of %d of the %d photos (--set photos.limit=N for more)",
            config.photos.limit,
            len(photos),
        )
        photos = photos.sample(config.photos.limit, config.seed)
    category, source = options.category(arguments), options.source(arguments)
    return Material(config, category, photos, source, bool(arguments.viewpoints))


def _backbone_uses(material: Material) -> list[str]:
    config = material.config
    matching = config.method == "gmg"
    locating = matching or (config.render.photo_backgrounds and not material.source)
    return ["model"] + ["locate"] * locating + ["match"] * matching


def _scoring(arguments: Namespace, material: Material) -> tuple[Collection, LabelMap] | None:
    if arguments.eval is None:
        return None
    data = open_data(arguments.eval, material.category.name)
    label_map = load_label_map(arguments.label_map, material.parts, data.parts)
    data.check()
    return data, label_map


def _record(
    arguments: Namespace, material: Material, uses: list[Encoder], init: Any
) -> dict[str, Any]:
    photos, source, category = material.unlabelled, material.source, material.category
    digests = photo_digests(photos) if photos else []
    items = photos.items if photos else ()
    return {
        "category": category.name,
        "parts": material.parts,
        "config": material.config.to_dict(),
        "inputs": {
            "the photos": cache.digest(digests, [(item.name, item.crop) for item in items]),
            "the viewpoints": cache.digest(
                [repr((i.viewpoint, i.box)) for i in items if i.viewpoint or i.box]
            ),
            "the category or models": cache.digest(category.name, category.key),
            "the source": source.fingerprint(labels=True) if source else None,
            "the pretrained weights": cache.digest(sorted({use.weights_key for use in uses})),
            "the initial weights": cache.digest(init),
            "the config file": arguments.config and cache.file_digest([arguments.config]),
        },
        "photos_seen": digests,
    }


def _show(
    arguments: Namespace,
    material: Material,
    folder: RunFolder,
    scoring: tuple[Collection, LabelMap] | None,
) -> None:
    segmenter, scores, scored_on = Segmenter.load(folder.path), None, arguments.eval
    photos = material.unlabelled or material.stand_in("test")
    if material.unlabelled is None and scoring is None:
        scoring, scored_on = (photos, load_label_map(None, material.parts, photos.parts)), STAND_IN
    if scoring:
        point_out_overlap(folder, scoring[0])
        scores = evaluate(segmenter, *scoring)
        (folder.path / "scores.json").write_text(json.dumps(scores | {"data": scored_on}, indent=1))
        print(table(scores))
    if material.unlabelled is None:
        print(f"This run adapted to {STAND_IN}, which says little about real ones.")
        print("To adapt to your own photos, add --photos DIR.")
    examples = folder.path / "examples"
    overlays = write_predictions(examples, segmenter, photos.sample(PICTURES, 0).items)
    report = write_report(folder, overlays, scores, scored_on)
    print(f"To segment more photos: udapart predict {folder.path} PHOTOS --out DIR")
    print(f"Pictures of the result are in {examples / 'overlays'}, and on one page in {report}")
