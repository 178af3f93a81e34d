"""Own models, on files built here. Boxes are placed in glTF's axes: x left, y up, z front."""

import base64
import io
import json
import os
import pickle
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from udapart_jax.cli.inspect_model import inspect_model
from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS, can_mirror
from udapart_jax.synthetic.imported import is_model, load_models
from udapart_jax.synthetic.imported.names import recognise
from udapart_jax.synthetic.imported.polygons import triangulate

CORNERS = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)]) / 2
QUADS = np.array(
    [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
)
# Centre and size. No name gives away the axes, and the whole is 4.5 long.
CART = {
    "body": ((0, 1, 0), (2, 1, 4)),
    "lamp": ((0, 1, 2.25), (1.6, 0.2, 0.5)),
    "wheel": ((0, 0.25, -1), (2, 0.5, 0.5)),
}
CART_CENTRES = {"body": (-0.25, 0, 1), "lamp": (2, 0, 1), "wheel": (-1.25, 0, 0.25)}
CART_PARTS = ("background", "body", "lamp", "wheel")


class NoStretch:
    def uniform(self, low, high, size):
        return np.ones(size)


def obj_text(boxes, keyword="o", *, backwards=False, turn=None):
    lines = []
    for k, (name, (centre, size)) in enumerate(boxes.items()):
        points = (CORNERS * size + centre) @ (np.eye(3) if turn is None else np.array(turn))
        lines += [f"v {x} {y} {z}" for x, y, z in points] + [f"{keyword} {name}"]
        lines += [f"f {a} {b} {c} {d}" for a, b, c, d in QUADS + (-8 if backwards else 8 * k + 1)]
    return "\n".join(lines) + "\n"


def gltf_tree(nodes, roots=None, materials=()):
    """One unit box a material, whose texture runs from back to front."""
    points = CORNERS[QUADS[:, [0, 1, 2, 0, 2, 3]].ravel()].astype("<f4")
    data = points.tobytes() + (0.9 * points[:, [2, 1]] + 0.5).tobytes()
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1}}
    primitives = [primitive | {"material": k} for k in range(len(materials))] or [primitive]
    uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": roots or list(range(len(nodes)))}],
        "nodes": nodes,
        "meshes": [{"primitives": [each]} for each in primitives],
        "materials": list(materials),
        "accessors": [
            {"bufferView": 0, "byteOffset": at, "componentType": 5126, "count": 36, "type": kind}
            for at, kind in ((0, "VEC3"), (points.nbytes, "VEC2"))
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "buffers": [{"byteLength": len(data), "uri": uri}],
    }


def nodes_of(boxes):
    return [{"name": n, "mesh": 0, "translation": c, "scale": s} for n, (c, s) in boxes.items()]


def cart_tree():
    return gltf_tree(nodes_of(CART))


def take_buffer(tree):
    return base64.b64decode(tree["buffers"][0].pop("uri").partition(",")[2])


def glb_bytes(tree):
    data, text = take_buffer(tree), json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(data), b"BIN\0") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def mesh_of(category):
    return next(iter(category.prototypes.values()))(NoStretch())


def points_of(mesh, chosen):
    among = np.array([chosen(surface) for surface in mesh.surfaces])[mesh.face_surface]
    return mesh.vertices[mesh.faces[among]].reshape(-1, 3)


def centres(category):
    mesh, found = mesh_of(category), {}
    for name in {surface.part for surface in mesh.surfaces}:
        if len(points := points_of(mesh, lambda surface, name=name: surface.part == name)):
            found[name] = tuple(((points.min(0) + points.max(0)) / 2).round(3).tolist())
    return found


CART_FILES = {
    "objects.obj": obj_text(CART),
    "groups.obj": obj_text(CART, "g"),
    "materials.obj": "mtllib lost.mtl\no Cube\n" + obj_text(CART, "usemtl"),
    "negative.obj": obj_text(CART, backwards=True),
    "millimetres.obj": obj_text(CART, turn=1000 * np.eye(3)),
    "slashes.obj": re.sub(r"(?<= )(\d+)(?=\s)", r"\1//1", obj_text(CART)) + "vn 0 1 0",
    "Wägel 車.OBJ": "\ufeff" + obj_text(CART).replace("\n", "\r\n").replace(" ", "\t"),
    "copies.obj": obj_text(CART | {"wheel.001": CART["wheel"], "wheel.002": CART["wheel"]}),
    "cart.gltf": "\ufeff" + json.dumps(cart_tree()),
    "CART.GLB": glb_bytes(cart_tree()),
}


