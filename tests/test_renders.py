import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from udapart_jax.cli import main
from udapart_jax.data.formats import open_data
from udapart_jax.synthetic import renderer
from udapart_jax.synthetic.prototypes import built_in
from udapart_jax.synthetic.tracing import Tracer

CAR = built_in("car")


def render(out, *more):
    return main(["render", "--preset", "smoke", "--out", str(out), *more])


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("azimuth", "seen", "hidden"),
    [
        (0, "license_plate_front", "license_plate_back"),
        (90, "door_front_left", "door_front_right"),
        (180, "license_plate_back", "hood"),
        (270, "door_front_right", "door_front_left"),
    ],
)
def test_azimuths_follow_pascal3d(azimuth, seen, hidden):
    rng, style = np.random.default_rng(0), renderer.Style(160, 120)
    tracer = Tracer(CAR.prototypes["suv"](rng))
    shot = renderer.posed_shot(tracer, azimuth, 5, style)
    shown = np.unique(renderer.render(rng, tracer, shot, CAR, style).mask)
    assert CAR.parts.index(seen) in shown
    assert CAR.parts.index(hidden) not in shown


def test_the_table_gives_each_pictures_own_azimuth(tmp_path):
    assert render(tmp_path, "--count", "12") == 0
    with (tmp_path / "viewpoints.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["prototype"] for row in rows} == set(CAR.prototypes)
    sideways = 0
    for row, item in zip(rows, open_data(tmp_path).items, strict=True):
        side = np.sin(np.radians(float(row["azimuth"])))
        counts = np.bincount(item.mask().ravel(), minlength=len(CAR.parts))
        left, right = (counts[CAR.parts.index(f"door_front_{s}")] for s in ("left", "right"))
        if abs(side) > 0.5 and left + right:
            sideways += 1
            assert (left > right) == (side > 0)
        assert Image.open(item.path).size[::-1] == item.mask().shape
    assert sideways >= 3


def test_an_interrupted_folder_is_completed_identically(tmp_path):
    render(tmp_path, "--count", "3")
    whole, untouched = contents(tmp_path), (tmp_path / "images/000000.jpg").stat().st_mtime_ns
    for name in ("masks/000002.png", "images/000002.jpg", "parts.json"):
        (tmp_path / name).unlink()
    render(tmp_path, "--count", "3")
    assert contents(tmp_path) == whole
    assert (tmp_path / "images/000000.jpg").stat().st_mtime_ns == untouched
    assert render(tmp_path, "--count", "3", "--seed", "1") == 2
    assert contents(tmp_path) == whole


def test_splits_share_no_picture(tmp_path):
    render(tmp_path, "--count", "4", "--set", "render.test_share=0.25")
    names = [[item.name for item in open_data(f"{tmp_path}:{s}").items] for s in ("train", "test")]
    assert names == [["000000.jpg", "000001.jpg", "000002.jpg"], ["000003.jpg"]]


def test_rendering_never_imports_jax():
    check = "import sys, udapart_jax.cli.render; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def drawn(seed, others=(), **shares):
    rng, style = np.random.default_rng(seed), renderer.Style(96, 64, bystanders=0, **shares)
    tracer = Tracer(CAR.prototypes["suv"](np.random.default_rng(0)))
    shot = renderer.posed_shot(tracer, 40, 5, style)
    return renderer.render(rng, tracer, shot, CAR, style, others=others)


def test_what_hides_a_vehicle_is_background():
    whole, hidden = (
        np.concatenate([drawn(seed, hidden=share).mask for seed in range(4)]) for share in (0, 1)
    )
    assert (whole != hidden).any() and not hidden[whole != hidden].any()


def test_both_of_a_pair_are_labelled_if_they_are_of_like_size():
    other = drawn(0)
    pair = drawn(1, [other], pairs=1)
    np.testing.assert_array_equal(pair.mask, np.hstack([drawn(1).mask, other.mask]))
    np.testing.assert_array_equal(np.hsplit(pair.picture, 2)[1], other.picture)
    small = other._replace(mask=other.mask * (other.mask == CAR.parts.index("hood")))
    assert drawn(1, [small], pairs=1).mask.shape == other.mask.shape
