"""What leaves the package: exported models, COCO polygons, tables of areas, fetched weights."""

import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from safetensors.numpy import save_file
from scipy.ndimage import maximum_filter, minimum_filter

import udapart_jax
from udapart_jax import cache, weights
from udapart_jax.cli import main
from udapart_jax.config import resolve
from udapart_jax.data import coco, coco_writer
from udapart_jax.data.formats import open_data
from udapart_jax.errors import InputError
from udapart_jax.inference.likeness import likeness
from udapart_jax.inference.network import Network
from udapart_jax.inference.run_folder import RunFolder, save_tree
from udapart_jax.inference.segmenter import Segmented
from udapart_jax.parts import PARTS

DOCS = Path(__file__).parents[1] / "docs"
DEPLOYING = (DOCS / "deploying.md").read_text() + (DOCS / "python.md").read_text()


def udapart(*words):
    return main([str(word) for word in words])


def example(marker):
    [code] = [c for c in re.findall(r"```python\n(.*?)```", DEPLOYING, re.DOTALL) if marker in c]
    return code


def untrained(folder, *sets, least=None):
    """Random weights draw many parts and scraps, which a barely trained model does not."""
    config = resolve("smoke", sets=["precision=float32", *sets])
    network, run = Network.of(config, PARTS["car"]), RunFolder(folder)
    run.start({"category": "car", "parts": PARTS["car"], "config": config.to_dict()})
    trained = network.initial(0)
    logits = trained["params"]["logits"]
    logits.update(kernel=8 * logits["kernel"], bias=np.eye(32, dtype="f4")[0] * 12)
    weights = {"frozen": network.frozen_variables(), "trained": trained}
    if least is not None:
        weights["templates"] = {"parts": np.eye(32, dtype="f4"), "least": np.array([least], "f4")}
    save_tree(run.weights_file, weights)
    return folder


@pytest.fixture(scope="module")
def home(seven, tmp_path_factory):
    """Laid out as the docs' examples expect."""
    folder = tmp_path_factory.mktemp("home")
    Image.open(seven / "images/000001.jpg").resize((301, 190)).save(folder / "photo.jpg")
    return untrained(folder / "runs/car", least=-1).parents[1]


@pytest.fixture(scope="module")
def expected(home):
    mask = udapart_jax.load(home / "runs/car")(home / "photo.jpg").mask
    assert len(np.unique(mask)) > 3 and 0.05 < (mask == 0).mean() < 0.95
    return mask


def test_the_documented_onnx_lines_need_no_jax_and_agree_with_predict(home, expected):
    assert udapart("export", home / "runs/car", "--out", home / "car.onnx") == 0
    code = f"import sys; sys.modules['jax'] = None\n{example('onnxruntime')}\n"
    code += "np.save('mask.npy', mask); assert parts[0] == 'background'"
    subprocess.run([sys.executable, "-c", code], cwd=home, check=True)
    assert (np.load(home / "mask.npy") == expected).mean() > 0.98


def test_the_documented_stablehlo_lines_agree_with_predict(home, expected, monkeypatch):
    monkeypatch.chdir(home)
    for _ in range(2):  # An earlier export may be replaced.
        assert udapart("export", "runs/car", "--format", "stablehlo", "--out", "car.stablehlo") == 0
    exec(example("deserialize"), names := {})
    assert names["parts"] == list(PARTS["car"])
    assert (np.asarray(names["mask"]) == expected).mean() > 0.98
    assert udapart("export", "runs/car", "--out", "photo.jpg") == 2


def test_what_is_unlike_every_part_gets_an_empty_mask(home, tmp_path):
    run, photo = untrained(tmp_path / "run", least=0.9), np.asarray(Image.open(home / "photo.jpg"))
    assert not udapart_jax.load(run)(photo).mask.any()
    assert udapart("export", run, "--out", tmp_path / "a.onnx") == 0
    assert (
        not onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"photo": photo})[0].any()
    )


def test_likeness_is_the_mean_cosine_over_the_vehicle_alone():
    deep = np.array([[[[3.0, 4.0], [0.0, 2.0], [-1.0, 0.0]]]] * 2)
    probabilities = np.eye(3)[[[[1, 2, 0]], [[0, 0, 0]]]]
    templates = np.array([[-1.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    np.testing.assert_allclose(likeness(deep, probabilities, templates), [0.8, 0], atol=1e-5)


def test_a_trained_resnet_with_padded_framing_exports_too(home, tmp_path):
    sets = "model.backbone=resnet18", "weights.resnet18=random", "model.frozen=false"
    sets += "model.head.norm=batch", "joint.augment.short_edge=32", "model.zoom=0"
    run = untrained(tmp_path / "run", *sets)
    assert udapart("export", run, "--out", tmp_path / "a.onnx") == 0
    photo = np.asarray(Image.open(home / "photo.jpg"))
    [mask] = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"photo": photo})
    assert len(np.unique(mask)) > 1
    assert (mask == udapart_jax.load(run)(photo).mask).mean() > 0.98


def test_paths_images_and_arrays_give_one_result(home, expected, monkeypatch):
    monkeypatch.chdir(home)
    exec(example("udapart_jax.load"), names := {})
    image, exif = Image.open("photo.jpg"), Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif)
    forms = [image, np.asarray(image), image.convert("RGBA"), Image.open("turned.png"), "photo.jpg"]
    for result in [names["result"], *names["segmenter"](forms)]:
        np.testing.assert_array_equal(result.mask, expected)
    assert result._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="float64"):
        names["segmenter"](np.zeros((9, 9, 3)))
    with pytest.raises(InputError, match=r"absent\.jpg"):
        names["segmenter"]("absent.jpg")