@pytest.mark.parametrize("name", CART_FILES)
def test_every_export_gives_the_same_cart(tmp_path, name):
    category = load_models(write(tmp_path / name, CART_FILES[name]), None)
    assert category.parts == CART_PARTS
    assert centres(category) == CART_CENTRES


def test_instances_take_their_ancestors_transforms_and_names(tmp_path):
    nodes = [
        *nodes_of({"body": ((0, 0.5, 0), (1, 1, 4.5))}),
        {"name": "pod_left", "children": [2]},
        {"name": "Object_4", "mesh": 0, "translation": (1, 0.5, 1)},
        {"name": "pod_right", "children": [4], "scale": (-1, 1, 1)},
        {"name": "pod_right_0", "mesh": 0, "translation": (1, 0.5, 1)},
        {"name": "hidden", "mesh": 0, "scale": (0, 0, 0)},
    ]
    category = load_models(write(tmp_path / "a.gltf", gltf_tree(nodes, [0, 1, 3, 5])), None)
    expected = {"body": (0, 0, 0.5), "pod_left": (1, 1, 0.5), "pod_right": (1, -1, 0.5)}
    assert centres(category) == expected
    assert can_mirror(category.parts)


def test_a_hollow_polygon_is_not_filled():
    arch = np.array([(0, 0), (1, 0), (1, 2), (2, 2), (2, 0), (3, 0), (3, 3), (0, 3)], float)
    for start in range(len(arch)):
        outline = np.roll(np.pad(arch, ((0, 0), (0, 1))), start, axis=0)
        a, b, c = outline[triangulate(outline[None])[0].T]
        assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == 7


def test_mapping_sets_axes_splits_sides_and_leaves_out(tmp_path):
    z_up_facing_minus_x = [(0, -1, 0), (0, 0, 1), (-1, 0, 0)]
    boxes = CART | {"Ground [big]": ((0, -1, 0), (50, 1, 50))}
    model = write(tmp_path / "a.obj", obj_text(boxes, turn=z_up_facing_minus_x))
    mapping = """\ufeffup = "Z"\nfront = "-x"\nother = "shell"\n[parts]
        "light_{side}" = ["LA*"]\nrest = "w*"\ntyre = "wheel"\nbackground = ["ground [big]"]"""
    write(tmp_path / "a.mapping.toml", mapping)
    assert centres(load_models(model, None)) == {
        "shell": CART_CENTRES["body"],
        "tyre": CART_CENTRES["wheel"],
        "light_left": (2, 0.4, 1),
        "light_right": (2, -0.4, 1),
    }


def test_a_material_pattern_outranks_the_group(tmp_path):
    model = write(tmp_path / "a.obj", "o shell\n" + obj_text(CART, "usemtl"))
    write(tmp_path / "mapping.toml", '[parts]\nall = ["shell"]\nlight = ["material:lamp"]')
    assert centres(load_models(model, None))["light"] == CART_CENTRES["lamp"]


def test_names_give_away_the_axes(tmp_path):
    boxes = CART | {"Door_FL": ((1, 1, 1), (0.1,) * 3), "Door_FR": ((-1, 1, 1), (0.1,) * 3)}
    boxes |= {"Door_RL": ((1, 1, -1), (0.1,) * 3), "Door_RR": ((-1, 1, -1), (0.1,) * 3)}
    model = write(tmp_path / "a.obj", obj_text(boxes, turn=[(0, 1, 0), (0, 0, 1), (1, 0, 0)]))
    category = load_models(model, None)
    assert centres(category)["Door_FL"] == (0.75, 1, 1)
    assert not can_mirror(category.parts)


def test_sides_that_mirroring_would_confuse(tmp_path, caplog):
    pairs = [("pod_left", "pod_right"), ("Fin.L", "Fin.R"), ("Tür links", "Tür rechts")]
    boxes = {
        name: ((x, 1, z), (0.2,) * 3)
        for z, pair in enumerate(pairs)
        for name, x in zip(pair, (1, -1), strict=True)
    }
    parts = load_models(write(tmp_path / "a.obj", obj_text(CART | boxes)), None).parts
    assert {"fin_left", "fin_right"} < set(parts)
    assert "Tür links and Tür rechts face each other" in caplog.text


