"""Settings: the presets, a config file over a preset, and KEY=VALUE over both.

docs/settings.md says what each means.
"""

import ast
import difflib
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from udapart_jax.errors import InputError
from udapart_jax.plugins import Plugins
from udapart_jax.presets import PRESETS, QUICK

CHOICES = {
    "precision": ("auto", "float32", "bfloat16"),
    "subjects": ("prominent", "all"),
    "features": ("hog", "deep"),
    "norm": ("group", "batch"),
    "optimiser": ("adamw", "sgd"),
    "schedule": ("cosine", "poly", "constant"),
}
# Every other number may be anything from 0 up.
RANGES = {
    **dict.fromkeys(("count", "limit", "batch", "photo_batch", "azimuths", "keep"), (1, math.inf)),
    **dict.fromkeys(
        ("checkpoint_every", "log_every", "label_stride", "sub_cells", "rates"), (1, math.inf)
    ),
    **dict.fromkeys(("width", "height", "size", "fine_width", "decoder_width"), (8, 8192)),
    **dict.fromkeys(("distant", "close_ups", "bystanders", "empty", "flip", "fuse"), (0, 1)),
    **dict.fromkeys(("hidden", "pairs", "first_look", "least_likeness", "most_missed"), (0, 1)),
    **dict.fromkeys(("test_share", "dropout", "feature_dropout"), (0, 0.99)),
    **dict.fromkeys(("min_resemblance", "min_score", "threshold"), (-1, 1)),
    **dict.fromkeys(("rounds", "loops", "blocks", "clusters", "dimensions"), (1, math.inf)),
    **dict.fromkeys(("penalty", "cost"), (1e-9, math.inf)),
    "renders": (8, 10_000),
    **dict.fromkeys(("portion", "growth", "most", "mask", "teacher_decay"), (0, 1)),
    "elevations": (-90, 90),
    "percentile": (0, 100),
    "scale": (0.01, 100),
    "seed": (0, 2**31 - 1),
}
# What held for runs whose record has no such setting.
UNRECORDED = {"first_look": 0.5}


def resolve(
    preset: str | None = None, file: Path | None = None, sets: Sequence[str] = ()
) -> ConfigDict:
    """A config file is Python that defines `configure(config)` and may name its `PRESET`."""
    plugins = Plugins.of(file)
    preset = preset or plugins.preset or "quick"
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}: choose from {', '.join(PRESETS)}")
    weights = {name: float(term.weight) for name, term in plugins.losses.items()}
    config = ConfigDict(QUICK | {"losses": weights}).lock()
    config.update_from_flattened_dict(dict(flattened(PRESETS[preset])))
    try:
        plugins.configure(config)
    except Exception as error:  # The user's own code may raise anything.
        raise InputError(f"{file}: {' '.join(str(error).split())}") from None
    for assignment in sets:
        _assign(config, assignment)
    _check(config)
    return config


def restored(saved: dict[str, Any]) -> ConfigDict:
    """From `config.to_dict()` after a round trip through JSON."""
    config = ConfigDict(QUICK | UNRECORDED | {"losses": saved.get("losses", {})}).lock()
    config.update_from_flattened_dict({key: _tuples(value) for key, value in flattened(saved)})
    return config


def flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _assign(config: ConfigDict, assignment: str) -> None:
    key, equals, text = (piece.strip() for piece in assignment.partition("="))
    known = dict(flattened(config.to_dict()))
    if key not in known:
        near = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
        near = near or difflib.get_close_matches(key, known, 3)
        hint = f"did you mean {' or '.join(near[:4])}?" if near else "docs/settings.md lists them"
        raise InputError(f"unknown setting {key!r}: {hint}")
    if not equals:
        raise InputError(f"--set {key}: write it as {key}=VALUE")
    try:
        config.update_from_flattened_dict({key: _parsed(text, known[key])})
    except (ValueError, TypeError, SyntaxError):
        example = json.dumps(known[key])
        raise InputError(f"--set {key}: {text!r} is not a value like {example}") from None


def _parsed(text: str, like: Any) -> Any:
    if isinstance(like, str):
        return text
    if isinstance(like, bool):
        return bool(["false", "true", "0", "1", "no", "yes"].index(text.lower()) % 2)
    if isinstance(like, tuple):
        value = _tuples(ast.literal_eval(text or "()"))
        return value if isinstance(value, tuple) else (value,)
    return type(like)(text)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _check(config: ConfigDict) -> None:
    for key, value in flattened(config.to_dict()):
        name = "" if key.startswith("losses.") else key.rpartition(".")[2]
        if name in CHOICES and value not in CHOICES[name]:
            raise InputError(f"{key} is {value!r}: choose from {', '.join(CHOICES[name])}")
        if name == "scale" and len(value) != 2:
            raise InputError(f"{key} is {value}: give the least and the most")
        if name == "prune":
            if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in value):
                raise InputError(f"{key} is {value}: give pairs, as in [[5, 20], [15, 8]]")
        elif not isinstance(value, str):
            least, most = RANGES.get(name, (0, math.inf))
            numbers = value if isinstance(value, tuple) else (value,)
            if not all(isinstance(n, int | float) and least <= n <= most for n in numbers):
                raise InputError(f"{key} is {value}: it must lie between {least} and {most}")
