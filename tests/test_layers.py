"""Imports point down the list in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "udapart_jax"


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("udapart_jax"):
            yield from (f"{node.module}.{name.name}".split(".")[1] for name in node.names)


def test_imports_point_down():
    table = (
        (ROOT / "docs/architecture.md")
        .read_text()
        .split("| In `udapart_jax/` |")[1]
        .split("\n\n")[0]
    )
    rows = [re.findall(r"`(\w+)", line.split("|")[1]) for line in table.splitlines()[2:] if line]
    level = {name: number for number, names in enumerate(rows) for name in names}
    upwards = [
        (str(file.relative_to(PACKAGE)), name)
        for file in PACKAGE.rglob("*.py")
        if not (own := file.relative_to(PACKAGE).parts[0].removesuffix(".py")).startswith("__")
        for name in imported(file)
        if level[name] < level[own]
    ]
    assert upwards == []
