"""The renderer's materials for a model's: its own colours, but for paint, glass and lamps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from udapart_jax.synthetic import materials as m
from udapart_jax.synthetic.imported import pieces as p
from udapart_jax.synthetic.imported.colours import face_colours, few_shades, refined
from udapart_jax.synthetic.imported.mapping import Mapping, matches
from udapart_jax.synthetic.imported.names import words

_TEXTURE_FACES = 60_000  # added to a model at most, to show its textures
_CLEAR = 0.9  # an opacity below this is glass
_PANES = {"glass", "window", "windshield"}
# For pieces with no colour of their own, by the words in their names.
_GUESSES = (
    (_PANES | {"cockpit"}, m.GLASS),
    ({"chrome"}, m.CHROME),
    ({"rim", "spoke", "hub"}, m.ALLOY),
    ({"wheel", "tyre", "rubber"}, m.RUBBER),
    ({"plate"}, m.PLATE),
    ({"grille", "grill"}, m.GRILLE),
    ({"seat", "saddle", "interior", "handle", "pedal", "plastic"}, m.PLASTIC),
    ({"engine", "exhaust", "chain", "gear", "metal"}, m.METAL),
)


def finished(
    pieces: Sequence[p.Piece], labels: Sequence[str], mapping: Mapping
) -> Iterator[tuple[str, m.Material, p.Corners]]:
    """The faces of each label and material. The pieces are in metres."""
    colours = {piece.look.colour for piece in pieces}
    # One flat colour all over is an exporter's default.
    bare = len(colours) == 1 and all(_is_flat(piece) for piece in pieces)
    paints = _paints(pieces, labels, mapping)
    paint = m.PAINT
    if own := [x.colour for x in paints if x.colour and x.texture is None and not bare]:
        paint = replace(paint, colours=paint.colours + (own[0],) * 3)
    textured = [p.areas(x.corners).sum() * (x.look.texture is not None) for x in pieces]
    budgets = _TEXTURE_FACES * np.array(textured) / (sum(textured) or 1)
    made: dict[tuple, m.Material] = {}

    for piece, label, budget in zip(pieces, labels, budgets, strict=True):
        look, meaning = piece.look, _meaning(piece, label)
        lamp = None
        if "light" in meaning:
            lamp = m.TAIL_LAMP if meaning & {"tail", "back", "brake"} else m.HEAD_LAMP
        if _is_glass(piece, label, mapping):
            # The renderer draws what lies behind glass as dim trim, which would put a lamp out.
            yield label, lamp or m.GLASS, piece.corners
        elif _is_flat(piece) and (bare or look.colour is None):
            guess = next((material for some, material in _GUESSES if some & meaning), paint)
            yield label, lamp or guess, piece.corners
        elif look in paints:
            yield label, paint, piece.corners
        else:
            corners = refined(piece.corners, look, int(budget))
            sampled = face_colours(corners, look)
            # Holes in the texture, as between spokes or round a badge, are holes in the surface.
            solid = sampled[:, 3] > 0.3
            solid = solid if solid.any() else ~solid
            shades, index = few_shades(sampled[solid, :3])
            corners, gloss = corners[solid], round(0.4 * float(np.clip(look.shine, 0, 1)), 2)
            for k, shade in enumerate(shades):
                # A bright flat colour may be a label's, which photos will not share.
                loose = 0.5 * (len(shades) == 1 and np.ptp(shade) > 0.25 and not lamp)
                key = (tuple(shade.tolist()),), (gloss / 3, gloss), float(loose)
                material = made.setdefault(key, m.Material(*key[:2], any_colour=key[2]))
                yield label, material, corners[index == k]


def _meaning(piece: p.Piece, label: str) -> frozenset[str]:
    return words(label) | words(piece.look.name)


def _is_flat(piece: p.Piece) -> bool:
    return piece.look.texture is None and bool((piece.corners[..., p.TINT] == 1).all())


def _is_glass(piece: p.Piece, label: str, mapping: Mapping) -> bool:
    look = piece.look
    if mapping.glass is not None:
        return matches(look.name, mapping.glass)
    hazy = look.texture is not None and look.texture[..., 3].max() < 255 * _CLEAR
    if look.texture is not None and not hazy and words(label) & _PANES:  # a pane in an atlas
        hazy = face_colours(piece.corners, look)[:, 3].mean() < _CLEAR
    return bool(look.opacity < _CLEAR or hazy or words(look.name) & _PANES)


def _paints(pieces: Sequence[p.Piece], labels: Sequence[str], mapping: Mapping) -> list[p.Look]:
    """Those named as paint; or else the flat colour that covers most."""
    looks = list(dict.fromkeys(piece.look for piece in pieces))
    if mapping.paint is not None:
        return [look for look in looks if matches(look.name, mapping.paint)]
    for patterns in (["*paint*", "*body*colo*"], ["body", "*_body", "body_?"]):
        if named := [x for x in looks if matches(x.name, patterns) and x.texture is None]:
            return named
    cover: Counter[m.Colour] = Counter()
    for piece, label in zip(pieces, labels, strict=True):
        fixed = any(some & _meaning(piece, label) for some, _ in _GUESSES)
        if (colour := piece.look.colour) and _is_flat(piece) and not fixed:
            # Interiors and undersides are large, but dark and grey.
            weight = (0.1 + max(colour) + np.ptp(colour)) * (piece.look.opacity >= _CLEAR)
            cover[colour] += weight * p.areas(piece.corners).sum()
    most = [colour for colour, _ in cover.most_common(1)]
    return [look for look in looks if look.colour in most and look.texture is None]
