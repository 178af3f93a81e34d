"""The mapping file: a model's axes, and patterns for the names that make up each part."""

import difflib
import json
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS
from udapart_jax.synthetic.imported.assets import find, folded, read_text
from udapart_jax.synthetic.imported.axes import AXES
from udapart_jax.synthetic.imported.names import expand, group_names, plain
from udapart_jax.synthetic.imported.pieces import Piece

FILE_NAME = "mapping.toml"
_KEYS = ("up", "front", "other", "paint", "glass", "parts")


@dataclass(frozen=True)
class Mapping:
    path: Path | None = None
    up: str | None = None
    front: str | None = None
    other: str | None = None  # the label of whatever no pattern matches
    paint: tuple[str, ...] | None = None  # patterns of materials; None leaves them to be guessed
    glass: tuple[str, ...] | None = None
    parts: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def label(self, piece: Piece, name: str) -> tuple[str, str] | None:
        """The label and the pattern that gave it. The nearest name that matches decides."""
        rules = [(label, pattern) for label, patterns in self.parts.items() for pattern in patterns]
        for label, pattern in rules:
            kind, _, rest = pattern.partition(":")
            if kind == "material" and matches(piece.look.name, [rest]):
                return label, pattern
        # A pattern may pick out one copy, `Door.001`, from those that share a plain name.
        copies = [each for each in piece.groups if plain(each) == name]
        names = (*copies, name, *group_names(piece), *piece.groups, piece.mesh, piece.look.name)
        for each in dict.fromkeys(filter(None, names)):
            exact = folded(each), folded(plain(each))
            if found := [rule for rule in rules if matches(each, [rule[1]])]:
                return max(found, key=lambda rule: [folded(rule[1]) == text for text in exact])
        return None


def matches(name: str, patterns: Iterable[str]) -> bool:
    """`*` and `?` are wild; brackets are not, as names hold them. Case does not count."""
    return any(
        fnmatchcase(folded(each), folded(pattern).strip().replace("[", "[[]"))
        for pattern in patterns
        for each in (name, plain(name))
    )


def own_file(model: Path) -> Path:
    """Where the mapping for just this model goes."""
    return model / FILE_NAME if model.is_dir() else model.with_name(f"{model.stem}.{FILE_NAME}")


def find_mapping(model: Path, root: Path) -> Mapping:
    """The model's own file, or else the nearest shared one, up to the folder the user named."""
    own = own_file(model)
    folders = [own.parent, *(up for up in own.parent.parents if up.is_relative_to(root))]
    places = [find(own.parent, own.name), *(find(folder, FILE_NAME) for folder in folders)]
    path = next(filter(None, places), None)
    return read_mapping(path) if path else Mapping()


def read_mapping(path: Path) -> Mapping:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    for key in table.keys() - set(_KEYS):
        close = difflib.get_close_matches(key.lower(), _KEYS, 1)
        hint = f"did you mean {close[0]}?" if close else "parts go below a line [parts]"
        raise InputError(f"{path}: unknown key {key!r}; {hint}")

    def patterns(key: str, value: Any) -> tuple[str, ...]:
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(each, str) for each in values):
            raise InputError(f'{path}: {key} must be a list of names, such as ["Door*"]')
        return tuple(values)

    def axis(key: str) -> str | None:
        if key not in table:
            return None
        written = str(table[key]).strip().lower()
        if (name := written if written in AXES else f"+{written}") not in AXES:
            raise InputError(f"{path}: {key} is {table[key]!r}; choose from {', '.join(AXES)}")
        return name

    def label(name: Any) -> str:
        if not isinstance(name, str) or not name.strip() or {"{", "}"} & set(expand(name)[0]):
            raise InputError(f"{path}: {name!r} is no part name; braces hold only side or end")
        return name.strip()

    up, front, parts = axis("up"), axis("front"), table.get("parts", {})
    if up and front and up[1] == front[1]:
        raise InputError(f"{path}: up ({up}) and front ({front}) lie along the same axis")
    if not isinstance(parts, dict):
        raise InputError(f'{path}: parts must be a table: a line [parts], then hood = ["Hood*"]')
    # TOML puts a line added at the end of the file into the last table.
    for key in parts.keys() & {"up", "front"}:
        if isinstance(parts[key], str) and parts[key].lower().lstrip("+-") in ("x", "y", "z"):
            raise InputError(f"{path}: move {key} above the line [parts]")
    if isinstance(parts.get("other"), str):
        raise InputError(f"{path}: move other above the line [parts]")
    paint, glass = (patterns(k, table[k]) if k in table else None for k in ("paint", "glass"))
    other = label(table["other"]) if "other" in table else None
    parts = {label(name): patterns(name, value) for name, value in parts.items()}
    return Mapping(path, up, front, other, paint, glass, parts)


def starting_text(
    up: str, front: str, parts: dict[str, list[str]], materials: Sequence[str], category: str | None
) -> str:
    """A mapping file to edit."""

    def quoted(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    lines = [
        "# Edit this, then run `udapart inspect` again to see the result.",
        f"# The model's axes: {', '.join(AXES)}.",
        f"up = {quoted(up)}",
        f"front = {quoted(front)}",
        "",
        "# The part for names that no pattern matches.",
        '# other = "body"',
        "",
        f"# Materials to repaint at random, and to see through, among {quoted(list(materials))}.",
        "# paint = []",
        "# glass = []",
        "",
        "# part = [names of nodes, groups or materials]; * and ? are wild.",
        '# "lamp_{side}" splits into lamp_left and lamp_right, "wheel_{end}" into front and back.',
        "# What is listed as background is left out.",
        "[parts]",
        *(f"{quoted(label)} = {quoted(names)}" for label, names in sorted(parts.items())),
    ]
    if category in PARTS:
        given = {part for label in parts for part in expand(label)}
        lines += ["", f"# To train the built-in {category} parts, use no other names. Still empty:"]
        lines += [f"# {part} = []" for part in PARTS[category][1:] if part not in given]
    return "\n".join(lines) + "\n"
