import json
from argparse import Namespace
from dataclasses import replace
from typing import Any

from udapart_jax.api import options
from udapart_jax.api.places import shown
from udapart_jax.api.request import Request
from udapart_jax.data.collection import Collection, photo_digests, shared_photos
from udapart_jax.data.formats import open_any, open_photos
from udapart_jax.data.viewpoints import with_viewpoints
from udapart_jax.errors import InputError
from udapart_jax.evaluation.comparison import markdown
from udapart_jax.methods.material import Material
from udapart_jax.methods.viewpoints import Learner, Photos, point_out_doubts, tables
from udapart_jax.plugins import Plugins
from udapart_jax.progress import log
from udapart_jax.viewpoint.estimator import ADAPTATIONS
from udapart_jax.viewpoint.output import claim, sheet_file, write_estimates

WHOLE_DEGREES, SVM_VIEWS = 360, 16
TITLES = {
    "refine": "Refinement: percent of the training photos given the right view",
    "estimate": "Estimation: percent of the test photos given the right view",
}


def main(arguments: Namespace) -> None:
    plugins, request = Plugins.of(arguments.config), Request.among(arguments)
    material = Material(
        options.settings(request), options.category(request), None, None, True, plugins
    )
    {"refine": _refine, "estimate": _estimate, "table": _table}[arguments.task](arguments, material)


def _refine(arguments: Namespace, material: Material) -> None:
    photos = _photos(arguments, material, arguments.photos, labelled=True)
    if unlabelled := sum(item.viewpoint is None for item in photos.crops.items):
        log.info("%d of the photos have no view, so any angle is open to them", unlabelled)
    _write(arguments, photos, photos, "syn")


def _estimate(arguments: Namespace, material: Material) -> None:
    trained_on = arguments.trained_on or ("joint" if arguments.train else "syn")
    if not arguments.train and (arguments.viewpoints or trained_on != "syn"):
        raise InputError("give --train too: the photos to learn from, which --viewpoints describes")
    if arguments.method == "matcher" and arguments.train:
        raise InputError("--method matcher learns nothing, so --train would go unused")
    if arguments.method in ("published", "gfk", "mmdt") and not arguments.train:
        log.warning("with no --train, %s has no coarse views to adapt to", arguments.method)
    photos = train = _photos(arguments, material, arguments.photos, labelled=False)
    if arguments.train:
        train = _photos(arguments, material, arguments.train, labelled=True)
    _write(arguments, train, photos, trained_on)


def _photos(arguments: Namespace, material: Material, spec: str, labelled: bool) -> Photos:
    claim(arguments.out)
    found = open_photos(spec, material.category.name)
    if labelled:
        found = with_viewpoints(found, arguments.viewpoints or found.place)
    material.check("match" if arguments.method == "matcher" else "locate", "viewpoint")
    return Photos(replace(material, unlabelled=found))


def _write(arguments: Namespace, train: Photos, photos: Photos, trained_on: str) -> None:
    method, out = arguments.method, arguments.out
    views = arguments.views or (SVM_VIEWS if method in ADAPTATIONS else WHOLE_DEGREES)
    scores = Learner(train).fitted(method, views)(photos, trained_on)
    point_out_doubts(photos, scores, labels_checked=method == "regression")
    write_estimates(out, photos.estimates(scores))
    count = f"{photos.found.sum()} of {len(photos.crops)} photos"
    print(shown(f"The azimuths of {count} are in {out}; check them on {sheet_file(out)}"))


def _table(arguments: Namespace, material: Material) -> None:
    if bool(arguments.train) != bool(arguments.test):
        raise InputError("give both --train and --test; with neither, a stand-in is rendered")
    material.check("locate", "viewpoint", *["match"] * ("matcher" in arguments.methods))
    sets: list[Collection]
    if arguments.train:
        sets = [open_any(x, material.category.name) for x in (arguments.train, arguments.test)]
        if overlap := shared_photos(photo_digests(sets[0]), sets[1]):
            log.warning("%d of the test photos are also training photos", overlap)
    else:
        log.info("no --train: scoring on %s", options.STAND_IN)
        sets = [material.stand_in("train"), material.stand_in("test")]
    rows = list(tables(material, sets, arguments.methods, arguments.views))
    print(json.dumps(rows, indent=1) if arguments.json else _markdown(rows))


def _markdown(rows: list[dict[str, Any]]) -> str:
    texts = []
    for task, title in TITLES.items():
        lines: dict[tuple[str, str], dict[str, Any]] = {}
        for row in (row for row in rows if row["task"] == task):
            key = row["method"], row["trained_on"]
            line = lines.setdefault(key, {"method": key[0], "trained on": key[1]})
            line[f"{row['views']} views"] = f"{row['right']:.1f}"
        table = list(lines.values())
        texts.append(f"{title}\n\n{markdown(table, list(table[0]))}")
    return "\n".join(texts)
