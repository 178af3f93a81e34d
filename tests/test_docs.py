import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from udapart_jax.cli.arguments import parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_matchers_example_runs():
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/commands.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["labels"].shape == (224, 320)


def test_every_command_shown_parses():
    lines = [line for page in PAGES for line in page.read_text().splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("udapart ")]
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
