"""The search beside two PyTorch implementations, on the same features, candidates and steps.

    python benchmarks/search.py

Features are smooth random fields, and each photo is a warped, noisy copy of one candidate. The
search is exhaustive, in float32. Every side prepares the pool inside the timed call.
"""

import argparse
import os
import platform
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# PyTorch shares the accelerator.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import numpy as np
import torch
from jaxtyping import Float, Int
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from udapart_jax.matching import spline
from udapart_jax.matching.search import Search, match

Positions = Float[Tensor, "k h w 2"]
Cosines = Callable[[Positions], Float[Tensor, "k h w"]]
# Given the pool, a formulation gives, for each photo, the cosines as a function of the positions.
Formulation = Callable[[Float[Tensor, "k rows columns c"]], Callable[[Tensor], Cosines]]


def warping(pool: Float[Tensor, "k rows columns c"]) -> Callable[[Tensor], Cosines]:
    """The paper's formulation: warp the features, then compare them."""
    renders = normalize(pool, dim=-1).permute(0, 3, 1, 2).contiguous()

    def against(photo: Float[Tensor, "h w c"]) -> Cosines:
        cells = normalize(photo, dim=-1).permute(2, 0, 1).contiguous()

        def cosines(positions: Positions) -> Tensor:
            warped = grid_sample(renders, positions, align_corners=False)
            return (warped * cells).sum(1) * warped.square().sum(1).clamp_min(1e-12).rsqrt()

        return cosines

    return against


def correlating(pool: Float[Tensor, "k rows columns c"]) -> Callable[[Tensor], Cosines]:
    """Our algorithm, batched over the candidates."""
    count, rows, columns, _ = pool.shape
    renders = normalize(pool, dim=-1)
    a, b, c, d = renders[:, :-1, :-1], renders[:, :-1, 1:], renders[:, 1:, :-1], renders[:, 1:, 1:]
    pairs = [a * a, a * b, b * b, a * c, (a * d + b * c) / 2, b * d, c * c, c * d, d * d]
    products = torch.stack([pair.sum(-1) for pair in pairs]).flatten(2)
    corners = torch.tensor([0, 1, columns, columns + 1], device=pool.device)
    size = torch.tensor([columns, rows], device=pool.device)

    def quadratic(t: Tensor, terms: Tensor) -> Tensor:
        return torch.lerp(torch.lerp(terms[0], terms[1], t), torch.lerp(terms[1], terms[2], t), t)

    def against(photo: Float[Tensor, "h w c"]) -> Cosines:
        cells = normalize(photo, dim=-1).flatten(0, 1)
        volume = (cells @ renders.flatten(0, 2).T).view(len(cells), count, -1).transpose(0, 1)

        def cosines(positions: Positions) -> Tensor:
            index = ((positions.flatten(1, 2) + 1) * size - 1) / 2
            before = index.detach().floor().clamp_min(0).minimum(size - 2)
            u, v = (index - before).clamp(0, 1).unbind(-1)
            left, top = before.long().unbind(-1)
            a, b, c, d = volume.gather(2, (top * columns + left)[..., None] + corners).unbind(-1)
            dot = torch.lerp(torch.lerp(a, b, u), torch.lerp(c, d, u), v)
            terms = products.gather(2, (top * (columns - 1) + left).expand(9, -1, -1))
            square = quadratic(u, quadratic(v, terms.unflatten(0, (3, 3))))
            within = ((index > -1) & (index < size)).all(-1)
            return (dot * square.clamp_min(1e-12).rsqrt() * within).view(positions.shape[:-1])

        return cosines

    return against


def torch_search(
    formulation: Formulation,
    photos: Float[Tensor, "n h w c"],
    pool: Float[Tensor, "k rows columns c"],
    settings: Search,
) -> Float[np.ndarray, "n k"]:
    """Every candidate's score, by autograd and Adam, with no bending penalty and no pruning."""
    basis = torch.tensor(spline.basis(*photos.shape[1:3]), device=pool.device)
    start = torch.tensor(np.array(spline.identity()), device=pool.device)
    against, scores = formulation(pool), []
    for photo in photos:
        cosines = against(photo)
        anchors = start.repeat(len(pool), 1, 1).requires_grad_()
        adam = torch.optim.Adam([anchors], lr=settings.rate, maximize=True, fused=True)
        for step in range(settings.steps + 1):
            means = cosines(torch.einsum("hwa,kax->khwx", basis, anchors)).mean((1, 2))
            if step < settings.steps:
                adam.zero_grad()
                means.sum().backward()
                adam.step()
        scores.append(means.detach())
    return torch.stack(scores).cpu().numpy()


