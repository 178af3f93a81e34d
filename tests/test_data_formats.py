"""COCO, VIA and the published data sets, on small files and on real samples."""

import json
import runpy

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from scipy.io import loadmat, savemat

from udapart_jax.data.collection import Viewpoint
from udapart_jax.data.formats import open_any, open_data, open_photos
from udapart_jax.data.label_map import load_label_map
from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS

# pycocotools has not caught up with NumPy 2.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

HEIGHT, WIDTH = 80, 120


def save(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".mat":
        savemat(path, content)
    elif path.suffix in (".json", ".txt"):
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    else:
        Image.fromarray(block(0, 0, 0, 0) if content is None else content).save(path)
    return path


def block(x0, y0, x1, y1):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[y0:y1, x0:x1] = 1
    return mask


def ring(x0, y0, x1, y1):
    return [x0, y0, x1, y0, x1, y1, x0, y1]


def coco(*regions, file_name="a.jpg"):
    return {
        "images": [{"id": 7, "file_name": file_name, "width": WIDTH, "height": HEIGHT}],
        "categories": [
            {"id": 900, "name": "wheel", "supercategory": "parts"},
            {"id": 0, "name": "parts", "supercategory": "none"},
            {"id": 3, "name": "door", "supercategory": "parts"},
        ],
        "annotations": [{"image_id": 7, "category_id": c, "segmentation": s} for c, s in regions],
    }


def open_coco(folder, document):
    save(folder / "a.jpg")
    return open_data(str(save(folder / "annotations.json", document).parent))


def plain_runs(mask):
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0))
    return np.diff([0, *edges, mask.size]).tolist()


WHEEL = block(20, 30, 40, 50)


@pytest.mark.parametrize(
    "wheel",
    [
        [ring(20, 30, 40, 50)],
        [[1, 1, 9, 9], ring(20, 30, 30, 50), ring(30, 30, 40, 50)],
        {"size": [HEIGHT, WIDTH], "counts": plain_runs(WHEEL)},
        {
            "size": [HEIGHT, WIDTH],
            "counts": rle.encode(np.asfortranarray(WHEEL))["counts"].decode(),
        },
    ],
)
def test_coco_regions_with_the_smaller_on_top(tmp_path, wheel):
    data = open_coco(tmp_path, coco((900, wheel), (3, [ring(10, 10, 100, 70)])))
    assert data.parts == ("background", "door", "wheel")
    np.testing.assert_array_equal(data.items[0].mask(), block(10, 10, 100, 70) + WHEEL)


def test_coco_run_lengths_of_a_ragged_region(tmp_path):
    ragged = np.random.default_rng(0).random((HEIGHT, WIDTH)) < np.linspace(0, 0.5, WIDTH)[None]
    counts = rle.encode(np.asfortranarray(ragged))["counts"].decode()
    data = open_coco(tmp_path, coco((3, {"size": [HEIGHT, WIDTH], "counts": counts})))
    np.testing.assert_array_equal(data.items[0].mask(), ragged)


def test_coco_short_rings_are_counted(tmp_path, caplog):
    open_coco(tmp_path, coco((3, [[1, 1, 9, 9]]), (3, [[5, 5], ring(0, 0, 9, 9)])))
    assert "skipped rings of fewer than three points: 2, in a.jpg" in caplog.text


def test_coco_photo_with_no_regions(tmp_path):
    np.testing.assert_array_equal(open_coco(tmp_path, coco()).items[0].mask(), 0 * WHEEL)


def test_coco_edits_change_the_fingerprint(tmp_path):
    a, b = (open_coco(tmp_path, coco((3, [ring(0, 0, 9, y)]))) for y in (8, 9))
    assert a.fingerprint(True) != b.fingerprint(True)
    assert a.fingerprint(False) == b.fingerprint(False)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (coco((4, [ring(0, 0, 9, 9)])), "category id 4 is used but not listed"),
        (coco((3, [])), "boxes do not label parts"),
        (coco((3, [[0, 0, 1e9, 0, 5, 5]])), r"a\.jpg: .*near the photo"),
        (coco((3, {"size": [HEIGHT, WIDTH], "counts": [5, 5]})), "do not add up"),
        (coco((3, {"size": [5, 2], "counts": [5, 5]})), "2x5 pixels but its photo is 120x80"),
        (coco(file_name="b.jpg"), "none of its photos"),
        ({"images": [{"id": 1}]}, "'file_name' is missing"),
        ('{"images": [', "not valid JSON"),
    ],
)
def test_bad_coco_files(tmp_path, document, cause):
    with pytest.raises(InputError, match=rf"annotations\.json.*{cause}"):
        open_coco(tmp_path, document).check()


