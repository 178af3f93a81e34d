"""The search in PyTorch, two ways."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import grid_sample, normalize

from udapart_jax.matching import spline
from udapart_jax.matching.search import Search

# Each photo's mean cosine with each candidate, given where its cells land in them.
Scores = Callable[[Float[Tensor, "n k h w 2"]], Float[Tensor, "n k"]]
# Given the pool, and a way to compile, a formulation gives that function for some photos.
Formulation = Callable[[Tensor, Callable], Callable[[Float[Tensor, "n h w c"]], Scores]]


def warping(pool: Float[Tensor, "k rows columns c"], compiled: Callable) -> Callable:
    """The paper's formulation: warp the features, then compare them."""
    renders = normalize(pool.float(), dim=-1).to(pool.dtype).permute(0, 3, 1, 2).contiguous()

    def against(photos: Float[Tensor, "n h w c"]) -> Scores:
        cells = normalize(photos.float(), dim=-1).to(pool.dtype).permute(0, 3, 1, 2).contiguous()
        return lambda positions: torch.stack(
            [compiled(_warped_scores)(renders, *one) for one in zip(cells, positions, strict=True)]
        )

    return against


def warped_cosines(renders: Tensor, cells: Tensor, positions: Tensor) -> Float[Tensor, "k h w"]:
    """For cells of unit length, channels first."""
    warped = grid_sample(renders.to(positions.dtype), positions, align_corners=False)
    return (warped * cells).sum(1) * warped.square().sum(1).clamp_min(1e-12).rsqrt()


def _warped_scores(*inputs: Tensor) -> Tensor:
    return warped_cosines(*inputs).mean((1, 2))


def correlating(pool: Float[Tensor, "k rows columns c"], compiled: Callable) -> Callable:
    """Our algorithm, batched over photos and candidates."""
    renders = normalize(pool.float(), dim=-1)
    a, b, c, d = renders[:, :-1, :-1], renders[:, :-1, 1:], renders[:, 1:, :-1], renders[:, 1:, 1:]
    pairs = [a * a, a * b, b * b, a * c, (a * d + b * c) / 2, b * d, c * c, c * d, d * d]
    products = torch.stack([pair.sum(-1) for pair in pairs]).flatten(2)
    flat = renders.flatten(0, 2).to(pool.dtype)

    def against(photos: Float[Tensor, "n h w c"]) -> Scores:
        cells = normalize(photos.float(), dim=-1).flatten(1, 2).to(pool.dtype)
        volume = (cells @ flat.T).unflatten(2, (len(pool), -1)).transpose(1, 2)
        return partial(compiled(_correlated_scores), volume, products, *pool.shape[1:3])

    return against


def _correlated_scores(
    volume: Tensor, products: Tensor, rows: int, columns: int, positions: Tensor
) -> Tensor:
    def located(position: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
        index = ((position + 1) * size - 1) / 2
        before = index.detach().floor().clamp(0, size - 2)
        return before.long(), (index - before).clamp(0, 1), (index > -1) & (index < size)

    def quadratic(t: Tensor, terms: Tensor) -> Tensor:
        return torch.lerp(torch.lerp(terms[0], terms[1], t), torch.lerp(terms[1], terms[2], t), t)

    x, y = positions.flatten(2, 3).unbind(-1)
    (left, u, within_x), (top, v, within_y) = located(x, columns), located(y, rows)
    first = (top * columns + left)[..., None]
    a, b, c, d = (volume.gather(3, first + n)[..., 0].float() for n in (0, 1, columns, columns + 1))
    dot = torch.lerp(torch.lerp(a, b, u), torch.lerp(c, d, u), v)
    squares = (top * (columns - 1) + left).expand(9, -1, -1, -1)
    terms = products[:, None].expand(-1, len(x), -1, -1).gather(3, squares)
    square = quadratic(u, quadratic(v, terms.unflatten(0, (3, 3))))
    return (dot * square.clamp_min(1e-12).rsqrt() * within_x * within_y).mean(-1)


def torch_search(
    formulation: Formulation,
    photos: Float[Tensor, "n h w c"],
    pool: Float[Tensor, "k rows columns c"],
    settings: Search,
    chunk: int = 1,
    compiled: Callable = lambda function: function,
) -> Float[np.ndarray, "n k"]:
    """Every candidate's score, by autograd and Adam, with no bending penalty and no pruning."""
    basis = torch.tensor(spline.basis(*photos.shape[1:3]), device=pool.device)
    start = torch.cartesian_prod(*[torch.linspace(-1, 1, spline.SIDE)] * 2).flip(1).to(pool.device)
    against, found = formulation(pool, compiled), []
    for some in photos.split(chunk):
        scores = against(some)
        anchors = start.repeat(len(some), len(pool), 1, 1).requires_grad_()
        adam = torch.optim.Adam([anchors], lr=settings.rate, maximize=True, fused=True)
        for step in range(settings.steps + 1):
            means = scores(torch.einsum("hwa,nkax->nkhwx", basis, anchors))
            if step < settings.steps:
                adam.zero_grad()
                means.sum().backward()
                adam.step()
        found.append(means.detach())
    return torch.cat(found).cpu().numpy()
