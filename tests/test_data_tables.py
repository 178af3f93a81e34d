"""Viewpoint CSV files and label maps."""

import csv
import json

import pytest
from PIL import Image

from udapart_jax.data import pascal_part
from udapart_jax.data.collection import Viewpoint
from udapart_jax.data.formats import open_photos
from udapart_jax.data.label_map import load_label_map
from udapart_jax.data.tables import write_csv
from udapart_jax.data.viewpoints import with_viewpoints
from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS

CLEAN = "file,azimuth,elevation\na.jpg,22.5,-5\nsub/é b.jpg,270,10\n"
SEMICOLONS = "file;azimuth;elevation\r\na.jpg;22,5;-5\r\nsub/é b.jpg;270;10\r\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "photos/sub").mkdir(parents=True)
    for name in ("=1+1.jpg", "a.jpg", "sub/é b.jpg"):
        Image.new("RGB", (8, 8)).save(tmp_path / "photos" / name)

    def read(text=None, encoding="utf-8", count=3):
        if text is not None:
            (tmp_path / "views.csv").write_bytes(text.encode(encoding))
        photos = open_photos(str(tmp_path / "photos")).sample(count, 0)
        return with_viewpoints(photos, tmp_path / "views.csv").items

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (SEMICOLONS, "cp1252"),
        ("sep=;\n" + SEMICOLONS, "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("22.5", '"22,5"'), "utf-8"),
        (CLEAN.replace("file,azimuth", " File , AZIMUTH (deg)"), "utf-8"),
        (CLEAN.replace("\n", "\n,,\n\n"), "utf-8"),
        ("Cars, by azimuth\n\n" + CLEAN, "utf-8"),
        (CLEAN.replace("270", "-90"), "utf-8"),
        (CLEAN.replace("270", "−90°"), "utf-8"),
        (CLEAN.replace("sub/é", "photos\\sub\\e\u0301"), "utf-8"),
        (CLEAN.upper(), "utf-8"),
        (CLEAN.replace(".jpg", ""), "utf-8"),
        (CLEAN.replace("sub/é", "Photos/Sub/É"), "utf-8"),
        (CLEAN.replace("a.jpg", "C:\\Cars\\a.jpg").replace("sub/", "/mnt/cars/sub/"), "utf-8"),
    ],
)
def test_a_table_from_a_spreadsheet(read, text, encoding):
    viewpoints = [item.viewpoint for item in read(text, encoding)]
    assert viewpoints == [None, Viewpoint(22.5, -5), Viewpoint(270, 10)]


def test_a_name_that_fits_two_photos_is_refused_unless_it_is_exact(read, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "photos/a.png")
    assert [item.name for item in read("file,view\na.png,left\n", count=4) if item.viewpoint] == [
        "a.png"
    ]
    with pytest.raises(InputError, match=r"line 2: a could be a\.jpg, a\.png"):
        read("file,view\na,left\n", count=4)


def test_coarse_views_and_boxes(read):
    item = read("file,view,x0,y0,x1,y1\na.jpg,Left,1,2,7,6\n")[1]
    assert (item.viewpoint, item.box) == (Viewpoint(view="left"), (1, 2, 7, 6))


def test_a_row_left_blank_is_named(read, caplog):
    assert read(CLEAN.replace("22.5", ""))[1].viewpoint is None
    assert "no azimuth or view for a.jpg" in caplog.text


