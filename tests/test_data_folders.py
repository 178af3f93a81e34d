"""Labelled folders, their TFDS copies, and `inspect`."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from udapart_jax.cli.inspect_data import inspect_data
from udapart_jax.data.builders import prepare
from udapart_jax.data.collection import Viewpoint, photo_digests, shared_photos
from udapart_jax.data.formats import open_data, open_photos
from udapart_jax.data.labelled_folder import mask_names, write_mask, write_parts
from udapart_jax.data.tables import write_csv
from udapart_jax.errors import InputError

PARTS = ("background", "wheel", "door")
MASK = np.array([[0, 1, 1], [2, 0, 255]], np.uint8).repeat(20, 0).repeat(20, 1)
NAMES = ["a.jpg", "b.jpg", "sub/c.png"]


def photo(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(seed).integers(256, size=(4, 6, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((60, 40)).save(path)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "set"
    for seed, (name, mask) in enumerate(zip(NAMES, mask_names(NAMES), strict=True)):
        photo(folder / "images" / name, seed)
        write_mask(folder / "masks" / mask, MASK)
    write_parts(folder, PARTS)
    row = {"file": "b.jpg", "azimuth": 100, "elevation": 5.5, "prototype": "van"}
    write_csv(folder / "viewpoints.csv", [row])
    return folder


def test_mask_names():
    assert mask_names(["a.jpg", "x/a.jpg", "b.v2.jpg"]) == ["a.png", "x/a.png", "b.v2.png"]
    assert mask_names(["a.jpg", "a.png", "b.jpg"]) == ["a.jpg.png", "a.png.png", "b.png"]
    assert len(set(mask_names(["a.jpg", "a.png", "a.jpg.webp"]))) == 3


def test_what_is_written_is_read(folder):
    data = open_data(str(folder))
    assert data.parts == PARTS and [item.name for item in data.items] == NAMES
    assert (data.items[1].viewpoint, data.items[1].prototype) == (Viewpoint(100, 5.5), "van")
    np.testing.assert_array_equal(data.items[2].mask(), MASK)
    assert Image.open(folder / "masks/a.png").mode == "P"


def test_a_set_in_another_letter_case(folder):
    for name in ("masks/a.png", "masks/sub", "masks", "images", "parts.json", "viewpoints.csv"):
        (folder / name).rename((folder / name).with_name((folder / name).name.upper()))
    data = open_data(f"{folder.parent}:Set")
    assert data.parts == PARTS and [item.name for item in data.items] == NAMES
    assert data.items[1].viewpoint == Viewpoint(100, 5.5)
    assert all((item.mask() == MASK).all() for item in data.items)
    assert [item.name for item in open_photos(folder).items] == NAMES
    assert len(open_photos(folder.parent)) == len(NAMES)  # and no mask among them


def test_photos_that_differ_only_in_letter_case_keep_their_own_masks(folder):
    photo(folder / "images/A.jpg")
    write_mask(folder / "masks/A.png", MASK * 0)
    drawn = {item.name: item.mask().any() for item in open_data(folder).items}
    assert drawn == dict.fromkeys(NAMES, True) | {"A.jpg": False}


def test_photos_of_a_data_set_come_without_labels(folder):
    (folder / "parts.json").write_text("never read")
    photos = open_photos(str(folder))
    assert photos.parts is None and [item.name for item in photos.items] == NAMES
    assert not any(item.viewpoint or item.labels for item in photos.items)


def test_splits(folder):
    assert len(open_data(f"{folder.parent}:set")) == len(open_photos(f"{folder.parent}:set")) == 3
    with pytest.raises(InputError, match=r"choose one: .*:set"):
        open_data(str(folder.parent))
    with pytest.raises(InputError, match="no split 'val'; its folders: set"):
        open_data(f"{folder.parent}:val")


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_grey_masks_are_read_by_index(folder, mode):
    Image.fromarray(MASK).convert(mode).save(folder / "masks/a.png")
    np.testing.assert_array_equal(open_data(str(folder)).items[0].mask(), MASK)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (MASK[:, :30], "the mask is 30x40 pixels but its photo is 60x40"),
        (MASK.T, "the mask is 40x60 .* EXIF rotation"),
        (np.dstack([MASK, 0 * MASK, MASK]), "a colour mask with no colour table"),
        (np.minimum(MASK, 7), "the value 7 is outside the part list"),
        (MASK * np.uint16(256), "the value 65280 is outside the part list"),
    ],
)
def test_bad_masks_are_named_before_training(folder, mask, cause):
    Image.fromarray(mask).save(folder / "masks/b.png")
    data = open_data(str(folder))
    for read in (data.check, lambda: prepare(data, 32, labels=True)):
        with pytest.raises(InputError, match=rf"^\S+b\.png: {cause}[^\n]*$"):
            read()


def test_masks_of_0_and_255(folder):
    for path in (folder / "masks").rglob("*.png"):
        write_mask(path, 255 * (MASK > 0))
    with pytest.raises(InputError, match=r"a\.png: .* leaves no foreground"):
        open_data(str(folder))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (["wheel", "door"], 'first name must be "background"'),
        ({"0": "background"}, "must be a list"),
        (["background", "door", "door"], "more than once: door"),
        (["background", *map(str, range(255))], "255 parts, and the limit is 254"),
    ],
)
def test_bad_part_lists(folder, parts, cause):
    (folder / "parts.json").write_text(json.dumps(parts))
    with pytest.raises(InputError, match=cause):
        open_data(str(folder))


def test_photos_and_masks_that_lack_each_other(folder, caplog):
    (folder / "masks/a.png").unlink()
    assert len(open_data(str(folder))) == 2 and "want of a mask: a.jpg" in caplog.text
    shutil.rmtree(folder / "images")
    item = open_data(str(folder)).items[0]
    np.testing.assert_array_equal(item.mask(), MASK)
    with pytest.raises(InputError, match=r"b\.png: has no photo"):
        item.picture()


def test_prepared_pictures_and_masks(folder, capsys):
    data = open_data(str(folder))
    whole, half = prepare(data, 100, labels=True), prepare(data, 30, labels=True)
    assert (len(whole), whole.items, whole.parts) == (3, data.items, PARTS)
    np.testing.assert_array_equal(whole[1]["image"], Image.open(folder / "images/b.jpg"))
    for index, name in enumerate(NAMES):
        expected = np.asarray(Image.open(folder / "images" / name).reduce(2), int)
        assert np.abs(half[index]["image"] - expected).mean() < 3
        np.testing.assert_array_equal(half[index]["mask"], MASK[::2, ::2])
    assert capsys.readouterr().out == ""


def test_a_truncated_photo_is_skipped_or_refused(folder, caplog):
    path = folder / "images/b.jpg"
    path.write_bytes(path.read_bytes()[:-100])
    for _ in ("built", "cached"):
        caplog.clear()
        prepared = prepare(open_photos(str(folder)), 100, labels=False)
        assert [item.name for item in prepared.items] == ["a.jpg", "sub/c.png"]
        assert f"skipped {path}: damaged picture: image file is truncated" in caplog.text
    assert list(prepared[1]) == ["image"]
    with pytest.raises(InputError, match=r"b\.jpg: .*truncated"):
        prepare(open_data(str(folder)), 100, labels=True)


def test_the_cache_follows_content_not_place_or_date(folder, tmp_path):
    def prepared(place=folder):
        return prepare(open_data(str(place)), 100, labels=True)

    keys = [prepared().key]
    assert prepared(shutil.copytree(folder, tmp_path / "moved")).key == keys[0]
    before = (folder / "masks/a.png").stat()
    write_mask(folder / "masks/a.png", MASK[::-1])
    os.utime(folder / "masks/a.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(prepared()[0]["mask"], MASK[::-1])
    for change in (
        lambda: None,
        lambda: photo(folder / "images/a.jpg", seed=9),
        lambda: (photo(folder / "images/d.jpg"), write_mask(folder / "masks/d.png", MASK)),
        lambda: (folder / "masks/a.png").unlink(),
        lambda: write_parts(folder, ("background", "door", "wheel")),
        lambda: write_csv(folder / "viewpoints.csv", [{"file": "b.jpg", "azimuth": 1}]),
    ):
        change()
        keys.append(prepared().key)
    assert len(set(keys)) == len(keys)


def test_shared_photos_are_found_under_any_name(folder, tmp_path):
    photo(tmp_path / "other/new.jpg", seed=5)
    shutil.copy(folder / "images/b.jpg", tmp_path / "other/renamed.jpg")
    digests = photo_digests(open_photos(str(tmp_path / "other")))
    assert shared_photos(digests, open_data(str(folder))) == 1


def test_inspect(folder, tmp_path, capsys):
    write_mask(folder / "masks/a.png", MASK[:10])
    inspect_data([str(folder), str(folder / "images")], as_json=True, out=tmp_path / "out")
    first, second = json.loads(capsys.readouterr().out)
    assert (first["images"], first["readable"], second["shared_photos"]) == (3, 2, 3)
    assert first["pixels_per_part"] == {"background": 1600, "wheel": 1600, "door": 800}
    assert (first["parts_per_image"], first["azimuths"]) == ({"2": 2}, {"90": 1})
    assert [problem["file"] for problem in first["problems"]] == ["a.jpg"]
    assert Image.open(tmp_path / "out/statistics.png").width > 1000
    assert "b.jpg,100.0,5.5" in (tmp_path / "out/inspected-viewpoints.csv").read_text()
    inspect_data([str(folder)])
    assert "a.png: the mask is 60x10 pixels" in capsys.readouterr().out