def test_built_in_parts_are_used_only_when_named_and_complete(tmp_path, caplog):
    boxes = dict(zip(("Frame", "Headlights", "RearWheels"), CART.values(), strict=True))
    model = write(tmp_path / "a.obj", obj_text(boxes))
    car = load_models(model, "car")
    assert car.parts == PARTS["car"]
    assert centres(car)["wheel_back_right"] == (-1.25, -0.5, 0.25)
    assert load_models(model, None).parts == ("background", *boxes)
    assert load_models(write(tmp_path / "b.obj", obj_text(CART)), "car").parts == CART_PARTS
    assert "not among the car parts: body, lamp" in caplog.text


def test_a_named_category_brings_its_camera(tmp_path):
    model = write(tmp_path / "a.obj", obj_text(CART))
    assert load_models(model, "aeroplane").airborne > load_models(model, "tractor").airborne


@pytest.mark.parametrize(
    ("category", "name", "label"),
    [
        ("car", "back_left_door", "door_back_left"),
        ("car", "left_quarter_window", "quarter_window_left"),
        ("car", "Rear_window", None),
        ("car", "Steering_wheel", None),
        ("car", "door", None),
        ("bus", "window_back_left_o_upper", "window_back_left"),
        ("bus", "license_plate_front", "licplate_front"),
        ("motorbike", "headlight_center", "headlight"),
        ("motorbike", "footrest_left_1", "frame"),
        ("motorbike", "cover_back", "cover_body"),
        ("aeroplane", "cockpit_right_3", "cockpit"),
        ("aeroplane", "misc", "body"),
        ("bicycle", "crank_arm_left_2", "crank_arm_left"),
        ("bicycle", "bicycle_pedals", "pedal_{side}"),
    ],
)
def test_recognised_names(category, name, label):
    assert recognise(name, category) == label


def test_a_folder_of_models_and_a_folder_of_parts(tmp_path):
    write(tmp_path / "fleet/one/scene.gltf", cart_tree())
    write(tmp_path / "fleet/two/scene.gltf", gltf_tree(nodes_of({"BODY": CART["body"]})))
    write(tmp_path / "fleet/two/._scene.gltf", b"\0\5")
    for name, box in CART.items():
        write(tmp_path / f"fleet/loose/{name}.obj", obj_text({"Cube": box}))
    fleet = load_models(tmp_path / "fleet", None)
    assert list(fleet.prototypes) == ["loose", "one", "two"]
    assert [part.lower() for part in fleet.parts] == list(CART_PARTS)
    assert centres(load_models(tmp_path / "fleet/loose", None)) == CART_CENTRES


@pytest.mark.parametrize("start", ["", "partobjs/car/1a", "models/car"])
def test_uda_parts_archive(tmp_path, start):
    half_turn = np.diag([-1, 1, -1])
    boxes = dict(zip(("roof", "front_license_plate", "left_mirror"), CART.values(), strict=True))
    for name, box in boxes.items():
        write(tmp_path / f"partobjs/car/1a/{name}.obj", obj_text({"m": box}, turn=half_turn))
    whole = obj_text(CART, "g", turn=half_turn)
    write(tmp_path / "models/car/1a/models/model_normalized.obj", whole)
    write(tmp_path / "models/car/1a/models/model_normalized.json", {"id": "1a", "max": [0.5]})
    lists = {name: list(range(8 * k, 8 * k + 8)) for k, name in enumerate(boxes)}
    write(tmp_path / "labels/car/1a.json", lists | {"trunk": []})
    category = load_models(tmp_path / start, "car" if start == "models/car" else None)
    assert category.parts == PARTS["car"]
    names = ("roof", "license_plate_front", "mirror_left")
    assert centres(category) == dict(zip(names, CART_CENTRES.values(), strict=True))


def test_plugin_labels_need_all_of_a_faces_vertices(tmp_path):
    write(tmp_path / "a.json", {"all": list(range(8)), "lid": [2, 3, 6, 7, 0]})
    found = centres(load_models(write(tmp_path / "a.obj", obj_text(CART)), None))
    assert found.keys() == {"all", "lid", "unlabelled"}
    assert found["lid"] == (-0.25, 0, 1.5)  # the top alone: vertex 0 completes no side


