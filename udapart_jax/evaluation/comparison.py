"""Several runs' scores as a table and a plot."""

import re
from collections.abc import Sequence
from statistics import mean, stdev
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIRST = "variant", "seeds", "mIoU", "spread", "minutes"


class Result(NamedTuple):
    variant: str
    miou: float
    iou: dict[str, float]
    seconds: float


def rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    """For each variant, means over its seeds. The spread is their standard deviation."""
    table = []
    for variant in dict.fromkeys(result.variant for result in results):
        own = [result for result in results if result.variant == variant]
        scores = [result.miou for result in own]
        spread = round(stdev(scores), 2) if len(own) > 1 else None
        minutes = round(mean(result.seconds for result in own) / 60, 1)
        first = variant, len(own), round(mean(scores), 2), spread, minutes
        parts = {f"IoU {part}": round(mean(r.iou[part] for r in own), 1) for part in own[0].iou}
        table.append(dict(zip(FIRST, first, strict=True)) | parts)
    return table


def markdown(table: Sequence[dict[str, Any]], columns: Sequence[str]) -> str:
    def line(cells: Sequence[Any]) -> str:
        texts = ("" if cell is None else " ".join(str(cell).split()) for cell in cells)
        return "| " + " | ".join(re.sub(r"([\\|<>*`\[\]&])", r"\\\1", t) for t in texts) + " |\n"

    body = (line([row.get(name) for name in columns]) for row in table)
    return "".join([line(columns), line(["---"] * len(columns)), *body])


def plot(results: Sequence[Result]) -> "Figure":
    """A dot for each seed, and a bar at their mean."""
    from matplotlib.figure import Figure

    table = rows(results)
    variants = [row["variant"] for row in table]
    figure = Figure(figsize=(8, 1.2 + 0.35 * len(table)), layout="constrained")
    axes = figure.subplots()
    axes.scatter([r.miou for r in results], [variants.index(r.variant) for r in results], s=18)
    axes.scatter([row["mIoU"] for row in table], range(len(table)), 250, "black", marker="|")
    axes.set_yticks(range(len(table)), variants, parse_math=False)
    axes.set(xlabel="mIoU", ylim=(len(table) - 0.5, -0.5))
    axes.grid(axis="y", alpha=0.3)
    return figure
