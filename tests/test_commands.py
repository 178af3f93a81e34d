"""The commands from end to end, under the smoke preset, with renders for photos."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import udapart_jax
from udapart_jax.cli import main
from udapart_jax.data.photos import list_photos
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.parts import IGNORE, PARTS


def udapart(*words):
    return main([str(word) for word in words])


def run(photos, out, *more):
    return udapart("run", "--preset", "smoke", "--photos", photos, "--out", out, *more)


def weights(folder):
    return load_file(folder / "weights.safetensors")


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    assert udapart("render", "--preset", "smoke", "--out", folder, "--count", 6, "--seed", 9) == 0
    return folder


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "gmg"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UDAPART_CACHE", str(tmp_path_factory.mktemp("own-cache")))
        assert run(data / "images", out) == 0
    return out


def test_a_run_folder_among_the_photos_adds_none(trained):
    assert list(trained.rglob("*.jpg")) and list_photos(trained.parent) == []


def test_a_run_learns_from_both_domains_and_shows_pictures(trained):
    records = metrics(trained)
    assert [(r["step"], r["phase"]) for r in records] == [
        *((5, "source"), (10, "source")),
        *((15, "joint"), (20, "joint")),
    ]
    assert records[-1]["renders"] < records[0]["renders"]
    assert records[-1]["photos"] > 0
    assert len(list((trained / "examples/overlays").glob("*.jpg"))) == 6
    assert 0 < weights(trained)["templates/least"][0] <= 0.5


def test_training_logs_its_speed_and_can_be_traced(data, trained, tmp_path):
    assert all(r["images_per_second"] > 0 and 0 <= r["input_wait"] <= 1 for r in metrics(trained))
    assert run(data / "images", tmp_path, "--set", "profile_steps=2") == 0
    assert list((tmp_path / "traces/joint").rglob("*.xplane.pb"))


def test_labels_beside_the_photos_and_eval_steer_nothing(data, trained, tmp_path, capsys):
    assert run(data, tmp_path, "--eval", data) == 0
    np.testing.assert_equal(weights(tmp_path), weights(trained))
    printed = capsys.readouterr()
    assert "mIoU over 6 pictures" in printed.out
    assert "6 of these 6 photos were also trained on" in printed.err


def test_other_inputs_overwrite_nothing(data, trained, tmp_path, capsys):
    before = (trained / "run.json").read_bytes()
    assert run(data / "images", trained, "--set", "joint.steps=11") == 2
    assert "joint.steps (10, now 11)" in capsys.readouterr().err
    fewer = shutil.copytree(data / "images", tmp_path / "fewer")
    (fewer / "000000.jpg").unlink()
    assert run(fewer, trained) == 2
    assert "differs in the photos" in capsys.readouterr().err
    assert (trained / "run.json").read_bytes() == before


def test_a_moved_run_predicts_upright_masks_at_each_photos_size(trained, tmp_path, capsys):
    moved, photos = shutil.copytree(trained, tmp_path / "moved"), tmp_path / "photos"
    (photos / "sub").mkdir(parents=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("RGB", (90, 50)).save(photos / "a.jpg", exif=turned)
    Image.new("L", (4, 4)).save(photos / "a.png")
    Image.new("RGB", (2000, 30)).save(photos / "sub/wide ü.JPG")
    (photos / "broken.jpg").write_text("no photo")
    assert udapart("predict", moved, photos, "--out", tmp_path / "out") == 0
    assert "broken.jpg" in capsys.readouterr().err
    masks = tmp_path / "out/masks"
    sizes = {p.relative_to(masks).as_posix(): Image.open(p).size for p in masks.rglob("*.png")}
    assert sizes == {"a.jpg.png": (50, 90), "a.png.png": (4, 4), "sub/wide ü.png": (2000, 30)}
    assert len(list((tmp_path / "out/overlays").rglob("*.jpg"))) == 3
    assert json.loads((tmp_path / "out/parts.json").read_text()) == list(PARTS["car"])


def test_predict_never_writes_over_labels(data, trained, tmp_path):
    own = shutil.copytree(data, tmp_path / "own", ignore=shutil.ignore_patterns(".*"))
    before = (own / "masks/000000.png").read_bytes()
    assert udapart("predict", trained, own / "images", "--out", own) == 2
    assert (own / "masks/000000.png").read_bytes() == before


def test_predict_repeats_and_adds_but_keeps_an_edited_mask(data, trained, tmp_path, capsys):
    for photos in ("images/000001.jpg", "images", "images/000002.jpg"):
        assert udapart("predict", trained, data / photos, "--out", tmp_path) == 0
    edited = Image.open(tmp_path / "masks/000001.png")
    edited.putpixel((0, 0), 77)
    edited.save(tmp_path / "masks/000001.png")
    assert udapart("predict", trained, data / "images", "--out", tmp_path) == 2
    assert "000001.png: was edited" in capsys.readouterr().err
    assert Image.open(tmp_path / "masks/000001.png").getpixel((0, 0)) == 77


def test_viewpoints_belong_to_their_photo(data, tmp_path, capsys):
    def attempt(row):
        (tmp_path / "v.csv").write_text(f"file,azimuth,x0,y0,x1,y1\n{row}\n")
        return run(data, tmp_path / "run", "--viewpoints", tmp_path / "v.csv", "--until", "match")

    assert attempt("000000.jpg,0,2000,2000,3000,3000") == 2
    assert "lies outside" in capsys.readouterr().err
    assert attempt("000000.jpg,0,5,5,40,40") == 0
    assert attempt("000001.jpg,0,5,5,40,40") == 2
    assert "differs in the viewpoints" in capsys.readouterr().err


def test_evaluate_agrees_with_the_independent_scorer(shared, trained, tmp_path, capsys):
    truth, label_map = (
        shared / "data/dsmlr-car-parts/val",
        shared / "label-maps/dsmlr-car-parts.json",
    )
    assert udapart("evaluate", trained, truth, "--label-map", label_map, "--json") == 0
    ours = json.loads(capsys.readouterr().out)
    assert udapart("predict", trained, truth / "images", "--out", tmp_path) == 0
    command = [sys.executable, shared / "tools/score.py", tmp_path, truth, label_map]
    theirs = json.loads(subprocess.check_output(command))
    assert ours["iou"] == pytest.approx(theirs["iou"])
    assert (ours["miou"], ours["images"]) == (pytest.approx(theirs["miou"]), theirs["images"])


def match(data, out, *more):
    assert (
        udapart("match", "--preset", "smoke", "--photos", data / "images", "--out", out, *more) == 0
    )
    with (out / "matches.csv").open() as file:
        assert file.readline() == "file,prototype,azimuth,elevation,score\n"
        return list(csv.reader(file))


def test_match_searches_only_the_given_viewpoints(data, tmp_path):
    table = tmp_path / "views.csv"
    table.write_text("file,azimuth\n" + "".join(f"00000{n}.jpg,{85 * n}\n" for n in range(4)))
    rows = match(data, tmp_path / "out", "--viewpoints", table)
    assert [float(row[2]) for row in rows[:4]] == [0, 90, 180, 270]
    assert np.load(tmp_path / "out/warps.npz")["anchors"].shape == (6, 25, 2)
    mask = np.asarray(Image.open(tmp_path / "out/masks/000001.png"))
    assert PARTS["car"].index("door_front_left") in mask
    one = data / "images/000000.jpg"
    assert udapart("match", "--preset", "smoke", "--photos", one, "--out", tmp_path / "out") == 2


def test_a_config_file_replaces_the_similarity_and_sets_the_pool(data, tmp_path):
    (tmp_path / "own.py").write_text(
        "from udapart_jax import warp_grid as WARP\n"
        "SIMILARITY = lambda photo, warped: -5 - ((photo - warped) ** 2).sum(axis=-1)\n"
    )
    own = "--config", tmp_path / "own.py", "--set", "match.elevations=12"
    rows = match(data, tmp_path / "out", *own)
    assert [(float(row[3]), float(row[4]) < -5) for row in rows] == [(12, True)] * 6
    assert match(data, tmp_path / "out", *own, "--set", "match.min_score=0") == []


def test_match_skips_an_unreadable_photo_each_time(data, tmp_path, capsys):
    shutil.copytree(data / "images", tmp_path / "images")
    (tmp_path / "images/000002.jpg").write_text("no photo")
    for _ in range(2):
        rows = match(tmp_path, tmp_path / "out")
        assert [row[0] for row in rows] == [f"00000{n}.jpg" for n in (0, 1, 3, 4, 5)]
        assert "000002.jpg: not a picture" in capsys.readouterr().err
    for name in ("000001", "000003"):
        mask, photo = tmp_path / f"out/masks/{name}.png", tmp_path / f"images/{name}.jpg"
        assert Image.open(mask).size == Image.open(photo).size


def test_no_good_match_gives_no_pseudo_label(data, tmp_path, capsys):
    assert match(data, tmp_path / "out", "--set", "match.min_resemblance=1") == []
    assert (np.asarray(Image.open(tmp_path / "out/masks/000001.png")) == IGNORE).all()
    assert run(data / "images", tmp_path / "run", "--set", "match.min_resemblance=1") == 2
    assert "no photo matches the car models" in capsys.readouterr().err
    assert run(data / "images", tmp_path / "run", "--until", "render") == 0


def test_without_photos_the_stand_in_is_scored_and_called_synthetic(tmp_path, capsys):
    assert udapart("run", "--preset", "smoke", "--method", "source-only", "--out", tmp_path) == 0
    printed = capsys.readouterr().out
    assert "mIoU" in printed
    assert "synthetic stand-in" in printed
    assert str(tmp_path / "examples/overlays") in printed.splitlines()[-1]


@pytest.mark.parametrize(("method", "last"), [("supervised", 20), ("fine-tune", 20)])
def test_real_labels_train_through_a_label_map(data, trained, tmp_path, method, last):
    wheels = [name for name in PARTS["car"] if name.startswith("wheel")]
    (tmp_path / "map.json").write_text(json.dumps({"wheel": {"model": wheels, "data": wheels}}))
    labels = "--labels", data, "--label-map", tmp_path / "map.json"
    labels += ("--init", trained) * (method == "supervised")
    out = tmp_path / "run"
    assert udapart("run", "--preset", "smoke", "--method", method, *labels, "--out", out) == 0
    final = metrics(out)[-1]
    assert final["step"] == last
    # Two classes are far easier than 32 parts.
    assert 0 < final["labels"] < metrics(trained)[-1]["renders"] * 0.7


def test_fine_tuning_on_few_photos_keeps_a_share_of_the_change(data, trained, tmp_path):
    def change(few):
        out, labels = tmp_path / str(few), {"labels": data, "init": trained, "method": "fine-tune"}
        run = udapart_jax.run(out=out, preset="smoke", set={"labelled.few_photos": few}, **labels)
        before, after = (RunFolder(path).weights()["trained"] for path in (trained, run.path))
        return after["params"]["logits"]["kernel"] - before["params"]["logits"]["kernel"]

    whole = change(few=0)
    assert np.abs(whole).max() > 1e-3
    np.testing.assert_allclose(change(few=18), whole / 4, atol=1e-6)  # of 6 photos


def test_the_paper_preset_trains_its_backbone_from_a_labelled_source(data, tmp_path):
    small = {
        **{f"{use}.backbone": "tiny" for use in ("model", "locate", "match")},
        **{f"{use}.layers": "1,2" for use in ("model", "locate", "match")},
        **{f"{use}.size": 28 for use in ("model", "locate", "match")},
        **{
            "model.head.width": 8,
            "model.head.decoder_width": 8,
            "locate.threshold": -1,
            "model.zoom": 28,
        },
        **{"source.epochs": 4, "source.augment.long_edge": 40, "joint.steps": 2},
        **{"joint.augment.short_edge": 14, "joint.render_augment.long_edge": 40},
    }
    sets = [word for key, value in small.items() for word in ("--set", f"{key}={value}")]
    inputs = "--photos", data, "--source", data, "--viewpoints", data / "viewpoints.csv"
    assert udapart("run", "--preset", "paper", *inputs, "--out", tmp_path, *sets) == 0
    assert [r["step"] for r in metrics(tmp_path)] == [2, 4]
    name = "params/backbone/patch_embed/kernel"
    source = load_file(tmp_path / "source.safetensors")
    assert not np.array_equal(weights(tmp_path)[f"trained/{name}"], source[name])


@pytest.mark.parametrize(
    ("photos", "more", "message"),
    [
        ("missing", [], "missing: no such file"),
        ("empty", [], "empty: holds no photo"),
        ("broken", [], "no readable photo"),
        ("good", ["--set", "sorce.steps=1"], "unknown setting 'sorce.steps'"),
        ("good", ["--preset", "fast"], "unknown preset"),
        ("good", ["--method", "magic"], "unknown method"),
        ("good", ["--labels", "x"], "gmg never sees real labels"),
        ("good", ["--method", "fine-tune"], "needs --labels"),
        ("good", ["--category", "boat"], "--category boat"),
        ("good", ["--set", "model.size=50"], "multiples of 14"),
        ("good", ["--set", "model.head.norm=batch", "--set", "source.batch=1"], "batch norm"),
        ("good", ["--set", "match.search.keep=9"], "match.search"),
        ("good", ["--set", "match.backbone=vgg16", "--set", "weights.vgg16=."], "safetensors"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(
    tmp_path, monkeypatch, capsys, photos, more, message
):
    monkeypatch.setenv("UDAPART_CACHE", str(tmp_path / "cache"))
    for name in ("empty", "broken", "good"):
        (tmp_path / name).mkdir()
    (tmp_path / "broken/a.jpg").write_text("no photo")
    Image.new("RGB", (20, 20)).save(tmp_path / "good/a.jpg")
    assert run(tmp_path / photos, tmp_path / "run", *more) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()
    assert not (tmp_path / "cache/renders").exists()
