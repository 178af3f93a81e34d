"""Each row's work in PyTorch: channels last, mixed precision, a fused optimiser, tuned threads."""

import shutil
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from ml_collections import ConfigDict
from scipy import ndimage
from torch import Tensor, nn

from benchmarks import workloads
from benchmarks.inputs import Setup
from benchmarks.peers import search as formulations
from benchmarks.peers.data import Augmented
from benchmarks.peers.network import DeepLab, standardised
from benchmarks.workloads import PARTS, Work
from udapart_jax.data.augment import Augment
from udapart_jax.data.labelled_folder import write_mask
from udapart_jax.data.views import WHOLE, pasted, squashed
from udapart_jax.evaluation.overlays import overlay
from udapart_jax.inference.predict import LABELS
from udapart_jax.inference.segmenter import LONG_EDGE
from udapart_jax.matching.locate import NEARLY
from udapart_jax.parts import IGNORE
from udapart_jax.threads import CORES, in_threads

torch.backends.cudnn.benchmark = True
torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")  # As JAX's.


class Installed(nn.Module):
    """segmentation_models.pytorch's DeepLabv3+. Its separable convolutions make it far lighter."""

    def __init__(self, settings: ConfigDict, classes: int) -> None:
        import segmentation_models_pytorch as smp

        super().__init__()
        self.net = smp.DeepLabV3Plus(
            "resnet50", encoder_weights=None, classes=classes, upsampling=1
        )

    def forward(self, pixels: Tensor) -> Tensor:
        side = pixels.shape[-1] // 16 * 16  # It takes no other sizes.
        return self.net(standardised(pixels[..., :side, :side]))


def search(setup: Setup, pool: str, formulation: str, compiled: bool) -> Work:
    count = setup.count(1, 8) if formulation == "warping" else workloads.searched(setup)
    photos, renders, sources, settings = workloads.search(setup, pool, count)
    low = getattr(torch, setup.precision)
    there = [torch.tensor(x, device=setup.device).to(low) for x in (photos, renders)]
    chunk, compiler = 1 if formulation == "warping" else setup.count(4, 128), _compiler(compiled)

    def work() -> int:
        way = getattr(formulations, formulation)
        scores = formulations.torch_search(way, *there, settings, chunk, compiler)
        assert (scores.argmax(axis=1) == sources).all(), "the search missed a planted render"
        return count

    return work


def step(setup: Setup, compiled: bool, installed: bool = False) -> Work:
    config, batch, steps = workloads.training(setup, from_files=False)
    update, fixed = _update(setup, config, compiled, installed), workloads.batch(config, batch)
    pixels, labels = (torch.tensor(x, device=setup.device) for x in fixed.values())

    def work() -> int:
        [update(pixels, labels) for _ in range(steps)][-1].item()
        return batch * steps

    return work


def joint(setup: Setup, compiled: bool, installed: bool = False) -> Work:
    config, batch, steps = workloads.training(setup, from_files=True)
    update = _update(setup, config, compiled, installed)
    augments = [Augment(**config.joint[name]) for name in workloads.AUGMENTS]
    loader = torch.utils.data.DataLoader(
        Augmented(setup.renders(), augments, config.model.size, batch, steps),
        batch,
        num_workers=CORES - 1 if setup.device == "cuda" else 0,  # A CPU has no core to spare.
        pin_memory=setup.device == "cuda",
        persistent_workers=setup.device == "cuda" and CORES > 1,
    )

    def work() -> int:
        for arrays in loader:
            loss = update(*(x.to(setup.device, non_blocking=True) for x in arrays))
        loss.item()
        return batch * steps

    return work