def test_rows_may_name_photos_outside_a_sample(read):
    (item,) = read(CLEAN + "=1+1.jpg,0,0\n", count=1)
    assert item.viewpoint is not None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "z.jpg,0,0\n", r"views\.csv, line 4: no photo is named 'z\.jpg'"),
        (CLEAN + "other/a.jpg,0,0\n", r"no photo is named 'other/a\.jpg'"),
        (CLEAN + "a.jpg,0,0\n", r"line 4: a\.jpg has an earlier row"),
        (CLEAN.replace("22.5", "22,5"), "line 2: more cells than columns"),
        (CLEAN.replace("22.5", "nan"), "line 2: the azimuth 'nan' is not a number"),
        (CLEAN.replace("-5", "200"), "line 2: the elevation 200"),
        ("file,view\na.jpg,top\n", "the view 'top' is not one of front"),
        ("file,angle\na.jpg,3\n", "needs an `azimuth` or a `view` column"),
        ("a.jpg,3\n", "no header row"),
        ("", "no header row"),
        ("file,view,x0,y0,x1,y1\na.jpg,left,5,5,2,2\n", "x0 < x1"),
        ('file,view,x0,y0,x1,y1\na.jpg,left,0,0,"1,200",9\n', "decimals or thousands"),
    ],
)
def test_a_bad_table_names_the_line(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_written_text_is_no_formula_and_reads_back(read, tmp_path):
    path = tmp_path / "views.csv"
    write_csv(path, [{"file": "=1+1.jpg", "azimuth": -10, "prototype": "'@van"}])
    assert list(csv.reader(path.read_text().splitlines()))[1] == ["'=1+1.jpg", "-10", "''@van"]
    assert (read()[0].viewpoint, read()[0].prototype) == (Viewpoint(350), "'@van")


MODEL = ("background", "wheel_left", "wheel_right", "roof")
DATA = ("background", "glass", "tyre")


def load(tmp_path, members):
    (tmp_path / "map.json").write_text(json.dumps(members))
    return load_label_map(str(tmp_path / "map.json"), MODEL, DATA)


def test_unlisted_parts_are_background(tmp_path):
    found = load(tmp_path, {"wheel": {"model": ["wheel_left", "wheel_right"], "data": ["tyre"]}})
    assert found.classes == ("background", "wheel")
    assert found.from_model[[0, 1, 2, 3, 255]].tolist() == [0, 1, 1, 0, 255]
    assert found.from_data[[0, 1, 2, 255]].tolist() == [0, 0, 1, 255]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"a": {"model": ["rof"], "data": []}}, "the model has no part 'rof'; did you mean 'roof'"),
        ({"a": {"model": ["roof"], "data": ["tire"]}}, "the data has no part 'tire'"),
        ({"a": {"model": ["roof"]}}, 'needs a list of names under "data"'),
        ({k: {"model": ["roof"], "data": []} for k in "ab"}, "'roof' is in both 'a' and 'b'"),
        ({k: {"model": [k], "data": []} for k in ("roof", "Roof")}, "'roof' is in both"),
        (["roof"], "must be"),
    ],
)
def test_bad_label_maps(tmp_path, members, cause):
    with pytest.raises(InputError, match=rf"map\.json: .*{cause}"):
        load(tmp_path, members)


def test_a_map_as_people_type_it(tmp_path):
    wheel = {"Model": ["Wheel left", "WHEEL-RIGHT"], "Data": ["Tyre "]}
    found = load(tmp_path, {"Background": {"model": [], "data": ["glass"]}, "wheel": wheel})
    assert found.classes == ("background", "wheel")
    assert (found.from_model[:4].tolist(), found.from_data[:3].tolist()) == (
        [0, 1, 1, 0],
        [0, 0, 1],
    )


@pytest.mark.parametrize(("other", "expected"), [([], [0, 1, 1]), (["Tyre"], [0, 1, 2])])
def test_two_spellings_in_the_data_are_one_part_unless_both_are_listed(tmp_path, other, expected):
    members = {"a": {"model": [], "data": ["tyre"]}, "b": {"model": [], "data": other}}
    (tmp_path / "map.json").write_text(json.dumps(members))
    found = load_label_map(tmp_path / "map.json", MODEL, ("background", "tyre", "Tyre"))
    assert found.from_data[:3].tolist() == expected


def test_a_class_listed_twice_is_refused(tmp_path):
    line = '"wheel": {"model": [], "data": []}'
    (tmp_path / "map.json").write_text(f"{{{line}, {line}}}")
    with pytest.raises(InputError, match=r"map\.json: listed more than once: wheel$"):
        load_label_map(tmp_path / "map.json", MODEL, DATA)


def test_without_a_map_names_must_agree():
    found = load_label_map(None, MODEL, ("background", "Roof", "wheel left", "wheel_right"))
    assert (found.classes, found.from_data[:4].tolist()) == (MODEL, [0, 3, 1, 2])
    with pytest.raises(InputError, match=r"the model lacks glass, tyre.*--label-map"):
        load_label_map(None, MODEL, DATA)


@pytest.mark.parametrize(
    ("category", "count"),
    [("car", 13), ("motorbike", 6), ("aeroplane", 6), ("bus", 13), ("bicycle", 7)],
)
def test_the_shipped_maps_cover_every_part(category, count):
    model, data = PARTS[category], pascal_part.PARTS[category]
    for spec in (f"pascal-part-{category}", None):
        found = load_label_map(spec, model, data)
        assert found.classes == data and len(data) == count + 1
        assert found.from_model[1 : len(model)].all()
