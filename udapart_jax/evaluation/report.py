"""A run's report: one page with its pictures and no script, made from the run folder alone."""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

from udapart_jax import cache
from udapart_jax.config import flattened
from udapart_jax.data.files import read_json
from udapart_jax.evaluation import charts, exhibits
from udapart_jax.inference.run_folder import RunFolder
from udapart_jax.parts import palette

HEAD = """<!doctype html><html lang=en><meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 68em; margin: 1em auto; padding: 0 1em;
  color: #222; background: white; overflow-wrap: anywhere }
h2 { border-top: 1px solid #ddd; padding-top: .8em }
img { max-width: 100% }
figure { display: inline-block; margin: 0 .6em .8em 0; max-width: 100%; vertical-align: top }
figcaption { font-size: 14px; color: #555; width: 0; min-width: 100% }
td { padding: 0 .7em 0 0; font-size: 14px }
td + td { text-align: right; min-width: 5em }
td + td + td { min-width: 3.6em }
meter { width: 3.5em }
.key { display: inline-block; margin-right: 1em; font-size: 14px }
</style>"""


def write_report(run: RunFolder) -> Path:
    """A section is left out if the run has nothing for it."""
    record = run.record()
    title = escape(f"{record['category']} parts, by {record['config']['method']}")
    settings = ((key, json.dumps(value)) for key, value in flattened(record["config"]))
    page = [HEAD, f"<title>{title}</title><h1>{title}</h1>", _key(record["parts"])]
    for heading, note, body in _sections(run):
        if body := "\n".join(body):
            page += [f"<h2>{heading}</h2>", f"<p>{escape(note)}</p>" * bool(note), body]
    page.append(f"<details><summary>Settings</summary>{_table(settings)}</details>")
    with cache.replacing(run.report_file) as scratch:
        scratch.write_text("\n".join(page), "utf-8", "replace")
    return run.report_file


def _sections(run: RunFolder) -> Iterator[tuple[str, str, Iterable[str]]]:
    def shown(name: str) -> list[str]:
        return [_figure(file, caption) for caption, file in exhibits.pictures(run, name)]

    matches = exhibits.figures(run, "matches")
    yield "Before and after", "Trained on renders alone, then at the end.", shown("result")
    if not exhibits.is_kept(run, "result"):
        overlays = sorted((run.path / "examples/overlays").rglob("*.jpg"))[:8]
        yield "Predictions", "", (_figure(file, file.stem) for file in overlays)
    yield "Scores", "", _scores(run)
    yield (
        "Least certain photos",
        "Check these first. To fine-tune, label typical photos too.",
        shown("uncertain") + _names(exhibits.figures(run, "uncertain").get("names", [])),
    )
    yield "Renders", "Some of the pictures trained on, with their labels.", shown("renders")
    yield (
        "Matches",
        "The best, then the worst: the chosen render, its labels, the photo, its pseudo-label.",
        shown("matches"),
    )
    if azimuths := matches.get("azimuths"):
        chart = _image(charts.viewpoints(azimuths), "png", "photos by azimuth")
        yield "Viewpoints", "How many photos matched a render from each side.", [chart]
    if kept := {part: pair for part, pair in matches.get("kept", {}).items() if pair[1]}:
        rows = ((part, f"{n:,}", n / found) for part, (n, found) in kept.items())
        note = "Cells of the pseudo-labels that were trained on, and their share of those found."
        yield "Pixels kept", note, [_table(rows)]
    yield "Losses", "A phase that was taken from the cache has no curve.", _losses(run)
    if run.times_file.exists():
        rows_ = (
            (stage, f"{seconds:,.0f} s") for stage, seconds in read_json(run.times_file).items()
        )
        yield "Time", "", [_table(rows_)]


def _scores(run: RunFolder) -> Iterator[str]:
    if run.scores_file.exists():
        scores = read_json(run.scores_file)
        where = escape(f"{scores['images']} pictures of {scores['data']}")
        yield f"<p><b>{scores['miou']:.1f} mIoU</b> on {where}. Each part's IoU:</p>"
        yield _table((name, iou / 100) for name, iou in scores["iou"].items())
        if "confusion" in scores:
            chart = charts.confusion(scores["confusion"], scores["classes"])
            yield _image(chart, "png", "confusion matrix")


def _losses(run: RunFolder) -> Iterator[str]:
    text = run.metrics_file.read_text() if run.metrics_file.exists() else ""
    # The last line may still be being written.
    if records := [json.loads(line) for line in text.split("\n")[:-1]]:
        yield _image(charts.losses(records), "png", "loss curves")


def _names(names: list[str]) -> list[str]:
    items = "".join(f"<li>{escape(name)}" for name in names)
    return [f"<details><summary>The first {len(names)}</summary><ol>{items}</ol></details>"] * bool(
        names
    )


def _key(parts: list[str]) -> str:
    keys = (
        f'<span class=key><span style="color:#{bytes(colour).hex()}">■</span> {escape(part)}</span>'
        for part, colour in zip(parts[1:], palette()[1:], strict=False)
    )
    return f"<details><summary>The parts' colours</summary>{' '.join(keys)}</details>"


def _figure(file: Path, caption: str) -> str:
    image = _image(file.read_bytes(), "jpeg", caption)
    return f"<figure>{image}<figcaption>{escape(caption)}</figcaption></figure>"


def _image(data: bytes, form: str, alt: str) -> str:
    return f'<img alt="{escape(alt)}" src="data:image/{form};base64,{b64encode(data).decode()}">'


def _table(rows: Iterable[tuple[str | float, ...]]) -> str:
    """A number is a share, and gets a bar."""

    def cell(value: str | float) -> str:
        if isinstance(value, str):
            return f"<td>{escape(value)}"
        return f"<td>{value:.1%}<td><meter value={value:.3f}></meter>"

    return f"<table>{''.join('<tr>' + ''.join(map(cell, row)) for row in rows)}</table>"
