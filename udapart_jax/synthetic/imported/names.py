"""What artists' names mean.

A label is a part's name, in which `{side}` may stand for left or right and `{end}` for front or
back: such faces are split by where they lie.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product

from udapart_jax.parts import PARTS
from udapart_jax.synthetic.imported.pieces import Piece

UNLABELLED = "unlabelled"
SPLITS = {"{end}": ("front", "back"), "{side}": ("left", "right")}

# Names that a program made up.
_STOCK = re.compile(
    r"((p|poly)?(box\d|circle|cone|cube|cylinder|icosphere|plane|sphere|surface|torus)|default"
    r"|empty|geom(etry)?|gltf|group|mat(erial)?|mesh|model|node|none|null|obj(ect)?|off|primitive"
    r"|root|scene|shape|sketchfab|world|[\W\d_])*+|.*\.(fbx|obj|gles|gltf|glb|dae|blend)",
    re.IGNORECASE,
)
_SYNONYMS = dict(
    pair.split("=")
    for pair in """rear=back forward=front f=front l=left r=right fl=front+left lf=front+left
    fr=front+right rf=front+right rl=back+left lr=back+left bl=back+left rr=back+right
    br=back+right lamp=light headlight=head+light headlamp=head+light taillight=tail+light
    brakelight=tail+light rearlight=back+light licence=license licplate=license+plate
    numberplate=license+plate windscreen=windshield bonnet=hood boot=trunk tire=tyre
    colour=color centre=center mudguard=fender""".split()  # noqa: SIM905
)
# UDA-Part's raw parts that its masks merge into another, and where unlabelled faces go.
_MERGED: dict[str, dict[str, tuple[str, ...]]] = {
    "car": {"frame_{side}": (UNLABELLED,)},
    "bus": {"frame_{side}": (UNLABELLED,)},
    "motorbike": {
        "frame": (UNLABELLED, "fork", "drive_chain", "panel", "footrest"),
        "cover_body": ("cover_back",),
    },
    "aeroplane": {"body": (UNLABELLED, "misc")},
    "bicycle": {"frame": (UNLABELLED, "misc", "brake_system")},
}
# The middle of a vehicle says nothing about where one of these ends and the next begins.
_NOT_HALVED = {"door", "window", "frame"}


def plain(name: str) -> str:
    """Without the `.001` that Blender adds to a copy."""
    return re.sub(r"(\.\d{3})+$", "", unicodedata.normalize("NFC", name).strip())


def words(name: str) -> frozenset[str]:
    """In the singular and in one spelling: `RearDoors_L` gives back, door and left."""
    found = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    singular = (re.sub(r"(?<=\w\w[^s])s$", "", word) for word in found)
    return frozenset(each for word in singular for each in _SYNONYMS.get(word, word).split("+"))


def group_names(piece: Piece) -> list[str]:
    """Those that a person chose, nearest first."""
    names, material = [plain(name) for name in piece.groups], plain(piece.look.name)

    def is_derived(name: str, parent: str) -> bool:  # as Sketchfab's `Hood_Paint_0` under `Hood`
        if not name.startswith(f"{parent}_"):
            return False
        rest = re.sub(rf"^{re.escape(material)}(?=_\d+$)", "", name.removeprefix(f"{parent}_"))
        rest = rest.removeprefix(parent)
        return bool(_STOCK.fullmatch(rest))

    parents = [(*names[k + 1 :], *piece.groups[k + 1 :]) for k in range(len(names))]
    return [
        name
        for name, above in zip(names, parents, strict=True)
        if not _STOCK.fullmatch(name) and not any(is_derived(name, parent) for parent in above)
    ]


def own_names(pieces: Sequence[Piece]) -> list[str]:
    """Each piece's name, from the first kind that tells pieces apart: node, mesh or material."""

    def chosen(name: str) -> str:
        return "" if _STOCK.fullmatch(plain(name)) else plain(name)

    kinds = [
        [next(iter(group_names(piece)), "") for piece in pieces],
        [chosen(piece.mesh) for piece in pieces],
        [chosen(piece.look.name) for piece in pieces],
    ]
    kinds.sort(key=lambda names: len(set(names) - {""}) < 2)
    # Where nobody chose a name, a made-up one still lets a mapping file pick the piece.
    kinds.append([next(filter(None, (*p.groups, p.mesh, p.look.name)), UNLABELLED) for p in pieces])
    return [next(filter(None, names)) for names in zip(*kinds, strict=True)]


def expand(label: str) -> list[str]:
    """The parts that a label stands for."""
    labels = [label]
    for mark, halves in SPLITS.items():
        labels = [each.replace(mark, half) for each in labels for half in halves]
    return list(dict.fromkeys(labels))


def recognise(name: str, category: str) -> str | None:
    """The label among a built-in category's parts that this name means, if any."""
    if set(expand(name)) <= set(PARTS[category]):
        return name
    if words(name) - {"front", "back"} == {"window"} and not name.lower().startswith("window"):
        return None  # a "rear window" is more often the back windshield than both doors' panes
    variants = {category, "o", "e", "upper"}  # UDA-Part's odd, even and upper-deck windows
    meaning, known = words(re.sub(r"\{\w+\}", " ", name)) - variants, _meanings(category)
    if label := known.get(meaning):
        return label
    label = known.get(meaning - {"left", "right", "center"})
    return label if label and "{side}" not in label else None


@cache
def _meanings(category: str) -> dict[frozenset[str], str]:
    parts = PARTS[category]
    known = {words(name): label for label, names in _MERGED[category].items() for name in names}
    for part, end, side in product(parts, ("", "front|back"), ("", "left|right")):
        label = re.sub(side, "{side}", part) if side else part
        label = re.sub(end, "{end}", label) if end and not words(part) & _NOT_HALVED else label
        if set(expand(label)) <= set(parts):
            known[words(re.sub(r"\{\w+\}", " ", label))] = label
    return known | {words(part): part for part in parts}


def spell_out_sides(names: Iterable[str]) -> dict[str, str]:
    """`Door_FL` and `Door_FR` as `door_front_left` and `door_front_right`; pairs only."""
    meanings = {name: words(name) for name in names}
    spelt = {}
    for name, meaning in meanings.items():
        sides = meaning & {"left", "right"}
        if len(sides) == 1 and meaning ^ {"left", "right"} in meanings.values():
            tokens = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
            if not sides & set(tokens):
                spelt[name] = "_".join(_SYNONYMS.get(t, t).replace("+", "_") for t in tokens)
    return spelt