@pytest.mark.parametrize("file_name", ["a.jpg", "val2017\\a.jpg", "C:\\old\\val2017\\a.jpg"])
def test_coco_in_its_own_layout(tmp_path, file_name):
    for split in ("train2017", "val2017"):
        save(tmp_path / split / "a.jpg")
        save(tmp_path / f"annotations/instances_{split}.json", coco(file_name=file_name))
    (item,) = open_data(f"{tmp_path}:val2017").items
    assert (item.name, item.path) == ("a.jpg", tmp_path / "val2017/a.jpg")
    with pytest.raises(InputError, match="several annotation files"):
        open_data(str(tmp_path))


@pytest.mark.parametrize("name", ["dsmlr-car-parts/val", "intelec-car-parts"])
def test_real_labels_agree_with_the_independent_scorer(shared, name):
    scorer = runpy.run_path(str(shared / "tools/score.py"))
    folder, map_file = shared / "data" / name, shared / f"label-maps/{name.split('/')[0]}.json"
    names, masks = scorer["read_coco" if "dsmlr" in name else "read_folder"](folder)
    table = scorer["class_table"](names, json.loads(map_file.read_text()), "data")
    data = open_data(str(folder))
    from_data = load_label_map(str(map_file), PARTS["car"], data.parts).from_data
    items = {item.name: item for item in data.items}
    assert set(items) == {item.name for item in open_photos(str(folder)).items}
    for stem, mask in masks:
        assert (from_data[items.pop(f"{stem}.jpg").mask()] == table[mask]).all()
    assert not items


def via(folder, shape, attributes):
    save(folder / "a.jpg")
    regions = [{"shape_attributes": shape, "region_attributes": attributes}]
    return save(folder / "via.json", {"a.jpg1": {"filename": "a.jpg", "regions": regions}})


Y, X = np.mgrid[:HEIGHT, :WIDTH] + 0.5
RECT = {"name": "rect", "x": 20, "y": 30, "width": 20, "height": 20}
CORNERS = {"all_points_x": [20, 40, 40, 20, 20], "all_points_y": [30, 30, 50, 50, 30]}


@pytest.mark.parametrize(
    ("shape", "inside"),
    [
        (RECT, WHEEL),
        ({"name": "polygon", **CORNERS}, WHEEL),
        ({"name": "polyline", **CORNERS}, WHEEL),
        ({"name": "circle", "cx": 60, "cy": 40, "r": 30}, np.hypot(X - 60, Y - 40) < 30),
        (
            {"name": "ellipse", "cx": 60, "cy": 40, "rx": 45, "ry": 20, "theta": np.pi / 4},
            np.hypot((X + Y - 100) / 45, (Y - X + 20) / 20) < np.sqrt(2),
        ),
    ],
)
def test_via_shapes(tmp_path, shape, inside):
    data = open_data(str(via(tmp_path, shape, {"kind": {"wheel": True, "door": False}}).parent))
    assert data.parts == ("background", "wheel")
    assert (data.items[0].mask() != inside).sum() < 0.015 * inside.sum()


def test_via_names_typed_in_several_ways_are_one_part(tmp_path):
    path = via(tmp_path, RECT, {"name": "Front door"})
    document = json.loads(path.read_text())
    other = {"shape_attributes": RECT | {"x": 60}, "region_attributes": {"name": "front_door"}}
    document["a.jpg1"]["regions"].append(other)
    data = open_data(save(path, document))
    assert data.parts == ("background", "Front door") and data.items[0].mask().sum() == 800


def test_via_asks_which_attribute_names_the_part(tmp_path):
    path = via(tmp_path, RECT, {"kind": "wheel", "state": "dented"})
    with pytest.raises(InputError, match=r"attributes kind, state; .*via\.json:kind"):
        open_data(str(path))
    assert open_data(f"{path}:state").parts == ("background", "dented")


@pytest.mark.parametrize(
    "names",
    [
        ["via1/unit_test_annotation1.csv", "via1/unit_test_annotation2.json"],
        [
            f"car-damage/{name}"
            for name in ("via_region_data.csv", "via_region_data.json", "car-damage-val.json")
        ],
    ],
)
def test_real_via_exports_agree_with_each_other(shared, names):
    first, *others = (open_data(str(shared / "data/format-via" / name)) for name in names)
    masks = {item.name: item.mask() for item in first.items}
    assert all(mask.any() for mask in masks.values())
    for other in others:
        assert other.parts == first.parts and len(other) == len(first)
        assert all((item.mask() == masks[item.name]).all() for item in other.items)


def test_uda_part_renders(tmp_path):
    for top in ("image", "seg"):
        save(tmp_path / "aeroplane" / top / "m1/m1_a000_e-05_t000_d100.png", 22 * WHEEL)
    for data in (open_data(str(tmp_path), "aeroplane"), open_data(str(tmp_path / "aeroplane"))):
        (item,) = data.items
        assert (item.viewpoint, item.prototype) == (Viewpoint(270, -5), "m1")
        assert data.parts[item.mask()[40, 30]] == "body"
    assert len(open_photos(str(tmp_path), "aeroplane")) == 1
    with pytest.raises(InputError, match="with no car; is it for another category"):
        open_data(str(tmp_path))


