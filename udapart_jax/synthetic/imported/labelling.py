"""Each piece's part and each model's axes, from names, mapping files and the category."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from udapart_jax.parts import BACKGROUND, PARTS, can_mirror, twin
from udapart_jax.synthetic.imported import names as n
from udapart_jax.synthetic.imported.assets import folded
from udapart_jax.synthetic.imported.axes import choose_axes
from udapart_jax.synthetic.imported.layout import read_models
from udapart_jax.synthetic.imported.mapping import Mapping, find_mapping
from udapart_jax.synthetic.imported.pieces import Model, Piece


@dataclass(frozen=True, eq=False)
class Labelled:
    model: Model
    mapping: Mapping
    names: tuple[str, ...]  # one a piece, as the file calls it
    labels: tuple[str, ...]  # one a piece
    built_in: tuple[str | None, ...]  # one a piece: the category's label that it means
    unmatched: tuple[str, ...]  # names that the mapping file should place and does not
    used: frozenset[str]  # patterns that placed something

    def kept(self) -> tuple[list[Piece], list[str]]:
        """The pieces that are not left out, and their labels."""
        places = [k for k, label in enumerate(self.labels) if label != BACKGROUND]
        return [self.model.pieces[k] for k in places], [self.labels[k] for k in places]

    def axes(self) -> tuple[str, str]:
        """Up and front."""
        return choose_axes(*self.kept(), self.mapping.up, self.mapping.front, self.model.front)


@dataclass(frozen=True)
class Collection:
    path: Path
    category: str | None
    models: tuple[Labelled, ...]
    parts: tuple[str, ...]  # background first
    strays: tuple[str, ...]  # labels that keep the built-in category's part list from being used


def read_collection(path: Path, category: str | None) -> Collection:
    found, category = read_models(path, category)
    models = [_label(model, find_mapping(model.path, path), category) for model in found]
    pairs = {pair for model in models for pair in zip(model.labels, model.built_in, strict=True)}
    strays = tuple(sorted({label for label, known in pairs if not known and category in PARTS}))
    if category in PARTS and not strays:
        models = [replace(model, labels=tuple(filter(None, model.built_in))) for model in models]
        return Collection(path, category, tuple(models), PARTS[category], ())
    spelling = _spellings([label for model in models for label in model.labels])
    models = [replace(m, labels=tuple(spelling[label] for label in m.labels)) for m in models]
    parts = {part for label in spelling.values() for part in n.expand(label)} - {BACKGROUND}
    return Collection(path, category, tuple(models), (BACKGROUND, *sorted(parts)), strays)


def _label(model: Model, mapping: Mapping, category: str | None) -> Labelled:
    def recognised(*names: str) -> str | None:
        if category not in PARTS:
            return None
        return next(filter(None, (n.recognise(name, category) for name in names)), None)

    names = n.own_names(model.pieces)
    labels, built_in, unmatched, used = [], [], set(), set()
    for piece, name in zip(model.pieces, names, strict=True):
        if rule := mapping.label(piece, name):
            label, known = rule[0], recognised(rule[0])
            used.add(rule[1])
        else:
            label, known = name, recognised(name, *n.group_names(piece))
            if mapping.other and (not known or name == n.UNLABELLED):
                label, known = mapping.other, recognised(mapping.other)
            elif mapping.parts and not known:
                unmatched.add(name)
        labels.append(label)
        built_in.append(known)
    return Labelled(
        model,
        mapping,
        tuple(names),
        tuple(labels),
        tuple(built_in),
        tuple(sorted(unmatched)),
        frozenset(used),
    )


def _spellings(labels: Sequence[str]) -> dict[str, str]:
    """One spelling for labels that differ only in case."""
    first = {BACKGROUND: BACKGROUND}
    spelling = {label: first.setdefault(folded(label), label) for label in sorted(set(labels))}
    parts = [part for label in spelling.values() for part in n.expand(label)]
    if not can_mirror([part for part in parts if twin(part) != part]):
        return spelling
    # Pictures will be mirrored, and only whole words are exchanged then: `Door_FL` would go wrong.
    spelt = n.spell_out_sides(spelling.values())
    return {label: spelt.get(name, name) for label, name in spelling.items()}
