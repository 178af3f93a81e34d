"""`udapart inspect DATA`: counts, problems by file, and plots."""

import json
from pathlib import Path
from typing import Any

from udapart_jax import cache
from udapart_jax.data.collection import listing, photo_digests, shared_photos
from udapart_jax.data.formats import open_any
from udapart_jax.data.tables import write_csv
from udapart_jax.data.viewpoints import viewpoint_row
from udapart_jax.evaluation.statistics import Statistics, measure, plot


def inspect_data(
    specs: list[str], *, category: str = "car", as_json: bool = False, out: Path | None = None
) -> None:
    """Describe each data set, and count the photos that the later ones share with the first.

    The folder `out` receives the plots and the first set's viewpoints as a CSV file.
    """
    collections = [open_any(spec, category) for spec in specs]
    measured = [(spec, measure(c)) for spec, c in zip(specs, collections, strict=True)]
    reports: list[dict[str, Any]] = [
        {"data": spec, "format": c.format, "parts": c.parts, "notes": c.notes, **vars(statistics)}
        for (spec, statistics), c in zip(measured, collections, strict=True)
    ]
    if len(specs) > 1:
        first = photo_digests(collections[0])
        for report, collection in zip(reports[1:], collections[1:], strict=True):
            report["shared_photos"] = shared_photos(first, collection)

    written = {}
    if (out or not as_json) and (figure := plot(measured)):
        folder = out or cache.root() / "inspect" / cache.digest(specs)
        written["Plots"] = folder / "statistics.png"
        with cache.replacing(written["Plots"]) as scratch:
            figure.savefig(scratch, dpi=120)
    if out and (rows := [viewpoint_row(i) for i in collections[0].items if i.viewpoint]):
        # Not `viewpoints.csv`: `out` may be the data set's own folder.
        written["Viewpoints"] = out / "inspected-viewpoints.csv"
        write_csv(written["Viewpoints"], rows)

    if as_json:
        print(json.dumps(reports if len(reports) > 1 else reports[0], indent=1))
        return
    for report, (spec, statistics) in zip(reports, measured, strict=True):
        print(f"{spec}: {report['format']}, {statistics.images} images")
        for line in (*_counts(statistics), *report["notes"], *_problems(statistics)):
            print(f"  {line}")
        if shared := report.get("shared_photos"):
            print(f"  photos that are also in {specs[0]}: {shared}")
    for what, path in written.items():
        print(f"{what}: {path}")


def _counts(s: Statistics) -> list[str]:
    lines = [f"sizes: {listing([f'{size} ({n})' for size, n in s.sizes.most_common()], 3)}"]
    if s.azimuths:
        lines.append(f"viewpoints: {s.azimuths.total()}")
    if s.parts_per_image:
        mean = sum(parts * n for parts, n in s.parts_per_image.items()) / s.readable
        lines.append(f"parts per image: {mean:.1f}; images with none: {s.parts_per_image[0]}")
        total = sum(s.pixels_per_part.values()) + s.ignored_pixels
        width = max(map(len, s.pixels_per_part))
        lines.append(f"{'part':<{width}}  images   pixels")
        for part, pixels in s.pixels_per_part.items():
            lines.append(f"{part:<{width}}  {s.images_per_part[part]:>6}  {pixels / total:>7.2%}")
        if s.ignored_pixels:
            lines.append(f"ignored pixels: {s.ignored_pixels / total:.2%}")
    return lines


def _problems(s: Statistics) -> list[str]:
    return [f"problems: {len(s.problems) or 'none'}", *(f"  {p['problem']}" for p in s.problems)]