def two_colours():
    png = io.BytesIO()
    Image.fromarray(np.uint8([[(255, 0, 0), (0, 0, 255)]])).save(png, "png")
    return png.getvalue()


def test_paint_varies_glass_is_clear_and_textures_stay(tmp_path):
    materials = [
        {"name": "a", "pbrMetallicRoughness": {"baseColorFactor": [0, 1, 0, 1]}},
        {"alphaMode": "BLEND", "pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, 0.2]}},
        {"name": "c", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}},
    ]
    boxes = dict(zip(("body", "pane", "axle"), CART.values(), strict=True))
    nodes = [node | {"mesh": k} for k, node in enumerate(nodes_of(boxes))]
    tree = gltf_tree(nodes, materials=materials)
    tree |= {"textures": [{"source": 0}], "images": [{"uri": "Maps/my%20skin.PNG"}]}
    write(tmp_path / "maps/My Skin.png", two_colours())
    mesh = mesh_of(load_models(write(tmp_path / "a.gltf", tree), None))
    material = dict(mesh.surfaces)
    assert len(material["body"].colours) > 5 and material["body"].clear[1] == 0
    assert material["pane"].clear[0] > 0
    red = points_of(mesh, lambda s: s.part == "axle" and s.material.colours[0][0] > 0.9)
    assert (red[:, 0].min(), red[:, 0].max()) == pytest.approx((-1.5, -1.25), abs=0.02)


def test_every_file_is_in_the_key(tmp_path):
    home = tmp_path / "home"
    text = "mtllib C:\\art\\My Cart.MTL\nusemtl skin\n" + obj_text(CART)
    tree = cart_tree()
    data, tree["buffers"][0]["uri"] = take_buffer(tree), "b.bin"
    write(home / "b.gltf", tree)
    files = {
        "a.obj": text,
        "my cart.mtl": "newmtl skin\nKd 1 0 0\nmap_Kd -s 1 1 1 skin.png\n",
        "skin.png": two_colours(),
        "b.bin": data,
        "mapping.toml": 'up = "y"',
    }
    paths = [write(home / name, content) for name, content in files.items()]
    keys = [load_models(home, None).key]
    assert load_models(shutil.copytree(home, tmp_path / "moved"), None).key == keys[0]
    for path in paths:
        write(path, path.read_bytes() + b"\n")
        keys.append(load_models(home, None).key)
    assert len(set(keys)) == len(keys)


def test_builders_are_small_and_stretch(tmp_path):
    model = write(tmp_path / "a.obj", obj_text(CART))
    sent = pickle.dumps(load_models(model, None))
    model.unlink()
    build = pickle.loads(sent).prototypes["a"]
    one, other = (build(np.random.default_rng(seed)).vertices for seed in (0, 1))
    assert len(sent) < 1000 and one[:, 2].min() == 0
    assert 0 < np.abs(one - other).max() < 0.3


def changed(**members):
    return cart_tree() | members


def with_buffer(uri):
    return changed(buffers=[{"byteLength": 720, "uri": uri}])