def test_uda_part_photos(tmp_path):
    root = tmp_path / "CGPart_real"
    for name in ("n1", "n2"):
        save(root / f"Images/car_imagenet_cropped/{name}.JPEG")
        save(root / f"Annotations_png/car_imagenet_cropped/{name}.png", 19 * WHEEL)
    save(root / "Image_sets/car_imagenet_val.txt", "n2\r\n")
    for spec in (tmp_path, root, f"{root}:test"):
        data = open_data(str(spec))
        assert [item.name for item in data.items] == ["n2.JPEG"]
        assert data.parts[data.items[0].mask()[40, 30]] == "hood"


def struct_array(*rows):
    return np.array([tuple(row.values()) for row in rows], [(key, object) for key in rows[0]])


def test_pascal3d_crops_and_viewpoints(tmp_path):
    def thing(kind="car", distance=4.0, difficult=0):
        angles = {"azimuth": 80.5, "elevation": 3, "azimuth_coarse": 90, "elevation_coarse": 10}
        viewpoint = np.zeros(0) if distance is None else {**angles, "distance": distance}
        box = [11, 21, 110, 60]
        return {"class": kind, "bbox": box, "difficult": difficult, "viewpoint": viewpoint}

    many = thing("bus"), thing(distance=0), thing(difficult=1), thing(distance=None)
    for name, things in (("n1", [thing()]), ("n2", many)):
        save(tmp_path / f"Images/car_imagenet/{name}.JPEG", 255 * block(10, 20, 110, 60))
        record = {"record": {"objects": struct_array(*things)}}
        save(tmp_path / f"Annotations/car_imagenet/{name}.mat", record)
    save(tmp_path / "Image_sets/car_imagenet_val.txt", "n1\n")

    items = open_any(str(tmp_path)).items
    assert [item.viewpoint for item in items] == [Viewpoint(80.5, 3), Viewpoint(90, 10), None]
    assert (items[0].crop, items[0].box) == ((0, 16, 120, 64), (10, 4, 110, 44))
    assert ((items[0].picture()[..., 0] > 127) == block(10, 20, 110, 60)[16:64]).all()
    for split in ("val", "imagenet_val"):
        (item,) = open_photos(f"{tmp_path}:{split}").items
        assert (item.name, item.size(), item.viewpoint) == ("imagenet/n1_0.jpg", (48, 120), None)
    with pytest.raises(InputError, match="no part labels"):
        open_data(str(tmp_path))
    save(tmp_path / "Annotations/car_imagenet/n1.txt", "").rename(
        tmp_path / "Annotations/car_imagenet/n1.mat"
    )
    with pytest.raises(InputError, match=r"n1\.mat: not a MATLAB file"):
        open_any(str(tmp_path))


def test_pascal_part_in_the_voc_layout(tmp_path):
    wheel = struct_array({"part_name": "fwheel", "mask": WHEEL})
    objects = struct_array(
        {"class": "bicycle", "mask": block(10, 20, 110, 60), "parts": wheel},
        {"class": "bicycle", "mask": block(0, 0, 5, 80), "parts": np.zeros(0)},
    )
    for name in ("2008_1", "2008_2"):
        save(tmp_path / f"Annotations_Part/{name}.mat", {"anno": {"objects": objects}})
        save(tmp_path / f"VOCdevkit/VOC2010/JPEGImages/{name}.jpg")
    save(tmp_path / "VOCdevkit/VOC2010/ImageSets/Main/bicycle_val.txt", "2008_1 -1\n2008_2  1\n")
    data = open_data(f"{tmp_path}:val", "bicycle")
    assert data.parts[1:3] == ("body", "fwheel")
    assert [item.name for item in data.items] == ["2008_2_0.jpg"]
    expected = block(10, 20, 110, 60) + WHEEL + 255 * block(0, 0, 5, 80)
    np.testing.assert_array_equal(data.items[0].mask(), expected[16:64])


def test_real_pascal_part_keeps_licence_plates(shared):
    folder = shared / "data/format-pascalpart"
    sets = [open_data(str(folder), category) for category in ("car", "bus", "aeroplane")]
    assert list(map(len, sets)) == [5, 1, 1]
    objects = loadmat(folder / "2008_000939.mat")["anno"]["objects"][0, 0][0]
    (car,) = (thing for thing in objects if thing["class"][0] == "car")
    (plate,) = (part["mask"] for part in car["parts"][0] if part["part_name"][0] == "bliplate")
    assert (sets[0].items[0].mask() == sets[0].parts.index("bliplate")).sum() == plate.sum() > 0
