"""The report's charts, as PNG files in memory."""

import io
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure

NOT_LOSSES = {"step", "phase", "images_per_second", "input_wait"}


def losses(records: Sequence[dict[str, Any]]) -> bytes:
    """A panel for each phase, from the lines of a metrics file."""
    phases = [(name, list(own)) for name, own in groupby(records, lambda record: record["phase"])]
    figure = Figure(figsize=(5.5, 2.6 * len(phases)), layout="constrained")
    for axes, (name, own) in zip(
        figure.subplots(len(phases), squeeze=False).flat, phases, strict=True
    ):
        names = [key for key in dict.fromkeys(k for r in own for k in r) if key not in NOT_LOSSES]
        steps = [record["step"] for record in own]
        lines = [
            axes.plot(steps, [r.get(key, np.nan) for r in own], ".-", ms=3)[0] for key in names
        ]
        for text in axes.legend(lines, names, fontsize=8).get_texts():
            text.set_parse_math(False)
        axes.set(title=f"{name} training", xlabel="step")
        axes.grid(alpha=0.3)
    return _png(figure)


def viewpoints(counts: Sequence[Sequence[float]]) -> bytes:
    """From (azimuth, photos) pairs. It is a plan of the vehicle, which points up."""
    azimuths, photos = np.array(counts).T
    figure = Figure(figsize=(4, 4), layout="constrained")
    axes: Any = figure.add_subplot(projection="polar", theta_offset=np.pi / 2)
    axes.bar(np.radians(azimuths), photos, width=np.radians(min(20, 300 / len(photos))))
    axes.set_thetagrids((0, 90, 180, 270), ("front", "left", "back", "right"))
    return _png(figure)


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str]) -> bytes:
    shares = np.array(counts) / np.sum(counts, axis=1, keepdims=True).clip(1)
    classes = [name if len(name) < 25 else f"{name[:23]}…" for name in classes]
    side = 3 + 0.17 * len(classes)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    # Mistakes are a few percent, which a linear scale would hide.
    image = axes.imshow((100 * shares).clip(1), cmap="Blues", norm="log", vmin=1, vmax=100)
    figure.colorbar(image, label="% of the true class", shrink=0.6, format="%g")
    axes.set_xticks(range(len(classes)), classes, rotation=90, size=8, parse_math=False)
    axes.set_yticks(range(len(classes)), classes, size=8, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=120)
    return buffer.getvalue()
