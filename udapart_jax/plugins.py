"""The code that a user's config file adds. See docs/losses.md."""

import runpy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from udapart_jax import cache
from udapart_jax.errors import InputError

NAMES = "configure", "LOSSES", "PSEUDO_LABELLER", "SIMILARITY", "WARP"


@dataclass(frozen=True)
class Plugins:
    preset: str | None = None
    configure: Callable[[Any], None] = lambda config: None
    losses: Mapping[str, Any] = field(default_factory=dict)  # of Terms
    labeller: Callable | None = None
    search: Mapping[str, Callable] = field(default_factory=dict)  # fields of Search
    key: str = ""  # for the file's text

    @classmethod
    def of(cls, file: Path | None) -> "Plugins":
        if file is None:
            return cls()
        try:
            defined = runpy.run_path(str(file))
        except Exception as error:  # The user's own code may raise anything.
            raise InputError(f"{file}: not a usable config file ({error})") from None
        if not any(name in defined for name in NAMES):
            raise InputError(f"{file}: a config file must define configure(config), or LOSSES")
        losses = defined.get("LOSSES", {})
        if not isinstance(losses, dict) or not all(
            str(name).isidentifier() and hasattr(term, "loss") for name, term in losses.items()
        ):
            raise InputError(f'{file}: write LOSSES as {{"my_loss": Term(function, weight=0.5)}}')
        return cls(
            defined.get("PRESET"),
            defined.get("configure", lambda config: None),
            losses,
            defined.get("PSEUDO_LABELLER"),
            {name.lower(): defined[name] for name in ("SIMILARITY", "WARP") if name in defined},
            cache.file_digest([file]),
        )
