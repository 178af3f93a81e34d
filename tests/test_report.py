"""The report, as a browser shows it on a phone."""

import json
import os
import re
import shutil
import subprocess
from html import escape, unescape

import pytest

import udapart_jax

NAME = '<img src=x onerror=alert(1)> "&amp; $x^$ ü' + "long" * 20
PROBE = """<iframe style="width: 360px; border: 0" srcdoc="%s" onload="
const page = this.contentDocument, all = tag => [...page.querySelectorAll(tag)];
all('details').forEach(details => details.open = true);
document.body.textContent = JSON.stringify({
  width: page.documentElement.scrollWidth,
  headings: all('h2').map(heading => heading.textContent),
  images: all('img').map(image => [image.naturalWidth, image.src.slice(0, 5)]),
  text: page.body.textContent})"></iframe>"""


@pytest.fixture(scope="module")
def run(seven, tmp_path_factory):
    """Moved away from its inputs, which are gone. A photo and a class have an awkward name."""
    folder = tmp_path_factory.mktemp("report")
    photos = shutil.copytree(seven / "images", folder / "inputs")
    (photos / "000000.jpg").rename(photos / f"{NAME}.jpg")
    (photos / "map.json").write_text(json.dumps({NAME: {"model": ["hood"], "data": ["hood"]}}))
    scoring = {"eval": seven, "label_map": photos / "map.json"}
    done = udapart_jax.run(photos, out=folder / "run", preset="smoke", **scoring)
    shutil.rmtree(photos)
    return done.path.rename(folder / "moved")


def test_the_run_folder_alone_gives_the_same_report(run):
    written = (run / "report.html").read_bytes()
    (run / "report.html").unlink()
    assert udapart_jax.report(run).read_bytes() == written
    with pytest.raises(udapart_jax.InputError, match="not a run folder"):
        udapart_jax.report(run.parent)


def test_the_figures_add_up(run):
    figures = json.loads((run / "exhibits/matches.json").read_text())["figures"]
    kept, found = map(sum, zip(*figures["kept"].values(), strict=True))
    assert sum(photos for _, photos in figures["azimuths"]) == 7
    assert found == 7 * 14**2 and 0.94 < kept / found < 1


def test_a_phone_shows_every_section_and_names_stay_text(run, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on the path")
    page = escape((run / "report.html").read_text("utf-8"))
    (tmp_path / "probe.html").write_text("<meta charset=utf-8>" + PROBE % page, "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(unescape(re.search(r"<body>(\{.*\})", dom)[1]))
    assert seen["width"] <= 360
    assert seen["headings"] == [
        *("Before and after", "Scores", "Least certain photos", "Renders", "Matches"),
        *("Viewpoints", "Pixels kept", "Losses", "Time"),
    ]
    assert len(seen["images"]) > 20
    assert all(width > 0 and source == "data:" for width, source in seen["images"])
    assert f"{NAME}.jpg: score" in seen["text"] and re.search(re.escape(NAME) + r"\d", seen["text"])
