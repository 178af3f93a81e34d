"""What a run keeps for its report, which can then be written without the run's inputs.

An exhibit is some figures and captioned pictures, under one name in the run's `exhibits/`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from udapart_jax import cache, hosts
from udapart_jax.data.files import read_json, write_json
from udapart_jax.data.views import Example
from udapart_jax.inference.run_folder import RunFolder

TILE = 256, 208


@dataclass(frozen=True)
class Exhibit:
    pictures: Sequence[tuple[str, Image.Image]] = ()  # with their captions
    figures: dict[str, Any] = field(default_factory=dict)


def keep(run: RunFolder, name: str, make: Callable[[], Exhibit]) -> None:
    """The leader alone calls `make`."""

    def write() -> None:
        exhibit = make()
        for number, (_, picture) in enumerate(exhibit.pictures):
            with cache.replacing(_picture_file(run, name, number)) as scratch:
                picture.save(scratch, quality=85)
        captions = [caption for caption, _ in exhibit.pictures]
        write_json(_index_file(run, name), {"captions": captions, "figures": exhibit.figures})

    hosts.from_leader(write)


def is_kept(run: RunFolder, name: str) -> bool:
    return _index_file(run, name).exists()


def figures(run: RunFolder, name: str) -> dict[str, Any]:
    return read_json(_index_file(run, name))["figures"] if is_kept(run, name) else {}


def pictures(run: RunFolder, name: str) -> Iterator[tuple[str, Path]]:
    captions = read_json(_index_file(run, name))["captions"] if is_kept(run, name) else []
    return ((caption, _picture_file(run, name, n)) for n, caption in enumerate(captions))


def unsquashed(example: Example) -> Image.Image:
    aspect = float(example["aspect"].clip(0.2, 5))
    return Image.fromarray(example["pixels"]).resize((round(TILE[0] * aspect), TILE[0]))


def in_a_row(tiles: Sequence[Image.Image]) -> Image.Image:
    """Each is fitted into a tile of one size."""
    width, height = TILE
    row = Image.new("RGB", (len(tiles) * width, height), "white")
    for place, tile in enumerate(tiles):
        scale = min((width - 4) / tile.width, height / tile.height)
        size = max(1, int(scale * tile.width)), max(1, int(scale * tile.height))
        row.paste(tile.resize(size), (place * width + (width - size[0]) // 2, height - size[1]))
    return row


def _index_file(run: RunFolder, name: str) -> Path:
    return run.path / "exhibits" / f"{name}.json"


def _picture_file(run: RunFolder, name: str, number: int) -> Path:
    return run.path / "exhibits" / f"{name}-{number}.jpg"