CROWD = {f"bolt {k}": CART["lamp"] for k in range(255)}
HUGE = [{"count": 3 * 400_000}, {}]
BAD = [
    ({"a.fbx": "x"}, "a.fbx: no .glb, .gltf or .obj"),
    ({"a.obj": ""}, "a.obj: holds no faces"),
    ({"a.obj": "v 0 0 0\nv 1,5 0 0"}, "a.obj, line 2: cannot read 'v 1,5 0 0'"),
    ({"a.obj": "v 0 0 0\nf 1 2 3"}, "a.obj: a face refers to a vertex"),
    ({"a.obj": "v 0 0 0\nv 0 1 0\nv 1 0 0\nf 1 2 -4"}, "a.obj: a face refers to a vertex"),
    ({"a.obj": "v 0 0 0\nv 0 1 0\nv nan 0 0\nf 1 2 3"}, "a.obj: a vertex is not a finite"),
    ({"a.obj": obj_text(CROWD)}, "255 parts, and the limit is 254"),
    ({"a.obj": obj_text(CART), "a.json": {"lid": [24]}}, "a.json: lid lists a vertex outside"),
    ({"a.glb": glb_bytes(cart_tree())[:-9]}, "a.glb: cut short"),
    ({"a.gltf": "<html>"}, "a.gltf: not a valid glTF"),
    ({"a.gltf": changed(asset={"version": "1.0"})}, "a.gltf: glTF 1.0"),
    ({"a.gltf": changed(extensionsUsed=["KHR_draco_mesh_compression"])}, "uses Draco"),
    ({"a.gltf": changed(accessors=HUGE)}, "1,200,000 triangles, and the limit is 1,000,000"),
    ({"a.gltf": gltf_tree([{"children": [0]}])}, "its own ancestor"),
    ({"a.gltf": with_buffer("lost.bin")}, "a.gltf: its buffer lost.bin is missing"),
    ({"a.gltf": with_buffer("file:///lost.bin")}, "never fetched"),
]
BAD += [
    ({"a.gltf": cart_tree(), "mapping.toml": text}, f"mapping.toml: {message}")
    for text, message in [
        ("up = y", "not valid TOML"),
        ('frnt = "x"', "unknown key 'frnt'; did you mean front?"),
        ('up = "top"', "up is 'top'"),
        ('up = "x"\nfront = "-x"', "up (+x) and front (-x) lie along the same axis"),
        ('[parts]\nup = "z"', "move up above"),
        ("[parts]\nbody = 3", "body must be a list"),
        ('[parts]\n"a_{sides}" = "*"', "'a_{sides}' is no part name"),
        ('[parts]\nbody = "body"', "no pattern matches lamp, wheel"),
        ('other = "background"', "all is background"),
    ]
]


@pytest.mark.parametrize(("files", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_input_names_the_file_and_the_cause(tmp_path, files, message):
    model, *_ = (write(tmp_path / name, content) for name, content in files.items())
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        load_models(model, None)
    assert "\n" not in str(caught.value)


def test_is_model_without_heavy_imports(tmp_path):
    write(tmp_path / "data/photo.jpg", "")
    write(tmp_path / "data/._a.obj", "")
    assert not is_model(tmp_path / "data")
    assert is_model(write(tmp_path / "data/deep/a.GLB", "")) and is_model(tmp_path / "data")
    code = "import sys, udapart_jax.synthetic.imported; print({'jax', 'trimesh'} & {*sys.modules})"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"set()"
    )


def test_inspect_writes_a_mapping_that_changes_nothing_and_keeps_edits(tmp_path, capsys):
    boxes = dict(zip(('車体 "$a$"', "Cube", "Cube.001"), CART.values(), strict=True))
    model, mapping = write(tmp_path / "a.obj", obj_text(boxes)), tmp_path / "a.mapping.toml"
    before = centres(load_models(model, None))
    inspect_model(str(model), category=None, as_json=True, out=None)
    report = json.loads(capsys.readouterr().out)["models"][0]
    assert {row["name"]: row["faces"] for row in report["names"]} == dict.fromkeys(boxes, 12)
    assert Image.open(report["picture"]).width > 1000
    assert mapping.exists() and centres(load_models(model, None)) == before

    write(mapping, edited := '[parts]\nbox = "Cube*"\nlid = "misspelt"')
    inspect_model(str(model), category=None, as_json=False, out=None)
    said = capsys.readouterr().out
    assert "no pattern matches 車体" in said and "place nothing: misspelt" in said
    assert mapping.read_text() == edited


def test_real_bicycle(shared):
    found = centres(load_models(shared / "data/mesh-bicycle", None))
    assert len(found) == 16
    assert found["bicycle_helm"][0] > 0 > found["bicycle_seat"][0]
    assert found["bicycle_seat"][2] > found["bicycle_wheel_back"][2]


def test_real_car_with_the_manuals_mapping(shared, tmp_path):
    home = shutil.copytree(shared / "data/mesh-car", tmp_path / "car")
    home.chmod(0o755)
    manual = (Path(__file__).parents[1] / "docs/models.md").read_text(encoding="utf-8")
    write(home / "mapping.toml", re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    category = load_models(home, "car")
    found = centres(category)
    assert category.parts == PARTS["car"] and len(found) == 26
    for name, (x, y, _) in found.items():
        assert "left" not in name or y > 0, name
        assert "right" not in name or y < 0, name
        assert not re.match("head|hood|(wheel|bumper|windshield)_front", name) or x > 0, name
