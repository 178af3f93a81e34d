"""Each backbone against PyTorch's, loaded from the same file."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from skimage.data import astronaut
from torch import nn
from transformers import Dinov2Config, Dinov2Model, ResNetConfig, ResNetModel

from udapart_jax import weights
from udapart_jax.errors import InputError
from udapart_jax.models import backbones

RESNETS = {
    "resnet18": {"depths": [2] * 4, "layer_type": "basic", "hidden_sizes": [64, 128, 256, 512]},
    "resnet50": {"depths": [3, 4, 6, 3]},
    "resnet101": {"depths": [3, 4, 23, 3]},
}
VGG16 = [64, 64, "pool", 128, 128, "pool", 256, 256, 256, "pool", 512, 512, 512, "pool"]


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def pictures(height, width):
    """A real picture, as we take it and as PyTorch does."""
    ours = astronaut()[None, : 3 * height : 3, : 3 * width : 3].astype(np.float32) / 255
    theirs = (ours - np.array([0.485, 0.456, 0.406])) / np.array([0.229, 0.224, 0.225])
    return ours, torch.tensor(theirs).float().permute(0, 3, 1, 2)


def assert_close(ours, theirs):
    theirs = theirs.permute(0, 2, 3, 1).numpy()
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, atol=2e-3 * theirs.std())


def published_name(name):
    """From transformers' name for a ResNet's tensor to torchvision's."""
    name = re.sub(r"encoder\.stages\.(\d)\.layers", lambda m: f"layer{int(m[1]) + 1}", name)
    for long, short, place in ("convolution", "conv", 0), ("normalization", "bn", 1):
        name = name.replace(f"embedder.embedder.{long}", f"{short}1")
        name = name.replace(f"shortcut.{long}", f"downsample.{place}")
        for index in range(3):
            name = name.replace(f"layer.{index}.{long}", f"{short}{index + 1}")
    return name


def torch_resnet(name, path):
    model, tensors = ResNetModel(ResNetConfig(**RESNETS[name])).eval(), load_file(path)
    state = model.state_dict()
    model.load_state_dict(
        state | {key: tensors[published_name(key)] for key in state if "num_batches" not in key}
    )
    return model


def dilate(resnet):
    """Output stride 16, with DeepLabv3's multi-grid."""
    for block, rate in zip(resnet.encoder.stages[3].layers, (2, 4, 8), strict=False):
        for layer in block.modules():
            if isinstance(layer, nn.Conv2d):
                layer.stride = (1, 1)
                if layer.kernel_size == (3, 3):
                    layer.dilation = layer.padding = (rate, rate)
    return resnet


def check_resnet(name, source):
    ours, theirs = pictures(144, 160)
    features = jax.jit(backbones.build(name).apply)(weights.load(name, source), ours)
    model = dilate(torch_resnet(name, weights.fetch(name, source)))
    stages = model(theirs, output_hidden_states=True).hidden_states
    assert features.deep.shape[1:3] == (9, 10)
    assert_close(features.deep, stages[4])
    assert_close(features.fine, stages[1])


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_pretrained_resnets(name):
    check_resnet(name, "")


def test_resnet101_with_random_weights(tmp_path):
    state = ResNetModel(ResNetConfig(**RESNETS["resnet101"])).state_dict()
    tensors = {
        published_name(key): value + 0.3 * torch.rand_like(value) if value.ndim == 1 else value / 2
        for key, value in state.items()
    }
    save_file(tensors, tmp_path / "model.safetensors")
    check_resnet("resnet101", str(tmp_path))


def test_without_multi_grid_every_second_cell_is_the_strided_resnets():
    ours, theirs = pictures(96, 128)
    model = backbones.build("resnet18").clone(multi_grid=False)
    features = jax.jit(model.apply)(weights.load("resnet18"), ours)
    original = torch_resnet("resnet18", weights.fetch("resnet18"))
    assert_close(features.deep[:, ::2, ::2], original(theirs).last_hidden_state)


def check_vgg16(model, source):
    ours, theirs = pictures(48, 80)
    features = jax.jit(backbones.build("vgg16").apply)(weights.load("vgg16", source), ours)
    assert_close(features.deep, model.features(theirs))


def torch_vgg16():
    layers, channels = [], 3
    for width in VGG16:
        if width == "pool":
            layers.append(nn.MaxPool2d(2))
        else:
            layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(layers[-2].weight)
            channels = width
    return nn.ModuleDict({"features": nn.Sequential(*layers)})


def test_vgg16_with_random_weights(tmp_path):
    model = torch_vgg16()
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    check_vgg16(model, str(tmp_path))


def check_dinov2(model, name, source, layers):
    ours, theirs = pictures(98, 154)
    backbone = backbones.build(name, layers=layers)
    features = jax.jit(backbone.apply)(weights.load(name, source), ours)
    states = model.eval()(theirs, output_hidden_states=True).hidden_states
    tokens = torch.cat([model.layernorm(states[layer][:, 1:]) for layer in layers], dim=-1)
    assert_close(features.deep, tokens.mT.unflatten(2, (7, 11)))


def test_pretrained_dinov2_small():
    model = Dinov2Model.from_pretrained(weights.HUB_NAMES["dinov2-small"])
    check_dinov2(model, "dinov2-small", "", (9, 12))


def test_dinov2_base_with_random_weights(tmp_path):
    # Its twelve blocks are alike, so two will do. The defaults are the base model's.
    model = Dinov2Model(Dinov2Config(num_hidden_layers=2, image_size=518, patch_size=14))
    for parameter in model.parameters():
        parameter += 0.03 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path)
    with pytest.MonkeyPatch.context() as patch:
        short = backbones.build("dinov2-base", layers=(1, 2))
        patch.setitem(backbones.BACKBONES, "dinov2-base", short)
        check_dinov2(model, "dinov2-base", str(tmp_path), (1, 2))


def test_dinov2_in_bfloat16_is_close_to_float32():
    variables, (picture, _) = weights.load("dinov2-small"), pictures(98, 154)
    exact, rough = (
        jax.jit(backbones.build("dinov2-small", dtype=dtype).apply)(variables, picture).deep
        for dtype in (jnp.float32, jnp.bfloat16)
    )
    assert rough.dtype == jnp.bfloat16
    assert np.linalg.norm(rough - exact) < 0.04 * np.linalg.norm(exact)


def test_dinov2_trains_in_bfloat16_on_every_platform():
    model, variables = backbones.build("tiny", dtype=jnp.bfloat16), weights.load("tiny")
    picture, _ = pictures(28, 42)
    slopes = jax.jit(jax.grad(lambda v: model.apply(v, picture).deep[..., 0].sum().astype(float)))
    query_and_key = slopes(variables)["params"]["blocks_0"]["qkv"]["kernel"][:, :64]
    assert (np.abs(query_and_key).max(axis=0) > 0).all()
    jax.export.export(slopes, platforms=["cuda", "tpu"])(variables)


def test_mistakes_are_named():
    with pytest.raises(InputError, match="choose from resnet18"):
        backbones.build("resnet34")
    with pytest.raises(InputError, match="layers 1 to 12"):
        backbones.build("dinov2-small", layers=(0, 12))
    with pytest.raises(ValueError, match="multiples of 14"):
        backbones.build("tiny").apply(weights.load("tiny"), pictures(32, 32)[0])
