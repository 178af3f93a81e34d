"""A run's report: one page, with no script, beside the pictures that it shows."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from udapart_jax.config import flattened
from udapart_jax.inference.run_folder import RunFolder

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 75em; margin: 2em auto; padding: 0 1em }
img { width: 24em; max-width: 100%; margin: .3em; vertical-align: top }
td { padding: 0 1.5em 0 0 }
"""


def write_report(run: RunFolder, overlays: Sequence[Path]) -> Path:
    record = run.record()
    title = escape(f"{record['category']} parts, by {record['config']['method']}")
    page = [f"<!doctype html><meta charset=utf-8><title>{title}</title><style>{STYLE}</style>"]
    page.append(f"<h1>{title}</h1>")
    if run.scores_file.exists():
        scores = json.loads(run.scores_file.read_text())
        page.append(f"<h2>{scores['miou']:.1f} mIoU on {escape(scores['data'])}</h2>")
        page.append(_table((name, f"{iou:.1f}") for name, iou in scores["iou"].items()))
    page.append("<h2>Predictions</h2>")
    for path in overlays:
        place = quote(path.relative_to(run.path).as_posix(), errors="surrogateescape")
        page.append(f'<a href="{place}"><img src="{place}" alt="{escape(path.stem)}"></a>')
    settings = ((key, json.dumps(value)) for key, value in flattened(record["config"]))
    page.append(f"<details><summary>Settings</summary>{_table(settings)}</details>")
    report = run.path / "report.html"
    report.write_text("\n".join(page), "utf-8", "replace")
    return report


def _table(rows: Iterable[tuple[str, str]]) -> str:
    cells = (f"<tr><td>{escape(name)}<td>{escape(value)}" for name, value in rows)
    return f"<table>{''.join(cells)}</table>"
