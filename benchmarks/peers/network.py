"""Our DeepLabv3+ in PyTorch, layer for layer. tests/test_benchmarks.py checks that they agree."""

import re
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from flax.traverse_util import flatten_dict
from ml_collections import ConfigDict
from torch import Tensor, nn

from udapart_jax import weights
from udapart_jax.models import backbones
from udapart_jax.models.backbone_io import IMAGENET_MEAN, IMAGENET_STD
from udapart_jax.models.deeplab import STRIDE
from udapart_jax.models.dinov2 import PATCH, TRAINED_GRID, resampling
from udapart_jax.models.norms import GROUP_WIDTH
from udapart_jax.models.resnet import MULTI_GRID


def standardised(pixels: Tensor) -> Tensor:
    mean, std = (pixels.new_tensor(x, dtype=torch.float32) for x in (IMAGENET_MEAN, IMAGENET_STD))
    return (pixels / 255 - mean[:, None, None]) / std[:, None, None]


class ResNet(nn.Module):
    def __init__(self, name: str) -> None:
        import timm  # Late, so that the search's rows do without it.

        super().__init__()
        self.net = timm.create_model(name, output_stride=16, num_classes=0)
        for block, grid in zip(self.net.layer4, MULTI_GRID, strict=False):
            for layer in block.modules():
                if isinstance(layer, nn.Conv2d) and layer.kernel_size == (3, 3):
                    layer.dilation = layer.padding = (2 * grid, 2 * grid)
        self.channels = self.net.num_features, self.net.num_features // 8

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        net = self.net
        fine = net.layer1(net.maxpool(net.act1(net.bn1(net.conv1(x)))))
        return net.layer4(net.layer3(net.layer2(fine))), fine


class DINOv2(nn.Module):
    def __init__(self, name: str, layers: tuple[int, ...]) -> None:
        import timm

        super().__init__()
        ours, self.layers = backbones.BACKBONES[name], layers
        self.net = timm.models.VisionTransformer(
            *(PATCH * TRAINED_GRID, PATCH),
            embed_dim=ours.width,
            depth=ours.depth,
            num_heads=ours.heads,
            init_values=1.0,
            num_classes=0,
        )
        self.channels = ours.width * len(layers), 3 * STRIDE**2

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        net, patches = self.net, self.net.patch_embed.proj(x)
        side = patches.shape[-1]
        scale = _resampling(side).to(x.device)
        table = net.pos_embed[0, 1:].T.unflatten(1, (TRAINED_GRID, TRAINED_GRID))
        tokens = (patches.float() + scale @ table @ scale.T).flatten(2).mT
        first = (net.cls_token + net.pos_embed[:, :1]).expand(len(x), -1, -1)
        tokens, outputs = torch.cat([first, tokens], 1), []
        for number, block in enumerate(net.blocks, 1):
            tokens = block(tokens)
            if number in self.layers:
                outputs.append(net.norm(tokens[:, 1:]))
        spare = -x.shape[-1] % STRIDE
        blocks = F.pixel_unshuffle(F.pad(x, (0, spare, 0, spare), "replicate"), STRIDE)
        fine = blocks.unflatten(1, (3, -1)).transpose(1, 2).flatten(1, 2)
        return torch.cat(outputs, -1).mT.unflatten(2, (side, side)), fine


@torch.compiler.assume_constant_result
def _resampling(side: int) -> Tensor:
    return torch.tensor(resampling(TRAINED_GRID, side))


class DeepLab(nn.Module):
    """From pixels in 0..255 to logits at stride 4, for the settings `config.model`."""

    def __init__(self, settings: ConfigDict, classes: int) -> None:
        super().__init__()
        head, name = settings.head, settings.backbone
        self.backbone = ResNet(name) if "resnet" in name else DINOv2(name, settings.layers)
        self.rates, self.sub_cells, self.dropout = head.rates, head.sub_cells, head.dropout
        self.decoders = len(head.decoder_kernels)

        def layer(name: str, inputs: int, width: int, size: int = 1, rate: int = 1) -> None:
            conv = nn.Conv2d(inputs, width, size, 1, rate * (size // 2), rate, bias=False)
            batch = head.norm == "batch"
            norm = (
                nn.BatchNorm2d(width) if batch else nn.GroupNorm(width // GROUP_WIDTH, width, 1e-6)
            )
            self.add_module(name, nn.Sequential(conv, norm, nn.ReLU(inplace=True)))

        deep, fine = self.backbone.channels
        if head.neck:
            layer("neck", deep, head.neck)
            deep = head.neck + 2
        for name in ("point", "mean"):
            layer(name, deep, head.width)
        for rate in head.rates:
            layer(f"rate_{rate}", deep, head.width, 3, rate)
        layer("merge", (len(head.rates) + 2) * head.width, head.decoder_width * head.sub_cells**2)
        layer("fine", fine, head.fine_width)
        for index, size in enumerate(head.decoder_kernels):
            inputs = head.decoder_width + head.fine_width * (index == 0)
            layer(f"decoder_{index}", inputs, head.decoder_width, size)
        self.logits = nn.Conv2d(head.decoder_width, classes, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        x, fine = self.backbone(standardised(pixels))
        if hasattr(self, "neck"):
            x = self.neck(x)
            axis = torch.linspace(-2, 2, x.shape[-1], device=x.device)
            place = torch.stack(torch.meshgrid(axis, axis, indexing="ij")).to(x.dtype)
            x = torch.cat([x, place.expand(len(x), -1, -1, -1)], 1)
        branches = [self.point(x), *(getattr(self, f"rate_{rate}")(x) for rate in self.rates)]
        branches.append(self.mean(x.mean((2, 3), keepdim=True)).expand_as(branches[0]))
        x = self.merge(torch.cat(branches, 1))
        if self.sub_cells > 1:
            x = x.unflatten(1, (self.sub_cells**2, -1)).transpose(1, 2).flatten(1, 2)
            x = F.pixel_shuffle(x, self.sub_cells)
        x, fine = F.dropout(x, self.dropout, self.training), self.fine(fine)
        x = torch.cat([F.interpolate(x, fine.shape[2:], mode="bilinear").to(fine.dtype), fine], 1)
        for index in range(self.decoders):
            x = getattr(self, f"decoder_{index}")(x)
        return self.logits(x)

    def take(self, ours: dict[str, Any]) -> "DeepLab":
        """Load a run's weights."""
        state = self.state_dict()
        found = {
            (*("backbone",) * (path[0] == "frozen"), *path[2:]): value
            for path, value in flatten_dict(ours).items()
        }
        for path, value in found.items():
            name = weights.renamed(".".join(path[path[0] == "backbone" :]), weights.TIMM_NAMES)
            if path[0] == "backbone":
                name = f"backbone.net.{name}"
            else:
                name = re.sub(r"\.(Batch|Group)Norm\.0", ".1", name)
                name = re.sub(r"^(rate|decoder)\.", r"\1_", name)
                name = name if name in state else name.replace(".weight", ".0.weight")
            value = np.asarray(value)
            if path[-1] == "kernel":
                shape = state[name].shape
                value = value.reshape(*shape[2:], shape[1], shape[0])
                value = value.transpose(3, 2, 0, 1) if value.ndim == 4 else value.T
            state[name] = torch.tensor(value)
        self.load_state_dict(state)
        return self
