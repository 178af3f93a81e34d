"""Renders, written as labelled folders on every core.

A picture depends only on the seed and its number, so an interrupted folder can be completed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from ml_collections import ConfigDict
from PIL import Image

from udapart_jax import cache
from udapart_jax.data.labelled_folder import write_mask, write_parts
from udapart_jax.data.tables import write_csv
from udapart_jax.parts import BACKGROUND
from udapart_jax.progress import progress
from udapart_jax.synthetic import renderer
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.renderer import Render, Style
from udapart_jax.synthetic.scenery import Picture
from udapart_jax.synthetic.tracing import Tracer

# Building a mesh costs more than drawing it, so each shape is drawn a few times.
VIEWS_PER_SHAPE = 4
# Fewer pixels than this are drawn sooner than worker processes start.
PARALLEL_PIXELS = 2e6

Row = dict[str, Any]
Share = tuple[int, int]  # the i-th of n shares of the shapes


def style_of(config: ConfigDict) -> Style:
    """Where every vehicle is to be labelled, none may stand unlabelled in the background."""
    style = Style(**config.render.style)
    return replace(style, bystanders=0) if config.subjects == "all" else style


def render_numbers(settings: ConfigDict, category: Category) -> dict[str, range]:
    """The pictures of each split."""
    count = settings.count * (len(category.prototypes) if settings.per_prototype else 1)
    border = max(1, round(count * (1 - settings.test_share)))
    return {"train": range(border)} | ({"test": range(border, count)} if border < count else {})


def write_renders(
    folder: Path,
    category: Category,
    numbers: range,
    seed: int,
    style: Style,
    strips: Sequence[Picture] = (),
    share: Share | None = None,
) -> None:
    """Random views. `strips` are pieces of real scenes for the backgrounds."""
    names = list(category.prototypes)
    per_shape = int(np.clip(len(numbers) // (10 * len(names)), 1, VIEWS_PER_SHAPE))
    shapes = [
        {
            number: _row(
                number,
                names[shape % len(names)],
                *renderer.random_view(_generator(seed, number), category, style),
            )
            for number in numbers[shape * per_shape : (shape + 1) * per_shape]
        }
        for shape in range(-(-len(numbers) // per_shape))
    ]
    _write(folder, category, shapes, seed, style, strips, share, posed=False)


def pool_views(azimuths: int, elevations: Sequence[float]) -> list[tuple[float, float]]:
    return list(product((360 * n / azimuths for n in range(azimuths)), elevations))


def write_pool(
    folder: Path,
    category: Category,
    views: Sequence[tuple[float, float]],
    style: Style,
    share: Share | None = None,
) -> None:
    """Each prototype from each (azimuth, elevation).

    Neighbouring views show other individuals, so that a vote among them is over many shapes.
    """
    each = -(-len(views) // VIEWS_PER_SHAPE)
    rows = (
        [(n, _row(n, name, *view)) for n, view in enumerate(views, index * len(views))]
        for index, name in enumerate(category.prototypes)
    )
    shapes = [dict(own[first::each]) for own in rows for first in range(each)]
    alone = replace(style, bystanders=0, hidden=0, pairs=0, empty=0, free_aspect=True)
    _write(folder, category, shapes, 0, alone, (), share, posed=True)


def _row(number: int, prototype: str, azimuth: float, elevation: float) -> Row:
    angles = {"azimuth": round(float(azimuth), 2), "elevation": round(float(elevation), 2)}
    return {"file": f"{number:06d}.jpg", **angles, "prototype": prototype}


def _generator(seed: int, number: int, purpose: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, number, purpose])


def _mask_path(folder: Path, row: Row) -> Path:
    return (folder / "masks" / row["file"]).with_suffix(".png")


def _write(
    folder: Path,
    category: Category,
    shapes: list[dict[int, Row]],
    seed: int,
    style: Style,
    strips: Sequence[Picture],
    share: Share | None,
    posed: bool,
) -> None:
    """A `share` has no progress bar of its own."""
    if share and not (shapes := shapes[share[0] :: share[1]]):
        return
    rows = [row for _, row in sorted(pair for shape in shapes for pair in shape.items())]
    left = [s for s in shapes if not all(_mask_path(folder, row).exists() for row in s.values())]
    count = sum(map(len, left))

    def jobs() -> Iterator[Any]:
        for shape in left:
            # A worker is sent a few strips, not all of them.
            picks = _generator(seed, min(shape), 2).permutation(len(strips))[: 2 * len(shape)]
            some = [strips[pick] for pick in picks]
            yield joblib.delayed(_draw_shape)(folder, category, shape, seed, style, some, posed)

    workers = -1 if count * style.width * style.height > PARALLEL_PIXELS else 1
    # Idle workers hold memory, and would long outlive a command that is killed.
    in_workers = joblib.Parallel(workers, return_as="generator_unordered", idle_worker_timeout=5)
    with progress(None, None if share else "rendering", len(rows), len(rows) - count) as bar:
        for done in in_workers(jobs()):
            bar.update(done)
    write_csv(folder / "viewpoints.csv", rows)
    write_parts(folder, category.parts)


def _draw_shape(
    folder: Path,
    category: Category,
    rows: dict[int, Row],
    seed: int,
    style: Style,
    strips: Sequence[Picture],
    posed: bool,
) -> int:
    build = category.prototypes[rows[min(rows)]["prototype"]]
    shapes = _generator(seed, min(rows), 1)
    mesh = build(shapes)
    for _ in range(10 * posed):  # The pool shows vehicles without their riders.
        if any(surface.part == BACKGROUND for surface in mesh.surfaces):
            mesh = build(shapes)
    tracer = Tracer(mesh)
    drawn: list[Render] = []
    for number, row in rows.items():
        rng = _generator(seed, number)
        if posed:
            shot = renderer.posed_shot(tracer, row["azimuth"], row["elevation"], style)
        else:
            shot = renderer.random_shot(rng, tracer, category, style)
        render = renderer.render(rng, tracer, shot, category, style, strips, drawn)
        with cache.replacing(folder / "images" / row["file"]) as scratch:
            Image.fromarray(render.picture).save(scratch, quality=90)
        write_mask(_mask_path(folder, row), render.mask)
        if render.mask.any():
            drawn.append(render)
    return len(rows)
