import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

import udapart_jax
from udapart_jax.cli import main
from udapart_jax.cli.arguments import parser
from udapart_jax.presets import PRESETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_matchers_example_runs():
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/commands.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["labels"].shape == (224, 320)


def commands_in(*pages):
    lines = [line.strip() for page in pages for line in page.read_text().splitlines()]
    return [shlex.split(line, comments=True) for line in lines if line.startswith("udapart ")]


@pytest.fixture
def home(seven, tmp_path, monkeypatch):
    """The folders that the docs speak of, and `smoke` in the place of the default preset."""
    for name in ("my-photos", "new-photos"):
        shutil.copytree(seven / "images", tmp_path / name)
    for name in ("test-set", "corrected"):
        shutil.copytree(seven, tmp_path / name)
    (tmp_path / "map.json").write_text('{"hood": {"model": ["hood"], "data": ["hood"]}}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(PRESETS, "quick", PRESETS["smoke"])
    return tmp_path


def test_the_commands_of_the_main_pages_run(home):
    pages = "README.md", "docs/photos.md", "docs/commands.md", "docs/deploying.md"
    commands = dict.fromkeys(map(tuple, commands_in(*(ROOT / page for page in pages))))
    # These would render 40,000 pictures, and empty the cache that other tests share.
    for words in (words for words in commands if not {"--config", "--clear"} & {*words}):
        assert main(words[1:]) == 0, words
    made = "predictions/areas.csv", "car.onnx", "runs/better/report.html", "matches/matches.csv"
    assert [name for name in made if not (home / name).exists()] == []


def test_the_python_functions_do_what_the_commands_do(home, capsys):
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[0]
    exec(code, names := {})
    capsys.readouterr()
    assert main(["evaluate", "runs/car", "test-set", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == asdict(names["scores"])
    assert main(["run", "--photos", "my-photos", "--out", "runs/car", "--set", "seed=1"]) == 0
    assert "resuming at step 20" in capsys.readouterr().err
    assert "<iframe" in names["run"]._repr_html_() and "mIoU" in names["scores"]._repr_html_()
    assert len(list(home.glob("renders/masks/*"))) == 20
    assert len(list(home.glob("matches/masks/*"))) == 7
    with pytest.raises(udapart_jax.InputError, match="until"):
        udapart_jax.run(out="other", until="the end")


def test_each_commands_help_has_an_example_that_parses():
    for name, command in parser()._subparsers._group_actions[0].choices.items():
        assert parser().parse_args(shlex.split(command.epilog)[2:]).command == name


def test_every_command_shown_parses():
    commands = commands_in(*PAGES)
    assert len(commands) > 10
    for words in commands:
        assert parser().parse_args(words[1:]).command == words[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_help_does_not_start_jax():
    check = "import sys, udapart_jax.cli; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
