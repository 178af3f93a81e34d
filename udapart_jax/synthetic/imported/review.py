"""What is wrong with a collection of models, or looks it. Each finding is one line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from udapart_jax.parts import MAX_PARTS, PARTS
from udapart_jax.synthetic.imported.axes import rotation, sides_are_swapped
from udapart_jax.synthetic.imported.labelling import Collection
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

    used = defaultdict(set)
    for each in collection.models:
        used[each.mapping.path] |= each.used
    for mapping in {each.mapping.path: each.mapping for each in collection.models}.values():
        patterns = {pattern for some in mapping.parts.values() for pattern in some}
        if idle := sorted(patterns - used[mapping.path]):
            yield f"{mapping.path}: these patterns place nothing: {_some(idle)}"

    for each in collection.models:
        pieces, labels = each.kept()
        if not pieces:
            continue
        up, front = each.axes()
        length, width, height = np.abs(rotation(up, front) @ np.ptp(bounds(pieces), axis=0))
        assumed = f"{each.model.path}: with up {up} and front {front},"
        if sides_are_swapped(pieces, labels, up, front):
            yield f"{assumed} the parts named left lie on the vehicle's own right"
        elif not each.mapping.front and category != "aeroplane" and max(width, height) > length:
            yield f"{assumed} it is wider or taller than long; check with `udapart inspect`"


def _some(names: Iterable[str]) -> str:
    shown = list(names)
    more = f" and {len(shown) - _SHOWN} more" if len(shown) > _SHOWN else ""
    return ", ".join(shown[:_SHOWN]) + more
