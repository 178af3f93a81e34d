"""The viewpoint figures of docs/viewpoints.md and docs/results.md, on the cars of ETH-80.

    python benchmarks/viewpoints.py tables ETH80 SCRATCH
    python benchmarks/viewpoints.py matcher ETH80 SCRATCH
    python benchmarks/viewpoints.py coarse DSMLR-TRAIN coarse.csv

ETH80 holds `images/` and `viewpoints.csv`, whose column `instance` names each car. `coarse` derives
views from the part labels of the DSMLR set, in place of a person who sorts the photos.
"""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from udapart_jax.data.formats import open_data
from udapart_jax.data.tables import write_csv

SIDES = {
    "front": ("front_bumper", "front_glass", "hood"),
    "back": ("back_bumper", "back_glass", "trunk", "tailgate"),
    "left": ("front_left_door", "back_left_door"),
    "right": ("front_right_door", "back_right_door"),
}
MATCHERS = {"quick": ("--preset", "quick"), "paper": ("--preset", "paper")}


def udapart(*words):
    subprocess.run([sys.executable, "-m", "udapart_jax", *map(str, words)], check=True)


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def subset(data, folder, rows, columns):
    """Copies of some photos, with some columns of their table."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for row in rows:
        shutil.copy(data / row["file"], folder / "images")
    with (folder / "viewpoints.csv").open("w") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return folder


def errors(found, true):
    """Degrees for each photo; 180 where it got no azimuth."""
    angles = {Path(row["file"]).name: row["azimuth"] for row in found}
    pairs = [(angles.get(Path(row["file"]).name) or "nan", row["azimuth"]) for row in true]
    turned = np.subtract(*np.array(pairs, float).T)
    return np.nan_to_num(np.abs((turned + 180) % 360 - 180), nan=180)


def tables(data, scratch):
    rows = read(data / "viewpoints.csv")
    cars, columns = sorted({row["instance"] for row in rows}), list(rows[0])
    halves = [[row for row in rows if row["instance"] in cars[n::2]] for n in (0, 1)]
    train, test = (subset(data, scratch / f"half-{n}", halves[n], columns) for n in (0, 1))
    udapart("viewpoint", "table", "--train", train, "--test", test, "--views", 8, 16)

    # As in listings: mostly the front and its left corner, and little of the rest.
    lopsided = [row for n, row in enumerate(rows) if float(row["azimuth"]) <= 67.5 or n % 7 == 0]
    views = {row["file"]: row for row in read(data / "coarse.csv")}
    boxed, bare = ["file", "view", "x0", "y0", "x1", "y1"], ["file", "view"]
    cases = {"all": (rows, boxed), "lopsided": (lopsided, boxed), "no boxes": (rows, bare)}
    cases["split borders"] = rows, boxed
    for name, (some, columns) in cases.items():
        told = [dict(views[row["file"]]) for row in some]
        for row, own in zip(some, told, strict=True):
            # The set calls every diagonal the front or the back. People would call half a side.
            diagonal, azimuth = float(row["azimuth"]) % 90 == 45, float(row["azimuth"])
            if name == "split borders" and diagonal and row["instance"] in cars[::2]:
                own["view"] = "left" if azimuth < 180 else "right"
        folder = subset(data, scratch / name, told, columns)
        for method in ("regression", "matcher", "published", "unadapted", "gfk", "mmdt"):
            out = scratch / f"{name}-{method}.csv"
            words = "--viewpoints", folder / "viewpoints.csv", "--method", method, "--out", out
            udapart("viewpoint", "refine", "--photos", folder, "--views", 16, *words)
            wrong = (errors(read(out), some) > 11.25).sum()
            print(f"> {name}, {method}: {wrong} of {len(some)} wrong")

    udapart("viewpoint", "estimate", "--photos", data, "--out", scratch / "estimated.csv")
    off = errors(read(scratch / "estimated.csv"), rows)
    print(f"> no label: {100 * (off <= 22.5).mean():.1f}% within 22.5°, mean {off.mean():.1f}°")


def matcher(data, scratch):
    """A floor on the score keeps the best-scoring photos, so one search serves every floor."""
    rows = read(data / "viewpoints.csv")
    for name, words in MATCHERS.items():
        for bins in (8, 12, 24):
            out, pool = scratch / f"{name}-{bins}", ("--set", f"match.azimuths={bins}")
            udapart("match", "--photos", data / "images", "--out", out, *words, *pool)
            found = read(out / "matches.csv")
            scores = {Path(row["file"]).name: float(row["score"]) for row in found}
            own = np.array([scores.get(Path(row["file"]).name, -1) for row in rows])
            for dropped in (0, 50, 75):
                floor = np.percentile(own, dropped)
                off = errors(found, rows)[own >= floor]
                print(f"> {name}, {bins} azimuths, floor {floor:.3f}: {summary(off)}")


def summary(off):
    within, opposite = (off <= 22.5).mean(), off > 135
    rest = f"{opposite.sum()} opposite, the rest {off[~opposite].mean():.1f}° off"
    return f"{100 * within:.1f}% of {len(off)} within 22.5°; {rest}"


def coarse(labelled, out):
    """The side whose parts cover the most pixels."""
    data, rows = open_data(labelled), []
    for item in data.items:
        areas = dict(zip(data.parts, np.bincount(item.mask().ravel(), minlength=256), strict=False))
        view = max(SIDES, key=lambda side: sum(areas[part] for part in SIDES[side]))
        rows.append({"file": item.path.name, "view": view})
    write_csv(out, rows)


if __name__ == "__main__":
    {"tables": tables, "matcher": matcher, "coarse": coarse}[sys.argv[1]](*map(Path, sys.argv[2:]))
