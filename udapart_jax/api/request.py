"""What a caller asks for: the command line's options, under the same names."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypedDict

from udapart_jax.remote import is_url

Place = str | os.PathLike[str]  # a path or a gs:// URL
STAGES = "render", "match", "source", "adapt"


class Settings(TypedDict, total=False):
    category: str | None
    models: Place | None
    preset: str | None
    config: Place | None
    set: Mapping[str, object] | Sequence[str]


class Matching(Settings, total=False):
    source: Place | None
    viewpoints: Place | None


class Training(Matching, total=False):
    method: str | None
    labels: Place | None
    init: Place | None
    eval: Place | None
    label_map: Place | None
    until: str


PATHS = ("out", "run", "init", "viewpoints", "config")  # taken as `Path`, and the others as text
TEXTS = ("photos", "data", "source", "eval", "labels", "label_map", "models")


@dataclass
class Request:
    """Within `places.brought_here`, each place is local."""

    out: Any = None
    run: Any = None
    photos: Any = None
    data: Any = None
    category: str | None = None
    models: Any = None
    preset: str | None = None
    config: Any = None
    set: Any = ()
    source: Any = None
    viewpoints: Any = None
    method: str | None = None
    labels: Any = None
    init: Any = None
    eval: Any = None
    label_map: Any = None
    until: str = "adapt"
    publish: Callable[[], None] = field(default=lambda: None, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.set, Mapping):
            self.set = [f"{key}={value}" for key, value in self.set.items()]
        elif isinstance(self.set, str):
            self.set = [self.set]
        for name in (*PATHS, *TEXTS):
            if (place := getattr(self, name)) is not None and not is_url(place):
                local = os.path.expanduser(place)  # noqa: PTH111 (`Path` would make "" into ".")
                setattr(self, name, Path(local) if name in PATHS else local)

    @classmethod
    def among(cls, arguments: object) -> "Request":
        """From parsed arguments, which may hold other things too."""
        names = (own.name for own in fields(cls))
        return cls(**{name: getattr(arguments, name) for name in names if hasattr(arguments, name)})
