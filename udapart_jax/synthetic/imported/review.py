"""What is wrong with a collection of models, or looks it. Each finding is one line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from udapart_jax.parts import MAX_PARTS, PARTS, can_mirror, twin
from udapart_jax.synthetic.imported.assets import find
from udapart_jax.synthetic.imported.axes import rotation, sides_are_swapped
from udapart_jax.synthetic.imported.labelling import Collection, Labelled
from udapart_jax.synthetic.imported.mapping import FILE_NAME
from udapart_jax.synthetic.imported.names import expand
from udapart_jax.synthetic.imported.pieces import bounds

_SHOWN = 8


def errors(collection: Collection) -> Iterator[str]:
    """What stops training. `inspect` goes on, as it is the way to mend them."""
    for each in collection.models:
        if each.unmatched:
            yield (
                f"{each.mapping.path}: no pattern matches {_some(each.unmatched)} in "
                f"{each.model.path.name}; add them to a part or to background, or set `other`"
            )
    if (count := len(collection.parts) - 1) > MAX_PARTS:
        yield (
            f"{collection.path}: {count} parts, and the limit is {MAX_PARTS}; "
            "merge them in the mapping file that `udapart inspect` writes"
        )


def warnings(collection: Collection) -> Iterator[str]:
    yield from _part_warnings(collection)
    yield from _mapping_warnings(collection)
    for each in collection.models:
        if each.kept()[0]:
            yield from _axis_warnings(each, collection.category)
            yield from _mirror_warnings(each) if can_mirror(collection.parts) else ()


def _part_warnings(collection: Collection) -> Iterator[str]:
    path, category = collection.path, collection.category
    given = {part for each in collection.models for x in each.labels for part in expand(x)}
    if collection.strays:
        yield (
            f"{path}: the models' own names are the parts, because these are not among the "
            f"{category} parts: {_some(collection.strays)}"
        )
    elif category in PARTS and (absent := [x for x in collection.parts[1:] if x not in given]):
        yield f"{path}: no model has {_some(absent)}, so these will never be predicted"
    if len(collection.parts) == 2:
        yield f"{path}: only one part, {collection.parts[1]}; name the nodes, groups or materials"


def _mapping_warnings(collection: Collection) -> Iterator[str]:
    mappings = {each.mapping.path: each.mapping for each in collection.models}
    for path, mapping in mappings.items():
        used = {x for each in collection.models if each.mapping.path == path for x in each.used}
        if idle := sorted({x for some in mapping.parts.values() for x in some} - used):
            yield f"{path}: these patterns place nothing: {_some(idle)}"
    if (shared := find(collection.path, FILE_NAME)) and shared not in mappings:
        yield f"{shared}: not used, because every model has a mapping file nearer to it"


def _axis_warnings(each: Labelled, category: str | None) -> Iterator[str]:
    (pieces, labels), (up, front) = each.kept(), each.axes()
    length, width, height = np.abs(rotation(up, front) @ np.ptp(bounds(pieces), axis=0))
    assumed = f"{each.model.path}: with up {up} and front {front},"
    if sides_are_swapped(pieces, labels, up, front):
        yield f"{assumed} the parts named left lie on the vehicle's own right"
    elif not each.mapping.front and category != "aeroplane" and max(width, height) > length:
        yield f"{assumed} it is wider or taller than long; check with `udapart inspect`"


def _mirror_warnings(each: Labelled) -> Iterator[str]:
    """Parts that are each other's mirror image, under names that do not say so."""
    (pieces, labels), turn = each.kept(), rotation(*each.axes())
    whole = bounds(pieces) @ turn.T
    unsided = defaultdict(list)
    for piece, label in zip(pieces, labels, strict=True):
        if twin(label) == label and "{side}" not in label:
            unsided[label].append(piece)
    boxes = {x: np.sort(bounds(some) @ turn.T - whole.mean(0), 0) for x, some in unsided.items()}
    near = 0.01 * np.ptp(whole, axis=0).max()
    for (one, box), (other, facing) in combinations(list(boxes.items())[:MAX_PARTS], 2):
        aside = box[0, 1] * box[1, 1] > 0
        if aside and np.abs(np.sort(box * (1, -1, 1), axis=0) - facing).max() < near:
            yield (
                f"{each.model.path}: {one} and {other} face each other, and mirrored pictures "
                "would confuse them; name them left and right in a mapping file"
            )


def _some(names: Iterable[str]) -> str:
    shown = list(names)
    more = f" and {len(shown) - _SHOWN} more" if len(shown) > _SHOWN else ""
    return ", ".join(shown[:_SHOWN]) + more
