import csv
import json
import shutil

import pytest
from PIL import Image

from udapart_jax.cli import main
from udapart_jax.data.builders import prepare
from udapart_jax.data.formats import open_any, open_photos
from udapart_jax.data.viewpoints import VIEWS, with_viewpoints
from udapart_jax.errors import InputError

SMOKE = "--preset", "smoke"
SORTED = ["front", "Front", "2_left side", "REAR", "right views/day 2", "front", "unsorted"]
MEANT = ["front", "front", "left", "back", "right", "front", None]


def viewpoint(*words):
    return main(["viewpoint", *map(str, words), *SMOKE])


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def sorted_photos(seven, tmp_path):
    for photo, name in zip(sorted((seven / "images").iterdir()), SORTED, strict=True):
        (tmp_path / "sorted" / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, tmp_path / "sorted" / name)
    return tmp_path / "sorted"


def test_folders_of_the_photos_or_of_copies_give_the_views(seven, sorted_photos):
    for photos in (sorted_photos, seven):
        items = with_viewpoints(open_photos(photos), sorted_photos).items
        items = sorted(items, key=lambda item: item.path.name)
        assert [item.viewpoint and item.viewpoint.view for item in items] == MEANT


def test_unclear_folders_are_named(seven, sorted_photos):
    with pytest.raises(InputError, match="has no photo in a folder named front"):
        with_viewpoints(open_photos(seven), seven)
    shutil.copy(seven / "images/000000.jpg", sorted_photos / "REAR")
    with pytest.raises(InputError, match=r"000000\.jpg has an earlier row or folder"):
        with_viewpoints(open_photos(seven), sorted_photos)
    (sorted_photos / "REAR").rename(sorted_photos / "rear-left")
    with pytest.raises(InputError, match="rear-left: names two views"):
        with_viewpoints(open_photos(sorted_photos), sorted_photos)


@pytest.mark.parametrize("method", ["regression", "published", "matcher"])
def test_refined_angles_lie_in_their_coarse_views_and_read_back(method, sorted_photos):
    out = sorted_photos / "fine.csv"
    for _ in range(2):  # The second time, the sheet lies among the photos.
        words = "--photos", sorted_photos, "--views", 8, "--method", method, "--out", out
        assert viewpoint("refine", *words) == 0
    found = sorted(rows(out), key=lambda row: row["file"][-10:])
    assert [row["view"] or None for row in found] == MEANT
    for row in found[:-1]:
        assert (float(row["azimuth"]) - VIEWS[row["view"]]) % 360 in (0, 45, 315)
        assert 0 <= float(row["confidence"]) <= 1
    assert Image.open(sorted_photos / "fine-sheet.jpg").size == (7 * 160, 142)
    items = with_viewpoints(open_photos(sorted_photos), out).items
    assert sum(item.viewpoint is not None for item in items) == 7


def test_given_angles_and_boxes_are_kept(seven, tmp_path):
    table, out = tmp_path / "coarse.csv", tmp_path / "fine.csv"
    table.write_text(
        "File;View;Azimuth;x0;y0;x1;y1\n000000.jpg;;12,5;1;2;30;40\n000001.jpg;Left side;;;;;\n"
    )
    assert viewpoint("refine", "--photos", seven, "--viewpoints", table, "--out", out) == 0
    first, second, *_ = rows(out)
    assert [first[key] for key in ("azimuth", "confidence", "x1")] == ["12.5", "1.0", "30"]
    assert 45 <= float(second["azimuth"]) <= 135


def test_only_an_unedited_result_is_replaced(seven, tmp_path, capsys):
    out = tmp_path / "angles.csv"
    assert viewpoint("estimate", "--photos", seven, "--out", out) == 0
    out.write_text(edited := out.read_text() + "extra.jpg,90,1\n")
    assert viewpoint("estimate", "--photos", seven, "--out", out) == 2
    assert "was edited" in capsys.readouterr().err
    assert out.read_text() == edited
    shutil.copy(seven / "images/000000.jpg", tmp_path / "mine-sheet.jpg")
    assert viewpoint("estimate", "--photos", seven, "--out", tmp_path / "mine.csv") == 2


def test_a_photo_with_no_vehicle_gets_no_azimuth(seven, tmp_path, capsys):
    words = "--photos", seven, "--out", tmp_path / "a.csv", "--set", "locate.threshold=1"
    assert viewpoint("estimate", *words, "--set", "locate.size=14") == 0
    assert {(row["azimuth"], row["confidence"]) for row in rows(tmp_path / "a.csv")} == {
        ("", "0.0")
    }
    assert "no car found" in capsys.readouterr().err


def test_estimates_learn_from_the_training_photos(seven, tmp_path):
    table, out = tmp_path / "told.csv", tmp_path / "angles.csv"
    table.write_text("file,azimuth\n" + "".join(f"00000{n}.jpg,{40 * n}\n" for n in range(7)))
    words = "--train", seven, "--viewpoints", table, "--set", "viewpoint.penalty=0.0001"
    assert viewpoint("estimate", "--photos", seven, *words, "--trained-on=real", "--out", out) == 0
    assert [float(row["azimuth"]) for row in rows(out)] == [40 * n for n in range(7)]


def test_the_table_has_the_papers_rows(seven, capsys):
    words = "--train", seven, "--test", seven, "--views", 8, "--set", "viewpoint.penalty=0.0001"
    assert viewpoint("table", *words, "--json") == 0
    printed = capsys.readouterr()
    found = {(r["task"], r["method"], r["trained_on"]): r["right"] for r in json.loads(printed.out)}
    papers = {(m, on) for m in ("unadapted", "published") for on in ("syn", "real", "joint")}
    assert {key[1:] for key in found if key[0] == "estimate"} > papers | {("unadapted", "gt")}
    # Only `gt` has seen these very photos' angles.
    assert found["estimate", "regression", "gt"] == 100 > found["estimate", "regression", "real"]
    assert "7 of the test photos are also training photos" in printed.err
    assert viewpoint("table", "--views", 8, 16, "--methods", "regression") == 0
    assert "| method | trained on | 8 views | 16 views |" in capsys.readouterr().out


def test_epfl_azimuths_follow_the_times(tmp_path):
    home = tmp_path / "epfl-gims08/tripod-seq"
    home.mkdir(parents=True)
    index = "2 40 30\r\n4 3\r\ntripod_seq_%02d_%03d.jpg\r\nbbox_%02d.txt\r\n3 3\r\n2 1\r\n1 -1\r\n"
    (home / "tripod-seq.txt").write_text(index)
    (home / "times.txt").write_text("0 10 40 45\n0 5 20\n")
    for car, frames in ((1, 4), (2, 3)):
        (home / f"bbox_{car:02d}.txt").write_text("2.2 3.0 20.1 10\n" * frames)
        for frame in range(frames):
            Image.new("RGB", (40, 30)).save(home / f"tripod_seq_{car:02d}_{frame + 1:03d}.jpg")
    train, test = (open_any(f"{tmp_path}:{split}") for split in ("train", "test"))
    assert [item.viewpoint.azimuth for item in train.items] == [270, 0, 270, 315]
    assert [item.viewpoint.azimuth for item in test.items] == [0, 270, 0]
    assert (test.items[1].name, test.items[1].box) == ("tripod_seq_02_002.jpg", (2, 3, 22, 13))
    assert prepare(open_any(home), 64, labels=False)[6]["image"].shape == (30, 40, 3)
    (home / "times.txt").write_text("0 10 40 45\n0 5\n")
    with pytest.raises(InputError, match="car 2 has too few times"):
        open_any(home)
