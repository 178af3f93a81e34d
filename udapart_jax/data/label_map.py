"""Label maps: the classes in which a model's parts and a data set's parts are compared.

A map is `{"class": {"model": [names], "data": [names]}}`. Class 0 is background, and takes every
part that no class lists.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8

from udapart_jax.data.collection import listing, part_key, part_name, require_distinct
from udapart_jax.data.files import read_json
from udapart_jax.errors import InputError
from udapart_jax.parts import BACKGROUND, IGNORE, MAX_PARTS
from udapart_jax.progress import log

_SHIPPED = Path(__file__).parent / "label_maps"


@dataclass(frozen=True)
class LabelMap:
    """Tables from mask values to indices into `classes`. Both keep 255, the ignored value."""

    classes: tuple[str, ...]
    from_model: UInt8[np.ndarray, " 256"]
    from_data: UInt8[np.ndarray, " 256"]


def shipped_maps() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.json"))}


def load_label_map(
    spec: str | Path | None, model_parts: Sequence[str], data_parts: Sequence[str] | None
) -> LabelMap:
    """The map in a file, a shipped one by name, or with no `spec` the one the parts imply.

    Without `data_parts`, the data is taken to be in the map's own classes.
    """
    if spec:
        path = Path(spec) if Path(spec).exists() else shipped_maps().get(str(spec))
        if path is None:
            known = ", ".join(shipped_maps())
            raise InputError(f"{spec}: no such file, nor one of the built-in label maps ({known})")
        members = read_json(path, object_pairs_hook=partial(_each_once, path))
    else:
        members = _implied(model_parts, data_parts or model_parts)
    if not members or not isinstance(members, dict):
        raise InputError(f'{spec}: must be {{"class": {{"model": [names], "data": [names]}}}}')
    classes = tuple(dict.fromkeys([BACKGROUND, *members]))
    if len(classes) - 1 > MAX_PARTS:
        raise InputError(f"{spec}: {len(classes) - 1} classes, and the limit is {MAX_PARTS}")

    def table(side: str, parts: Sequence[str]) -> UInt8[np.ndarray, " 256"]:
        values = np.zeros(256, np.uint8)
        values[IGNORE] = IGNORE
        for part, name in _class_of(str(spec), members, side, parts).items():
            values[parts.index(part)] = classes.index(name)
        return values

    from_data = table("data", data_parts) if data_parts else np.arange(256, dtype=np.uint8)
    return LabelMap(classes, table("model", model_parts), from_data)


def _each_once(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON itself would keep only the last of a line that was copied and not renamed."""
    pairs = [(part_name(key), value) for key, value in pairs]
    require_distinct(path, (key for key, _ in pairs))
    return dict(pairs)


def _implied(model_parts: Sequence[str], data_parts: Sequence[str]) -> dict[str, Any]:
    """The map that needs no asking: equal names, or the shipped one made for these two lists."""
    ours, theirs = set(map(part_key, model_parts)), set(map(part_key, data_parts))
    if ours == theirs:
        return {name: {"model": [name], "data": [name]} for name in model_parts}
    for name, path in shipped_maps().items():
        members = read_json(path)
        model, data = ({p for c in members.values() for p in c[side]} for side in ("model", "data"))
        if model <= set(model_parts) and data | {BACKGROUND} == set(data_parts):
            log.info("using the label map %s", name)
            return members
    foreign = [name for name in data_parts if part_key(name) not in ours]
    absent = [name for name in model_parts if part_key(name) not in theirs]
    cause = f"the model lacks {listing(foreign)}" if foreign else f"they lack {listing(absent)}"
    raise InputError(
        f"the labels' parts are not the model's ({cause}); "
        "say how they correspond with --label-map FILE"
    )


def _class_of(
    spec: str, members: dict[str, Any], side: str, parts: Sequence[str]
) -> dict[str, str]:
    """The class of each of the `side`'s parts that the map lists, in any spelling."""
    listed = {name: _names(f"{spec}: the class {name!r}", members[name], side) for name in members}
    exact = {word for words in listed.values() for word in words}
    class_of: dict[str, str] = {}
    for name, words in listed.items():
        for word in words:
            meant = [part for part in parts if part_key(part) == part_key(word)]
            if not meant:
                near = get_close_matches(word, parts, 1)
                hint = f"did you mean {near[0]!r}?" if near else f"it has {listing(parts, 12)}"
                raise InputError(f"{spec}: the {side} has no part {word!r}; {hint}")
            if word in parts:  # A map may tell `Door` from `door` by listing both.
                meant = [part for part in meant if part == word or part not in exact]
            if both := [part for part in meant if class_of.setdefault(part, name) != name]:
                classes = f"{class_of[both[0]]!r} and {name!r}"
                raise InputError(f"{spec}: the {side}'s part {both[0]!r} is in both {classes}")
    return class_of


def _names(whose: str, sides: Any, side: str) -> list[str]:
    fields = sides.items() if isinstance(sides, dict) else ()
    names = next((names for key, names in fields if key.lower() == side), None)
    if not isinstance(names, list):
        raise InputError(f'{whose} needs a list of names under "{side}"')
    return list(map(str, names))
