"""One run, from its request: everything is checked before anything is trained."""

from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from udapart_jax import cache, hosts, pipeline
from udapart_jax.api import options
from udapart_jax.api.options import STAND_IN
from udapart_jax.api.places import shown
from udapart_jax.api.request import STAGES, Request
from udapart_jax.api.scoring import point_out_overlap
from udapart_jax.data.collection import Collection, photo_digests
from udapart_jax.data.files import write_json
from udapart_jax.data.formats import open_data
from udapart_jax.data.label_map import LabelMap, load_label_map
from udapart_jax.errors import InputError
from udapart_jax.evaluation.metrics import evaluate
from udapart_jax.evaluation.stopwatch import Stopwatch
from udapart_jax.features import Encoder
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.methods import METHODS
from udapart_jax.methods.material import Material
from udapart_jax.parallel import Tree, even_batch
from udapart_jax.plugins import Plugins
from udapart_jax.progress import log


@dataclass(frozen=True)
class Job:
    request: Request
    material: Material
    scoring: tuple[Collection, LabelMap] | None
    init: Tree | None
    record: dict[str, Any]
    stopwatch: Stopwatch

    @classmethod
    def of(cls, request: Request) -> "Job":
        material, spec, start = _material(request), request.eval, request.init
        scoring = None if spec is None else _labelled(spec, request, material)
        if scoring:
            scoring[0].check()
        uses = material.check(*_backbone_uses(material))
        init = pipeline.initial_from(RunFolder(start), material) if start else None
        record = _record(request, material, uses, init)
        job = cls(request, material, scoring, init, record, Stopwatch(RunFolder(request.out)))
        hosts.from_leader(lambda: job.folder.holds(job.record))
        return job

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.request.out)

    def train(self) -> bool:
        """Returns whether the method is finished."""
        until, publish = self.request.until, self.request.publish
        with ExitStack() as stack:
            hosts.from_leader(lambda: _lock(self.folder, stack))
            if self.material.unlabelled is None:
                log.info("no --photos: adapting to %s", STAND_IN)
            return pipeline.run(
                self.material, self.folder, self.record, self.stopwatch, until, self.init, publish
            )

    def score(self, segmenter: Segmenter, protocol: str = "whole") -> dict[str, Any] | None:
        """On --eval; a run with no photos is otherwise scored on its stand-in."""
        scoring, name, material = self.scoring, self.request.eval, self.material
        if scoring is None and material.unlabelled is None:
            photos, name = material.stand_in("test"), STAND_IN
            scoring = photos, load_label_map(None, material.parts, photos.parts)
        if scoring is None:
            return None
        point_out_overlap(self.folder, scoring[0])
        with self.stopwatch("scoring"):
            scores = evaluate(segmenter, *scoring, protocol)
        named = scores | {"data": shown(name)}
        hosts.from_leader(lambda: write_json(self.folder.scores_file, named))
        return scores


def _lock(folder: RunFolder, stack: ExitStack) -> None:
    try:
        stack.enter_context(FileLock(folder.path / ".lock", timeout=0))
    except Timeout:
        raise InputError(f"{folder.path}: another `udapart run` is at work there") from None


def _material(request: Request) -> Material:
    config = options.settings(request, method=request.method)
    if config.method not in METHODS:
        raise InputError(f"unknown method {config.method!r}: choose from {', '.join(METHODS)}")
    if request.until not in STAGES:
        raise InputError(f"until is {request.until!r}: choose from {', '.join(STAGES)}")
    if METHODS[config.method].labels != (request.labels is not None):
        verb = "needs" if request.labels is None else "never sees real labels, so takes no"
        raise InputError(f"--method {config.method} {verb} --labels")
    photos = None if request.photos is None else _sampled(options.photos(request), config)
    if photos is None and request.viewpoints:
        raise InputError("--viewpoints describes photos: give --photos too")
    if request.label_map and not (request.labels or request.eval):
        raise InputError("--label-map describes labels: give --eval or --labels too")
    if request.source and photos is None and request.labels is None:
        raise InputError("--source needs --photos: the stand-in is rendered from 3D models")
    category, source = options.category(request), options.source(request)
    plugins = Plugins.of(request.config)
    material = Material(config, category, photos, source, bool(request.viewpoints), plugins)
    _check_batches(config)
    _check_plugins(plugins, config, request.config)
    if request.labels is None:
        return material
    data, label_map = _labelled(request.labels, request, material)
    data = _sampled(data, config)
    data.check()
    return replace(material, unlabelled=photos or data, labelled=(data, label_map))


def _check_batches(config: ConfigDict) -> None:
    """Batch norm spans all devices, so one picture on each is sound; one in all is not."""
    lone = METHODS[config.method].renders and even_batch(config.source.batch) == 1
    if lone and config.model.head.norm == "batch":
        raise InputError("batch norm needs source.batch of 2 or more; or set model.head.norm=group")
    if config.method == "self-training" and config.joint.batch != config.joint.photo_batch:
        raise InputError("self-training mixes pairs: make joint.batch equal joint.photo_batch")


def _check_plugins(plugins: Plugins, config: ConfigDict, file: Path) -> None:
    method = METHODS[config.method]
    if plugins.losses and not method.rounds(config):
        raise InputError(f"{file}: its losses would go unused; set source_only.continues=true")
    if (plugins.labeller or plugins.search) and not method.matches:
        log.warning(
            "%s matches nothing, so %s's labeller, similarity and warp go unused",
            config.method,
            file,
        )


def _sampled(photos: Collection, config: ConfigDict) -> Collection:
    if len(photos) > config.photos.limit:
        log.info(
            "using a seeded sample of %d of the %d photos (--set photos.limit=N for more)",
            config.photos.limit,
            len(photos),
        )
    return photos.sample(config.photos.limit, config.seed)


def _labelled(spec: str, request: Request, material: Material) -> tuple[Collection, LabelMap]:
    data = open_data(spec, material.category.name)
    try:
        return data, load_label_map(request.label_map, material.parts, data.parts)
    except InputError as error:
        raise InputError(f"for {spec}: {error}") from None


def _backbone_uses(material: Material) -> list[str]:
    config, method = material.config, METHODS[material.config.method]
    scenery = method.renders and config.render.photo_backgrounds and not material.source
    return ["model"] + ["locate"] * (method.locates or scenery) + ["match"] * method.matches


def _record(request: Request, material: Material, uses: list[Encoder], init: Any) -> dict[str, Any]:
    photos, source, category = material.unlabelled, material.source, material.category
    digests = photo_digests(photos) if photos else []
    data, label_map = material.labelled or (None, None)
    seen = {*digests, *(RunFolder(request.init).record()["photos_seen"] if init else ())}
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
            "the config file": request.config and cache.file_digest([request.config]),
        },
        "photos_seen": sorted(seen),
        "config_file": request.config and request.config.read_text("utf-8", "replace"),
    }
