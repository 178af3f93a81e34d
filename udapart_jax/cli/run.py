from argparse import Namespace
from contextlib import ExitStack
from dataclasses import astuple, replace
from typing import Any

from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from udapart_jax import cache, hosts, pipeline
from udapart_jax.cli import options
from udapart_jax.cli.evaluate import point_out_overlap, table
from udapart_jax.cli.places import shown
from udapart_jax.data.collection import Collection, photo_digests
from udapart_jax.data.formats import open_data
from udapart_jax.data.label_map import LabelMap, load_label_map
from udapart_jax.data.labelled_folder import with_mask_names
from udapart_jax.errors import InputError
from udapart_jax.evaluation.metrics import evaluate
from udapart_jax.evaluation.predictions import write_predictions
from udapart_jax.evaluation.report import write_report
from udapart_jax.features import Encoder
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.methods import METHODS
from udapart_jax.methods.material import Material
from udapart_jax.parallel import even_batch
from udapart_jax.progress import log

PICTURES = 24
STAND_IN = "a synthetic stand-in for photos (renders in a second style)"


def main(arguments: Namespace) -> None:
    material, folder = _material(arguments), RunFolder(arguments.out)
    scoring = None if arguments.eval is None else _labelled(arguments.eval, arguments, material)
    if scoring:
        scoring[0].check()
    uses = material.check(*_backbone_uses(material))
    init = pipeline.initial_from(RunFolder(arguments.init), material) if arguments.init else None

    record = _record(arguments, material, uses, init)
    with ExitStack() as stack:
        hosts.from_leader(lambda: _claim(folder, record, stack))
        if material.unlabelled is None:
            log.info("no --photos: adapting to %s", STAND_IN)
        finished = pipeline.run(material, folder, record, arguments.until, init, arguments.publish)
    if finished:
        _show(arguments, material, folder, scoring)
    else:
        print(f"Stopped as --until {arguments.until} asks. Without it, the run continues.")


def _claim(folder: RunFolder, record: dict[str, Any], stack: ExitStack) -> None:
    folder.holds(record)
    try:
        stack.enter_context(FileLock(folder.path / ".lock", timeout=0))
    except Timeout:
        raise InputError(f"{folder.path}: another `udapart run` is at work there") from None


def _material(arguments: Namespace) -> Material:
    config = options.settings(arguments, method=arguments.method)
    if config.method not in METHODS:
        raise InputError(f"unknown method {config.method!r}: choose from {', '.join(METHODS)}")
    if METHODS[config.method].labels != (arguments.labels is not None):
        verb = "needs" if arguments.labels is None else "never sees real labels, so takes no"
        raise InputError(f"--method {config.method} {verb} --labels")
    photos = None if arguments.photos is None else _sampled(options.photos(arguments), config)
    if photos is None and arguments.viewpoints:
        raise InputError("--viewpoints describes photos: give --photos too")
    if arguments.label_map and not (arguments.labels or arguments.eval):
        raise InputError("--label-map describes labels: give --eval or --labels too")
    if arguments.source and photos is None and arguments.labels is None:
        raise InputError("--source needs --photos: the stand-in is rendered from 3D models")
    category, source = options.category(arguments), options.source(arguments)
    material = Material(config, category, photos, source, bool(arguments.viewpoints))
    _check_batches(config)
    if arguments.labels is None:
        return material
    data, label_map = _labelled(arguments.labels, arguments, material)
    data = _sampled(data, config)
    data.check()
    return replace(material, unlabelled=photos or data, labelled=(data, label_map))


def _check_batches(config: ConfigDict) -> None:
    """Batch norm spans all devices, so one picture on each is sound; one in all is not."""
    lone = METHODS[config.method].renders and even_batch(config.source.batch) == 1
    if lone and config.model.head.norm == "batch":
        raise InputError("batch norm needs source.batch of 2 or more; or set model.head.norm=group")


def _sampled(photos: Collection, config: ConfigDict) -> Collection:
    if len(photos) > config.photos.limit:
        log.info(
            "using a seeded sample of %d of the %d photos (--set photos.limit=N for more)",
            config.photos.limit,
            len(photos),
        )
    return photos.sample(config.photos.limit, config.seed)


def _labelled(spec: str, arguments: Namespace, material: Material) -> tuple[Collection, LabelMap]:
    data = open_data(spec, material.category.name)
    try:
        return data, load_label_map(arguments.label_map, material.parts, data.parts)
    except InputError as error:
        raise InputError(f"for {spec}: {error}") from None


def _backbone_uses(material: Material) -> list[str]:
    config, method = material.config, METHODS[material.config.method]
    scenery = method.renders and config.render.photo_backgrounds and not material.source
    return ["model"] + ["locate"] * (method.matches or scenery) + ["match"] * method.matches


def _record(
    arguments: Namespace, material: Material, uses: list[Encoder], init: Any
) -> dict[str, Any]:
    photos, source, category = material.unlabelled, material.source, material.category
    digests = photo_digests(photos) if photos else []
    data, label_map = material.labelled or (None, None)
    seen = {*digests, *(RunFolder(arguments.init).record()["photos_seen"] if init else ())}
    for labelled in filter(None, (data, material.source_in_use)):
        seen.update(photo_digests(labelled))
    items = photos.items if photos else ()
    return {
        "category": category.name,
        "parts": material.parts,
        "config": material.config.to_dict(),
        "inputs": {
            "the photos": cache.digest(digests, [(item.name, item.crop) for item in items]),
            "the viewpoints": cache.digest(
                [repr((i.name, i.viewpoint, i.box)) for i in items if i.viewpoint or i.box]
            ),
            "the category or models": cache.digest(category.name, category.key),
            "the source": source.fingerprint(labels=True) if source else None,
            "the labels": data.fingerprint(labels=True) if data else None,
            "the label map": label_map and cache.digest(astuple(label_map)),
            "the pretrained weights": cache.digest(sorted({use.weights_key for use in uses})),
            "the initial weights": cache.digest(init),
            "the config file": arguments.config and cache.file_digest([arguments.config]),
        },
        "photos_seen": sorted(seen),
        "config_file": arguments.config and arguments.config.read_text("utf-8", "replace"),
    }


def _show(
    arguments: Namespace,
    material: Material,
    folder: RunFolder,
    scoring: tuple[Collection, LabelMap] | None,
) -> None:
    segmenter, scored_on = Segmenter.load(folder.path), arguments.eval
    photos = material.unlabelled or material.stand_in("test")
    if material.unlabelled is None and scoring is None:
        scoring, scored_on = (photos, load_label_map(None, material.parts, photos.parts)), STAND_IN
    if scoring:
        point_out_overlap(folder, scoring[0])
        scores = evaluate(segmenter, *scoring)
        hosts.from_leader(lambda: folder.save_scores(scores | {"data": shown(scored_on)}))
        print(table(scores))
    if material.unlabelled is None:
        print(f"This run adapted to {STAND_IN}, which says little about real ones.")
        print("To adapt to your own photos, add --photos DIR.")
    hosts.from_leader(lambda: _draw_examples(folder, segmenter, photos))


def _draw_examples(folder: RunFolder, segmenter: Segmenter, photos: Collection) -> None:
    examples, some = folder.path / "examples", with_mask_names(photos.sample(PICTURES, 0).items)
    report = write_report(folder, sorted(write_predictions(examples, segmenter, some)))
    overlays = examples / "overlays"
    print(shown(f"To segment more photos: udapart predict {folder.path} PHOTOS --out DIR"))
    print(shown(f"Pictures of the result are in {overlays}, and on one page in {report}"))
