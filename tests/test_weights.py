import hashlib
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file

from udapart_jax import weights
from udapart_jax.errors import InputError


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """VGG16's first four blocks under their published names; each bias holds its layer's number."""
    widths = {0: 64, 2: 64, 5: 128, 7: 128, 10: 256, 12: 256, 14: 256, 17: 512, 19: 512, 21: 512}
    tensors, channels = {}, 3
    for layer, width in widths.items():
        tensors[f"features.{layer}.weight"] = np.ones((width, channels, 3, 3), np.float16)
        tensors[f"features.{layer}.bias"] = np.full(width, layer, np.float16)
        channels = width
    path = tmp_path_factory.mktemp("weights") / "vgg.safetensors"
    save_file(tensors, path)
    return path


@pytest.fixture
def point_hub(monkeypatch, tmp_path):
    """Sends the hub's client to a port on loopback, with an empty cache and no token."""

    def point(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    return point


@pytest.fixture
def hub(point_hub, saved):
    """A mock hub that answers with its `status`, and with the saved weights if that is 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = saved.read_bytes() if server.status == 200 else b""
            self.send_response(server.status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        point_hub(server.server_port)
        yield server
        server.shutdown()


def refusal(backbone, source=""):
    with pytest.raises(InputError) as caught:
        weights.load(backbone, str(source))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_a_file_or_its_folder_loads_as_float32(saved):
    for source in saved, saved.parent:
        layer = weights.load("vgg16", str(source))["params"]["features_17"]
        assert (layer["kernel"].shape, layer["kernel"].dtype) == ((3, 3, 256, 512), np.float32)
        np.testing.assert_array_equal(layer["bias"], 17)


def test_a_folder_must_single_out_one_file(saved, tmp_path):
    assert f"{tmp_path} holds no safetensors" in refusal("vgg16", tmp_path)
    for name in "a", "b":
        (tmp_path / f"{name}.safetensors").touch()
    assert f"{tmp_path} holds 2 safetensors" in refusal("vgg16", tmp_path)
    usual = shutil.copy(saved, tmp_path / "model.safetensors")
    assert weights.fetch("vgg16", str(tmp_path)) == usual


def test_missing_and_truncated_files_are_named(saved, tmp_path):
    path = tmp_path / "model.safetensors"
    assert f"no weights at {path}" in refusal("vgg16", path)
    path.write_bytes(saved.read_bytes()[:5000])
    assert f"{path} is not a readable safetensors file" in refusal("vgg16", path)


def test_another_architecture_is_refused(saved, tmp_path):
    assert f"{saved} does not hold resnet18 weights (it lacks" in refusal("resnet18", saved)
    narrow = load_file(saved) | {"features.5.bias": np.zeros(7, np.float16)}
    save_file(narrow, tmp_path / "model.safetensors")
    assert "features.5.bias has shape (7,)" in refusal("vgg16", tmp_path)


def test_the_fingerprint_follows_content_not_place(saved, tmp_path):
    copy = shutil.copy(saved, tmp_path / "copy.safetensors")
    original = weights.fingerprint("vgg16", str(saved))
    assert weights.fingerprint("vgg16", str(copy)) == original
    save_file(load_file(saved) | {"features.0.bias": np.ones(64, np.float16)}, copy)
    assert weights.fingerprint("vgg16", str(copy)) != original


def test_random_weights_are_the_same_every_time():
    first, second = (weights.load("tiny", "random")["params"]["pos_embed"] for _ in range(2))
    assert first.std() > 0
    np.testing.assert_array_equal(first, second)


def test_a_download_is_kept_for_when_the_hub_is_down(hub, saved):
    hub.status = 200
    assert weights.fetch("vgg16").read_bytes() == saved.read_bytes()
    hub.status = 503
    assert weights.fingerprint("vgg16") == weights.fingerprint("vgg16", str(saved))


@pytest.mark.parametrize(("status", "remedy"), [(403, "name"), (404, "name"), (503, "network")])
def test_a_refused_download_names_the_cause_and_a_remedy(hub, status, remedy):
    hub.status = status
    message = refusal("vgg16")
    assert f"{weights.HUB_NAMES['vgg16']} (HTTP {status}" in message
    assert f"check the {remedy}" in message


@pytest.mark.parametrize("listening", [False, True], ids=["absent", "silent"])
def test_a_hub_that_never_answers_is_given_up(point_hub, monkeypatch, listening):
    monkeypatch.setattr(weights, "HUB_TIMEOUT", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        point_hub(port.getsockname()[1])
        assert "check the network" in refusal("vgg16")
