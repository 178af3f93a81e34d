"""A run folder: what went into it, and the weights that came out. It can be moved."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from udapart_jax import cache
from udapart_jax.config import flattened
from udapart_jax.data.collection import listing
from udapart_jax.data.files import read_json, write_json
from udapart_jax.errors import InputError

FORMAT = 1
# These change when files are written, not what is learnt.
FREE_TO_CHANGE = tuple(
    f"config.{key}"
    for key in ("checkpoint_every", "log_every", "profile_steps", "tensorboard", "weights.")
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def weights_file(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def round_file(self) -> Path:
        return self.path / "round.safetensors"

    @property
    def scores_file(self) -> Path:
        return self.path / "scores.json"

    @property
    def source_file(self) -> Path:
        return self.path / "source.safetensors"

    @property
    def times_file(self) -> Path:
        return self.path / "times.json"

    @property
    def report_file(self) -> Path:
        return self.path / "report.html"

    def record(self) -> dict[str, Any]:
        if not self.record_file.is_file():
            raise InputError(f"{self.path}: not a run folder (it has no {self.record_file.name})")
        record = read_json(self.record_file)
        version = record.get("format") if isinstance(record, dict) else None
        if version != FORMAT:
            raise InputError(
                f"{self.record_file}: has format {version}, not {FORMAT}; upgrade udapart"
            )
        return record

    def holds(self, record: dict[str, Any]) -> bool:
        """Whether this run has been started here. Anything else in the folder is an error."""
        if self.record_file.exists():
            if changes := _differences(self.record(), json.loads(json.dumps(record))):
                raise InputError(
                    f"{self.path} holds a run that differs in {listing(changes)}; "
                    "choose another --out"
                )
            return True
        if self.path.is_file() or any(self.path.glob("[!.]*")):
            raise InputError(f"{self.path}: is in use; choose a new or empty folder as --out")
        return False

    def start(self, record: dict[str, Any]) -> None:
        write_json(self.record_file, {"format": FORMAT, **record})

    def weights(self) -> dict[str, Any]:
        if not self.weights_file.exists():
            raise InputError(
                f"{self.path}: training is unfinished; repeat its `udapart run` command"
            )
        return load_tree(self.weights_file)


def save_tree(path: Path, tree: dict[str, Any]) -> None:
    arrays = {name: np.ascontiguousarray(x) for name, x in flatten_dict(tree, sep="/").items()}
    with cache.replacing(path) as scratch:
        save_file(arrays, scratch)


def load_tree(path: Path) -> dict[str, Any]:
    try:
        return unflatten_dict(load_file(path), sep="/")
    except SafetensorError as error:
        raise InputError(f"{path}: the weights are damaged ({error})") from None


def _differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    old, new = (dict(flattened({k: r[k] for k in ("config", "inputs")})) for r in (before, now))
    changes = []
    for key in old:
        if old[key] != new.get(key) and not key.startswith(FREE_TO_CHANGE):
            group, _, name = key.partition(".")
            changes.append(
                f"{name} ({old[key]}, now {new.get(key)})" if group == "config" else name
            )
    return changes
