"""A data set in numbers and plots: parts per image, pixels per part, azimuths."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Int

from udapart_jax.data.collection import Collection, Item
from udapart_jax.data.labelled_folder import MaskOnly
from udapart_jax.data.viewpoints import VIEWS
from udapart_jax.errors import InputError
from udapart_jax.parts import IGNORE
from udapart_jax.progress import progress
from udapart_jax.threads import in_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

AZIMUTH_STEP = 30


@dataclass
class Statistics:
    """Counts over the items that could be read; `problems` names the others.

    Parts per image leave out background. Azimuths are counted by the nearest multiple of 30.
    """

    images: int = 0
    readable: int = 0
    sizes: Counter[str] = field(default_factory=Counter)
    parts_per_image: Counter[int] = field(default_factory=Counter)
    pixels_per_part: dict[str, int] = field(default_factory=dict)
    images_per_part: dict[str, int] = field(default_factory=dict)
    ignored_pixels: int = 0
    azimuths: Counter[int] = field(default_factory=Counter)
    problems: list[dict[str, str]] = field(default_factory=list)


def measure(collection: Collection) -> Statistics:
    """Read every photo and mask once."""
    result = Statistics(images=len(collection))
    pixels, images = np.zeros((2, 256), np.int64)
    looked = progress(in_threads(_look, collection.items), "Inspecting", len(collection))
    for found, item in zip(looked, collection.items, strict=True):
        if isinstance(found, InputError):
            result.problems.append({"file": item.name, "problem": str(found)})
            continue
        result.readable += 1
        size, counts = found
        result.sizes[size] += 1
        if counts is not None:
            pixels += counts
            images += counts > 0
            shown = int(np.count_nonzero(counts[1:IGNORE]))
            result.parts_per_image[shown] += 1
            if counts[IGNORE] and not shown:
                cause = f"{item.name}: its mask holds no part, only background and 255 (ignore)"
                result.problems.append({"file": item.name, "problem": cause})
        if viewpoint := item.viewpoint:
            azimuth = (
                VIEWS[viewpoint.view]
                if viewpoint.view and viewpoint.azimuth is None
                else viewpoint.azimuth
            )
            result.azimuths[int((azimuth or 0) / AZIMUTH_STEP + 0.5) * AZIMUTH_STEP % 360] += 1
    for index, name in enumerate(collection.parts or ()):
        result.pixels_per_part[name] = int(pixels[index])
        result.images_per_part[name] = int(images[index])
    result.ignored_pixels = int(pixels[IGNORE])
    return result


def plot(sets: Sequence[tuple[str, Statistics]]) -> "Figure | None":
    """The named sets side by side, or None if none has labels or viewpoints."""
    from matplotlib.figure import Figure

    labelled = any(s.parts_per_image for _, s in sets)
    top = ["count"] * labelled + ["azimuth"] * any(s.azimuths for _, s in sets)
    if not top:
        return None
    rows = [top, ["pixels"] * len(top)] if labelled else [top]
    figure = Figure(figsize=(11, 4 * len(rows)), layout="constrained")
    axes = figure.subplot_mosaic(rows)  # type: ignore[arg-type]
    if labelled:
        counts = [s.parts_per_image for _, s in sets]
        _bars(axes["count"], range(max(max(c, default=0) for c in counts) + 1), _percent(counts))
        axes["count"].set(title="Parts per image", xlabel="parts", ylabel="% of images")
        means = [_mean_pixels(s) for _, s in sets]
        _bars(axes["pixels"], list(dict.fromkeys(part for m in means for part in m)), means)
        axes["pixels"].set(title="Pixels per part", ylabel="mean pixels, where it shows")
        axes["pixels"].set(yscale="log", ylim=(1, None))
        axes["pixels"].tick_params("x", labelrotation=90)
    if "azimuth" in axes:
        shares = _percent([s.azimuths for _, s in sets])
        _bars(axes["azimuth"], range(0, 360, AZIMUTH_STEP), shares)
        axes["azimuth"].set(title="Azimuth", xlabel="degrees (0 front, 90 left side)")
        axes["azimuth"].set(ylabel="% of images")
    names = [f"{name} ({s.readable} images)".replace("$", r"\$") for name, s in sets]
    figure.legend(
        [bars[0] for bars in axes[top[0]].containers],
        names,
        loc="outside upper center",
        frameon=False,
    )
    return figure


def _look(item: Item) -> tuple[str, Int[np.ndarray, " 256"] | None] | InputError:
    """The item's size and the pixels of each mask value, or what is wrong with it."""
    try:
        if not isinstance(item, MaskOnly):
            item.picture(64)
        height, width = item.size()
        counts = np.bincount(item.mask().ravel(), minlength=256) if item.labels else None
    except InputError as error:
        return error
    return f"{width}x{height}", counts


def _mean_pixels(s: Statistics) -> dict[str, float]:
    parts = list(s.pixels_per_part)[1:]
    return {part: s.pixels_per_part[part] / max(s.images_per_part[part], 1) for part in parts}


def _percent(counts: Sequence[Counter[int]]) -> list[dict[int, float]]:
    return [{key: 100 * n / count.total() for key, n in count.items()} for count in counts]


def _bars(axes: "Axes", keys: Sequence[int | str], sets: Sequence[dict]) -> None:
    width = 0.8 / len(sets)
    for i, values in enumerate(sets):
        shift = (i - (len(sets) - 1) / 2) * width
        axes.bar(np.arange(len(keys)) + shift, [values.get(key, 0) for key in keys], width)
    axes.set_xticks(range(len(keys)), map(str, keys), fontsize=8, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
