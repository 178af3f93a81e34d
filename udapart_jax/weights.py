"""Pretrained backbones, from the Hugging Face hub or from local safetensors files.

A `source` is "" for the backbone's usual weights, a hub name, a file, a folder, or "random".
Tensors may be named as in timm and torchvision or, for DINOv2, as in transformers.
"""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError, safe_open

from udapart_jax import cache
from udapart_jax.errors import InputError
from udapart_jax.models import backbones
from udapart_jax.progress import log

HUB_NAMES = {
    "resnet18": "timm/resnet18.tv_in1k",
    "resnet50": "timm/resnet50.tv_in1k",
    "resnet101": "timm/resnet101.tv_in1k",
    "vgg16": "timm/vgg16.tv_in1k",
    "dinov2-small": "facebook/dinov2-small",
    "dinov2-base": "facebook/dinov2-base",
}
FILE_NAME = "model.safetensors"
FOLDER_VARIABLE = "UDAPART_WEIGHTS"  # names what `udapart fetch` wrote
HUB_TIMEOUT = 10  # Seconds for the hub's first answer.

# Rewrites, applied in order, from a Flax variable's dotted path to its name in timm.
TIMM_NAMES = (
    (r"_(\d+)\.", r".\1."),
    (r"\.(kernel|scale)$", ".weight"),
    (r"\.(mean|var)$", r".running_\1"),
    (r"\.(qkv|proj)\.", r".attn.\1."),
    (r"\.(fc\d)\.", r".mlp.\1."),
    (r"\.(ls\d)$", r".\1.gamma"),
    (r"^patch_embed", "patch_embed.proj"),
)
# And from there to its name in transformers.
TRANSFORMERS_NAMES = (
    (r"^cls_token", "embeddings.cls_token"),
    (r"^pos_embed", "embeddings.position_embeddings"),
    (r"^patch_embed\.proj", "embeddings.patch_embeddings.projection"),
    (r"^blocks", "encoder.layer"),
    (r"attn\.qkv", "attention.attention.qkv"),
    (r"attn\.proj", "attention.output.dense"),
    (r"ls(\d)\.gamma", r"layer_scale\1.lambda1"),
    (r"^norm", "layernorm"),
)


def load(backbone: str, source: str = "") -> dict[str, Any]:
    """The variables of `backbones.build(backbone)`, as float32 NumPy arrays."""
    path = fetch(backbone, source)
    model, side = backbones.build(backbone), backbones.stride(backbone)
    blank = jax.ShapeDtypeStruct((1, side, side, 3), jnp.float32)
    wanted = flatten_dict(jax.eval_shape(model.init, jax.random.key(0), blank))
    if path is None:
        return unflatten_dict(_random(wanted))
    with _opened(path) as file:
        try:
            return unflatten_dict(_read(file, wanted))
        except LookupError as error:
            raise InputError(
                f"{source or path} does not hold {backbone} weights ({error}): "
                f"choose the backbone that it is for, or use {HUB_NAMES[backbone]}"
            ) from None


def fetch(backbone: str, source: str = "") -> Path | None:
    """The weights' file, downloaded if need be; None for random weights."""
    backbones.build(backbone)
    if source == "random" or backbone not in HUB_NAMES:
        return None
    if not source and (fetched := os.environ.get(FOLDER_VARIABLE)):
        source = str(Path(fetched).expanduser().absolute() / backbone)
    source = source or HUB_NAMES[backbone]
    place = Path(source).expanduser()
    if place.exists():
        path = _file_in(place) if place.is_dir() else place
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and place.suffix != ".safetensors":
        path = _from_hub(source, backbone)
    else:
        raise InputError(
            f"no weights at {source}: give a safetensors file, its folder, "
            f"or a hub name such as {HUB_NAMES[backbone]}"
        )
    with _opened(path):
        return path