def predict(setup: Setup, network: str, compiled: bool, installed: bool = False) -> Work:
    """Our prediction, with our own readers and writers. Its choice of subjects is simpler."""
    config, photos = setup.config(network), setup.photos(workloads.predicted(setup))
    model = _model(setup, config, installed).eval().requires_grad_(False)
    logits, out = _compiler(compiled)(model), setup.own("predictions")
    size, zoom, batch = config.model.size, config.model.zoom, setup.count(2, 32)

    def look(pictures: list[np.ndarray], windows: list[np.ndarray], side: int) -> Tensor:
        crops = in_threads(lambda n: squashed(pictures[n], side, windows[n]), range(len(pictures)))
        pixels = torch.from_numpy(np.stack(list(crops))).to(setup.device).permute(0, 3, 1, 2)
        with _mixed_precision(setup):
            return logits(pixels).float().softmax(1)

    @torch.no_grad()
    def segment(items: list) -> list[tuple]:
        pictures = list(in_threads(lambda item: item.picture(LONG_EDGE), items))
        windows = [WHOLE] * len(items)
        seen = look(pictures, windows, size)
        if zoom:
            windows = [_window(mask) for mask in _subjects(seen)]
            close = look(pictures, windows, zoom)
            seen = torch.stack([_blended(*one) for one in zip(seen, close, windows, strict=True)])
        seen[:, 0] += ~torch.from_numpy(np.stack(_subjects(seen))).to(seen.device)
        labels = _compiler(compiled)(_labels)(seen, LABELS * size).cpu().numpy()
        return list(zip(items, pictures, labels, windows, strict=True))

    def write(found: tuple) -> None:
        item, picture, labels, window = found
        mask = pasted(labels, window, item.size())
        write_mask(out / f"{item.name}.png", mask)
        overlay(picture, mask, PARTS).save(out / item.name, quality=90)

    def work() -> int:
        shutil.rmtree(out, ignore_errors=True)
        batches = [photos.items[n : n + batch] for n in range(0, len(photos), batch)]
        found = in_threads(segment, batches, setup.count(1, 3), ahead=1)
        return len(list(in_threads(write, (one for some in found for one in some))))

    segment(photos.items[:batch])  # Compiles it, on one thread.
    return work


def _subjects(seen: Tensor) -> list[np.ndarray]:
    found = []
    for vehicle in (seen[:, 0] <= 0.5).cpu().numpy():
        regions = ndimage.label(ndimage.binary_dilation(vehicle))[0]
        areas = np.bincount(regions.ravel(), regions.ravel() > 0)
        found.append(areas[regions] >= NEARLY * areas.max())
    return found


def _window(mask: np.ndarray) -> np.ndarray:
    [(rows, columns)] = ndimage.find_objects(mask.astype(int))
    start, end = np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) / len(mask)
    return np.concatenate([start - 0.08 * (end - start), end + 0.08 * (end - start)]).clip(0, 1)


def _blended(far: Tensor, close: Tensor, window: np.ndarray) -> Tensor:
    x0, y0, x1, y1 = np.rint(window * far.shape[-1]).astype(int)
    far = F.interpolate(far[None, :, y0:y1, x0:x1], close.shape[1:], mode="bilinear")[0]
    return torch.lerp(close, far, float(np.sqrt(np.prod(window[2:] - window[:2])) / 3))


def _labels(seen: Tensor, side: int) -> Tensor:
    large = F.interpolate(seen.contiguous(memory_format=torch.channels_last), side, mode="bilinear")
    return torch.where(large[:, 0] > 0.5, 0, 1 + large[:, 1:].max(1).indices).byte()


def _update(setup: Setup, config: ConfigDict, compiled: bool, installed: bool) -> Callable:
    model, settings = _model(setup, config, installed), config.joint
    optimiser = torch.optim.SGD(
        model.parameters(), settings.rate, 0.9, weight_decay=settings.weight_decay, fused=True
    )

    @_compiler(compiled)
    def loss(pixels: Tensor, labels: Tensor) -> Tensor:
        with _mixed_precision(setup):
            logits = model(pixels.permute(0, 3, 1, 2))
        large = F.interpolate(logits.float(), labels.shape[1:], mode="bilinear")
        renders, photos = (
            F.cross_entropy(*half, ignore_index=IGNORE)
            for half in zip(large.chunk(2), labels.long().chunk(2), strict=True)
        )
        return renders + settings.weight * photos

    def update(pixels: Tensor, labels: Tensor) -> Tensor:
        optimiser.zero_grad()
        value = loss(pixels, labels)
        value.backward()
        optimiser.step()
        return value.detach()

    return update


def _model(setup: Setup, config: ConfigDict, installed: bool) -> nn.Module:
    torch.manual_seed(0)
    model = (Installed if installed else DeepLab)(config.model, len(PARTS))
    return model.to(setup.device, memory_format=torch.channels_last)


def _mixed_precision(setup: Setup) -> torch.autocast:
    return torch.autocast(setup.device, torch.bfloat16, enabled=setup.precision == "bfloat16")


@cache
def _compiler(compiled: bool) -> Callable:
    if not compiled:
        return lambda function: function
    # Freezing folds batch norm into the convolutions, and packs their weights, for inference.
    return cache(lambda f: torch.compile(f, dynamic=False, options={"freezing": True}))