def test_polygons_keep_holes_pieces_and_the_photos_edges():
    mask = np.zeros((60, 80), np.uint8)
    mask[:40, :50], mask[10:25, 10:20], mask[12:30, 30:44], mask[50:, 60:] = 1, 0, 3, 1
    found = list(coco_writer.regions(mask))
    assert [(r["category_id"], r["bbox"], r["area"]) for r in found] == [
        (1, [0, 0, 50, 40], 2000 - 150 - 252),
        (1, [60, 50, 20, 10], 200),
        (3, [30, 12, 14, 18], 252),
    ]
    drawn = coco.Regions("", [(r["category_id"], r["segmentation"]) for r in found]).draw((60, 80))
    inside = maximum_filter(mask, 3, mode="constant") == minimum_filter(mask, 3, mode="constant")
    assert (drawn == mask)[inside].all()
    assert (drawn == mask).mean() > 0.99


def test_confidences_by_hand():
    found = Segmented(None, None, None, None, np.array([[9, 1, 0], [1, 2, 1], [0, 0, 0.0]]))
    np.testing.assert_allclose(found.confidences(), [0.9, 0.5, 0])
    np.testing.assert_allclose(found.confidences(np.array([0, 1, 1]))[:3], [0.9, 0.75, 0])


def test_predictions_come_back_as_labels(seven, unbroken, home, tmp_path, capsys):
    photos, out = shutil.copytree(seven / "images", tmp_path / "photos"), tmp_path / "out"
    (photos / "broken.jpg").write_text("no picture")
    words = "predict", home / "runs/car", photos, "--out", out, "--coco", "--csv"
    assert udapart(*words) == udapart(*words) == 0
    data = open_data(shutil.copy(out / "annotations.json", photos))
    assert (data.parts, len(data)) == (PARTS["car"], 7)
    masks = [np.asarray(Image.open(path)) for path in sorted((out / "masks").iterdir())]
    assert np.mean([(i.mask() == m).mean() for i, m in zip(data.items, masks, strict=True)]) > 0.9

    with (out / "areas.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["file"] == "000000.jpg"]
    areas = dict(zip(*np.unique(masks[0], return_counts=True), strict=True))
    assert {PARTS["car"].index(row["part"]): int(row["pixels"]) for row in rows} == areas
    assert 0.5 < float(rows[0]["confidence"]) <= 1

    tuning = "--method", "fine-tune", "--labels", photos / "annotations.json", "--init", unbroken
    assert udapart("run", "--preset", "smoke", *tuning, "--out", tmp_path / "tuned") == 0
    (out / "annotations.json").write_text(json.dumps({"corrected": True}))
    assert udapart(*words) == 2
    assert "annotations.json: is yours, or was edited" in capsys.readouterr().err


def test_a_label_map_gives_the_classes_of_masks_and_tables(home, expected, tmp_path):
    names = [PARTS["car"][part] for part in np.unique(expected)[1:3]]
    (tmp_path / "map.json").write_text(json.dumps({"pair": {"model": names, "data": []}}))
    words = "--label-map", tmp_path / "map.json", "--out", tmp_path, "--csv"
    assert udapart("predict", home / "runs/car", home / "photo.jpg", *words) == 0
    pair = np.isin(expected, np.unique(expected)[1:3])
    np.testing.assert_array_equal(Image.open(tmp_path / "masks/photo.png"), pair)
    with (tmp_path / "areas.csv").open() as file:
        _, row = csv.DictReader(file)
    assert (row["part"], int(row["pixels"])) == ("pair", pair.sum())
    assert 0 < float(row["confidence"]) <= 1


def test_fetched_weights_are_found_by_the_variable(tmp_path, monkeypatch):
    save_file({"any": np.zeros(1)}, tmp_path / "own.safetensors")
    sets = "--set", "match.backbone=vgg16", "--set", f"weights.vgg16={tmp_path}/own.safetensors"
    assert udapart("fetch", "--preset", "smoke", *sets, "--out", tmp_path / "weights") == 0
    monkeypatch.setenv("UDAPART_WEIGHTS", str(tmp_path / "weights"))
    assert weights.fetch("vgg16").read_bytes() == (tmp_path / "own.safetensors").read_bytes()
    with pytest.raises(InputError, match="no weights at"):
        weights.fetch("resnet18")


def test_clearing_the_cache_spares_the_users_files(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("UDAPART_CACHE", str(tmp_path))
    ours = [
        cache.cached(
            kind, cache.digest(1), lambda place: (place / "a").write_bytes(bytes(2 * 10**6))
        )
        for kind in ("features", "models")
    ]
    (tmp_path / "models/mine.glb").touch()
    assert udapart("cache") == 0
    assert "4 MB  in" in capsys.readouterr().out
    assert udapart("cache", "--clear", "features") == 0
    assert [folder.exists() for folder in ours] == [False, True]
    assert udapart("cache", "--clear") == 0
    assert [path.name for path in tmp_path.glob("*/*")] == ["mine.glb"]