def planted(
    count: int, pool_shape: tuple[int, ...], grid: tuple[int, int], noise: float, seed: int = 0
) -> tuple[
    Float[np.ndarray, "n h w c"],
    Float[np.ndarray, "k rows columns c"],
    Int[np.ndarray, " n"],
    Float[np.ndarray, "n 25 2"],
]:
    """Photos, their pool, and the candidate and warp that each photo was made from."""
    rng = np.random.default_rng(seed)
    pool = gaussian_filter(rng.standard_normal(pool_shape, np.float32), (0, 1.5, 1.5, 0))
    pool += pool.mean(axis=0) * len(pool) ** 0.5  # Views of vehicles resemble one another.
    pool /= np.linalg.norm(pool, axis=-1, keepdims=True)
    sources = rng.integers(len(pool), size=count)
    moves = rng.normal(0, 0.04, (count, 1, 2)) + rng.normal(0, 0.03, (count, spline.ANCHORS, 2))
    warps = (0.85 * np.array(spline.identity()) + moves).astype(np.float32)
    positions = np.einsum("hwa,nax->nhwx", spline.basis(*grid), warps)
    renders = torch.tensor(pool[sources]).permute(0, 3, 1, 2)
    warped = grid_sample(renders, torch.tensor(positions), align_corners=False)
    clean = warped.permute(0, 2, 3, 1).numpy()
    photos = clean + rng.normal(0, noise * pool.std(), clean.shape)
    return np.ascontiguousarray(photos, np.float32), pool, sources, warps


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def spread(values: list[float], style: str) -> str:
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def hardware() -> str:
    if jax.default_backend() != "cpu":
        return jax.devices()[0].device_kind
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{name[1] if name else platform.machine()}, {torch.get_num_threads()} threads"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--photos", type=int, default=32, help="in each timed call")
    parser.add_argument("--slow-photos", type=int, default=2, help="for the paper's formulation")
    parser.add_argument("--candidates", type=int, default=24)
    parser.add_argument("--grid", type=int, nargs=2, default=(14, 20), metavar=("H", "W"))
    parser.add_argument("--channels", type=int, default=512)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()

    device = {"cpu": "cpu", "gpu": "cuda"}.get(jax.default_backend())
    if device is None or (device == "cuda" and not torch.cuda.is_available()):
        parser.error("PyTorch cannot use JAX's device: set JAX_PLATFORMS=cpu")
    torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")  # As JAX's.

    settings = Search(steps=args.steps)
    shape = (args.candidates, *args.grid, args.channels)
    photos, pool, sources, _ = planted(args.photos, shape, args.grid, noise=1)
    inputs = jax.device_put((photos, pool[None]))
    compiling, ours = timed(lambda: match.lower(*inputs, settings=settings).compile())
    scores = np.asarray(ours(*inputs).scores)[:, 0]
    print(f"{hardware()}; jax {jax.__version__}, torch {torch.__version__}")
    print(
        f"{args.candidates} candidates, {args.grid[0]}×{args.grid[1]}×{args.channels} features, "
        f"{args.steps} steps; median (least to most) of {args.repeats} paired runs"
    )
    print(
        f"ours: compiled in {compiling:.1f} s, "
        f"{ours.memory_analysis().temp_size_in_bytes / 1e6:.0f} MB of working memory, "
        f"finds the planted candidate for {(scores.argmax(1) == sources).sum()} of {args.photos}\n"
    )

    print("| PyTorch peer | its ms a photo | ours | ratio | same winner | largest score gap |")
    print("|---|---|---|---|---|---|")
    peers = [
        ("the paper's formulation", warping, min(args.slow_photos, args.photos)),
        ("correlation volume", correlating, args.photos),
    ]
    photos_there, pool_there = (torch.tensor(array, device=device) for array in (photos, pool))
    for name, formulation, count in peers:
        torch_search(formulation, photos_there[:1], pool_there, Search(steps=2))  # Warms it up.
        theirs_ms, ours_ms = [], []
        seen: dict[int, np.ndarray] = {}
        for repeat in range(args.repeats):
            chosen = (repeat * count + np.arange(count)) % args.photos
            work = partial(torch_search, formulation, photos_there[chosen], pool_there, settings)
            seconds, theirs = timed(work)
            theirs_ms.append(1e3 * seconds / count)
            ours_ms.append(1e3 * timed(lambda: np.asarray(ours(*inputs).scores))[0] / args.photos)
            seen.update(zip(chosen, theirs, strict=True))
        same = sum(row.argmax() == scores[photo].argmax() for photo, row in seen.items())
        gap = max(np.abs(row - scores[photo]).max() for photo, row in seen.items())
        ratios = [theirs / mine for theirs, mine in zip(theirs_ms, ours_ms, strict=True)]
        print(
            f"| {name} | {spread(theirs_ms, '.1f')} | {spread(ours_ms, '.2f')} "
            f"| {spread(ratios, '.1f')} | {same} of {len(seen)} | {gap:.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
