"""CSV files as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from udapart_jax import cache
from udapart_jax.data.files import read_text
from udapart_jax.errors import InputError

# A spreadsheet runs such text as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_ROWS_ABOVE_HEADER = 30


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]], first: Sequence[str] = ()) -> None:
    """Write rows under a header of `first` and their keys. `None` becomes an empty cell."""
    columns = list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
    with (
        cache.replacing(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file,
    ):
        writer = csv.DictWriter(file, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows({column: _shield(cell) for column, cell in row.items()} for row in rows)


def read_csv(path: Path, keys: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place (`file, line N`) and cells, below the header that names one of `keys`.

    Column names are lower-cased and lose any unit in brackets. Empty rows are skipped.
    """
    lines = io.StringIO(read_text(path), newline=None).readlines()
    try:
        start, delimiter, header = _find_header(path, lines, keys)
        rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
        for row in rows:
            where = f"{path}, line {start + 1 + rows.line_num}"
            cells = [_unshield(cell.strip()) for cell in row]
            if any(cells[len(header) :]):
                raise InputError(
                    f"{where}: more cells than columns; quote any cell that holds {delimiter!r}"
                )
            if any(cells) and list(map(_column, cells)) != header:
                yield where, dict(zip(header, cells + [""] * len(header), strict=False))
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file: {error}") from error


def _find_header(path: Path, lines: list[str], keys: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_ROWS_ABOVE_HEADER]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            header = [_column(cell) for cell in cells]
            named = [name for name in header if name]
            if len(named) > 1 and set(named) & set(keys):
                if twice := [name for name in named if named.count(name) > 1]:
                    raise InputError(f"{path}: has two columns named `{twice[0]}`")
                return number, delimiter, header
    raise InputError(f"{path}: no header row with `{keys[0]}` and at least one more column")


def _column(cell: str) -> str:
    name = re.sub(r"[(\[](deg|degrees|°|px|pixels)[)\]]", "", cell.lower())
    return "_".join(name.strip("#: ").replace("-", " ").split())


def _shield(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if is_formula and not re.fullmatch(r"-[\d.]+", cell) else cell


def _unshield(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
