"""Photos as people save them, and the folders they keep them in."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from udapart_jax.data import photos
from udapart_jax.data.formats import open_photos
from udapart_jax.data.photos import photo_size, read_photo
from udapart_jax.errors import InputError

# Four flat quadrants, which survive lossy formats and show any turn or flip.
COLOURS = np.array([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (220, 220, 60)]], np.uint8)
CLEAN = COLOURS.repeat(32, 0).repeat(48, 1)

# What a camera stores for each EXIF orientation, from the standard's table of rows and columns.
STORED = {
    1: CLEAN,
    2: CLEAN[:, ::-1],
    3: CLEAN[::-1, ::-1],
    4: CLEAN[::-1],
    5: CLEAN.swapaxes(0, 1),
    6: CLEAN[:, ::-1].swapaxes(0, 1),
    7: CLEAN[::-1, ::-1].swapaxes(0, 1),
    8: CLEAN[::-1].swapaxes(0, 1),
}


def quadrants(picture):
    height, width, _ = picture.shape
    return picture[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def save(path, pixels=CLEAN, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / f"a.{suffix}", STORED[orientation], exif=exif.tobytes())
    assert photo_size(path) == (64, 96)
    for long_edge, shape in ((None, (64, 96, 3)), (24, (16, 24, 3))):
        picture = read_photo(path, long_edge)
        assert picture.shape == shape
        np.testing.assert_allclose(quadrants(picture), COLOURS, atol=10)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("CMYK", "jpg"), ("CMYK", "tif"), ("RGBA", "png"), ("P", "png")]
)
def test_colour_modes(tmp_path, mode, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(CLEAN).convert(mode, palette=Image.Palette.ADAPTIVE).save(path)
    np.testing.assert_allclose(quadrants(read_photo(path)), COLOURS, atol=3)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_greyscale_of_8_and_16_bits(tmp_path, scale, suffix):
    path = save(tmp_path / f"a.{suffix}", CLEAN[..., 0] * scale)
    np.testing.assert_array_equal(read_photo(path), CLEAN[..., [0, 0, 0]])


def test_transparency_is_white(tmp_path):
    path = save(tmp_path / "a.png", np.dstack([CLEAN, np.zeros((64, 96), np.uint8)]))
    assert (read_photo(path) == 255).all()


def test_50_megapixels_and_16_pixels(tmp_path):
    Image.fromarray(CLEAN).resize((8700, 5800), Image.Resampling.NEAREST).save(tmp_path / "a.jpg")
    picture = read_photo(tmp_path / "a.jpg", 300)
    assert picture.shape == (200, 300, 3)
    np.testing.assert_allclose(quadrants(picture), COLOURS, atol=3)
    tiny = CLEAN[::16, ::24]
    np.testing.assert_array_equal(read_photo(save(tmp_path / "b.png", tiny), 300), tiny)


def test_the_pixel_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match=r"a\.png: larger than the limit"):
        photo_size(save(tmp_path / "a.png"))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic"])
def test_a_truncated_photo_is_named(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    path = save(tmp_path / f"a.{suffix}", noise)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match=rf"^\S+a\.{suffix}: .*damaged[^\n]*$"):
        read_photo(path, 16)


def test_a_folder_as_people_keep_it(tmp_path):
    names = ["B.JPG", "a b/c d.jpeg", "车/машина é.png"]
    for name in [*names, "masks/B.png", "overlays/B.jpg", ".thumbnails/B.jpg", "__MACOSX/B.jpg"]:
        save(tmp_path / name)
    for name in ("._B.JPG", ".DS_Store", "notes.txt"):
        (tmp_path / name).write_bytes(b"\0\5")
    (tmp_path / "a b/loop").symlink_to(tmp_path)
    collection = open_photos(str(tmp_path))
    assert [item.name for item in collection.items] == names
    assert [item.size() for item in collection.items] == [(64, 96)] * 3
    assert [item.name for item in open_photos(str(tmp_path / "B.JPG")).items] == ["B.JPG"]


def test_what_udapart_wrote_among_the_photos_is_no_photo(tmp_path, monkeypatch):
    monkeypatch.setenv("UDAPART_CACHE", str(tmp_path / "cache"))
    theirs = ["claim/exhibits/a.jpg", "results.png", "spec-sheet.jpg"]
    for name in [*theirs, "run/exhibits/renders-0.jpg", "study/results.png", "cache/renders/a.jpg"]:
        save(tmp_path / name)
    for name in ("run/run.json", "study/results.md"):
        (tmp_path / name).touch()
    Image.new("RGB", (8, 8)).save(tmp_path / "fine-sheet.jpg", comment="udapart viewpoints 0a")
    assert [item.name for item in open_photos(tmp_path).items] == theirs


def test_folders_with_nothing_to_read(tmp_path):
    with pytest.raises(InputError, match="absent: no such file or folder"):
        open_photos(str(tmp_path / "absent"))
    with pytest.raises(InputError, match="holds no photo"):
        open_photos(str(tmp_path))
    (tmp_path / "a.jpg").write_text("<html>")
    with pytest.raises(InputError, match=r"no readable photo .*a\.jpg: not a picture"):
        open_photos(str(tmp_path))


def test_listing_and_sampling_open_one_photo(tmp_path):
    save(tmp_path / "0000.jpg")
    for number in range(1, 2000):
        (tmp_path / f"{number:04d}.jpg").touch()
    collection = open_photos(str(tmp_path))
    names = [item.name for item in collection.sample(50, seed=1).items]
    assert len(set(names)) == 50 and names == sorted(names) and names[-1] > "1500"
    assert collection.sample(50, 1) == collection.sample(50, 1) != collection.sample(50, 2)
    assert collection.sample(5000, 1) == collection


def test_reading_data_imports_no_slow_library():
    code = """
import sys
import udapart_jax.data.builders, udapart_jax.data.formats, udapart_jax.evaluation.statistics
assert not {"jax", "scipy", "matplotlib", "tensorflow_datasets"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=photos.__file__.rsplit("/", 3)[0])
