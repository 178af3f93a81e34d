"""The EPFL multi-view cars (Ozuysal et al., 2009): 20 cars on turntables, with boxes and times."""

from pathlib import Path

from udapart_jax.data.collection import Collection, Item, Viewpoint
from udapart_jax.data.files import read_text, reading
from udapart_jax.errors import InputError

_INDEX = "tripod-seq.txt"


def recognise(folder: Path) -> bool:
    return _home(folder) is not None


def read(folder: Path, split: str | None, category: str) -> Collection:
    """The first half of the cars is `train`, and the second `test`."""
    home = _home(folder) or folder
    with reading(home / _INDEX, "the index of the EPFL cars"):
        _, counts, [photo], [boxes], *turns = _words(home / _INDEX)
        cars = [list(map(int, car)) for car in zip(counts, *turns[:3], strict=True)]
    numbers, half = range(1, len(cars) + 1), len(cars) // 2
    splits = {None: numbers, "train": numbers[:half], "test": numbers[half:]}
    if split not in splits:
        raise InputError(f"{folder}: has no split {split!r}; choose train or test")
    items, times = [], _words(home / "times.txt")
    for number in splits[split] if category == "car" else ():
        with reading(home, f"the EPFL cars: car {number} has too few times or boxes"):
            count, full_turn, frontal, sense = cars[number - 1]
            seconds, corners = list(map(float, times[number - 1])), _words(home / (boxes % number))
            for frame in range(count):
                # The turntables are steady, but the frames are not evenly spaced.
                turned = (seconds[frame] - seconds[frontal - 1]) / seconds[full_turn - 1]
                x, y, width, height = map(float, corners[frame])
                box = round(x), round(y), round(x + width), round(y + height)
                name = photo % (number, frame + 1)
                items.append(
                    Item(name, home / name, None, Viewpoint(sense * 360 * turned % 360), box)
                )
    return Collection(home, "EPFL multi-view cars", tuple(items))


def _home(folder: Path) -> Path | None:
    places = (folder / below for below in ("", "tripod-seq", "epfl-gims08/tripod-seq"))
    return next((place for place in places if (place / _INDEX).is_file()), None)


def _words(path: Path) -> list[list[str]]:
    return [line.split() for line in read_text(path).splitlines() if line.strip()]