def fingerprint(backbone: str, source: str = "") -> str:
    """A key for the weights' content, the same wherever they lie."""
    path = fetch(backbone, source)
    if path is None:
        return cache.digest(backbone, "random")
    # The hub's cache names each file by its SHA-256, which saves reading it.
    name = path.resolve().name
    known = re.fullmatch("[0-9a-f]{64}", name)
    return cache.digest(backbone, cache.digest([name]) if known else cache.file_digest([path]))


def _file_in(folder: Path) -> Path:
    files = sorted(folder.glob("*.safetensors"))
    if folder / FILE_NAME in files:
        return folder / FILE_NAME
    if len(files) != 1:
        raise InputError(
            f"{folder} holds {len(files) or 'no'} safetensors files: "
            f"put the weights there as {FILE_NAME}, or give the path of one file"
        )
    return files[0]


def _from_hub(name: str, backbone: str) -> Path:
    import huggingface_hub as hub  # Slow to import, and local weights do without it.

    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)
    try:
        if isinstance(present := hub.try_to_load_from_cache(name, FILE_NAME), str):
            return Path(present)
        # Asked once first, as the download itself retries an absent hub for a long time.
        found = hub.get_hf_file_metadata(hub.hf_hub_url(name, FILE_NAME), timeout=HUB_TIMEOUT)
        log.info("downloading %s (%.0f MB)", name, (found.size or 0) / 1e6)
        return Path(hub.hf_hub_download(name, FILE_NAME))
    except Exception as error:  # The hub's HTTP library, and so its errors, vary by version.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            cause = f"HTTP {status}: it is no local path, and the hub has no public {FILE_NAME}"
            remedy = "check the name"
        else:
            cause = f"HTTP {status}" if status else _first_line(error)
            remedy = "check the network, HF_ENDPOINT and HF_HUB_OFFLINE"
        raise InputError(
            f"cannot download the weights {name} ({cause}): {remedy}, "
            f"or give a local folder that holds their {FILE_NAME} with --set weights.{backbone}=DIR"
        ) from None
    finally:
        hub_log.setLevel(level)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "np") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise InputError(
            f"{path} is not a readable safetensors file ({_first_line(error)}): "
            "delete it and download it again"
        ) from None


def renamed(name: str, rules: tuple[tuple[str, str], ...]) -> str:
    for pattern, replacement in rules:
        name = re.sub(pattern, replacement, name)
    return name


def _read(file: Any, wanted: dict[tuple[str, ...], Any]) -> dict[tuple[str, ...], np.ndarray]:
    """Only the wanted tensors, in Flax's layout. Raises LookupError for another architecture."""
    names = set(file.keys())

    def tensor(name: str) -> np.ndarray:
        if name in names:
            return file.get_tensor(name)
        if "attention.qkv" in name:
            return np.concatenate(
                [tensor(name.replace("qkv", n)) for n in ("query", "key", "value")]
            )
        raise LookupError(f"it lacks {name}")

    variables = {}
    for path, blank in wanted.items():
        name = renamed(".".join(path[1:]), TIMM_NAMES)
        if "embeddings.cls_token" in names:
            name = renamed(name, TRANSFORMERS_NAMES)
        value = tensor(name)
        shape = value.shape
        if path[-1] == "kernel":
            value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value.T
            if blank.ndim == 2:  # The patch embedding is published as a convolution.
                value = value.reshape(-1, shape[0])
        if value.shape != blank.shape:
            raise LookupError(f"{name} has shape {shape}")
        variables[path] = np.ascontiguousarray(value, np.float32)
    return variables


def _random(wanted: dict[tuple[str, ...], Any]) -> dict[tuple[str, ...], np.ndarray]:
    """Drawn by NumPy, which compiles nothing and gives the same on every device."""
    rng = np.random.default_rng(0)

    def draw(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name in ("bias", "mean"):
            return np.zeros(shape)
        if len(shape) == 1:
            return np.ones(shape)
        return rng.normal(0, np.prod(shape[:-1]) ** -0.5 if name == "kernel" else 0.02, shape)

    return {path: draw(path[-1], blank.shape).astype(np.float32) for path, blank in wanted.items()}
