"""What surfaces are made of. Each picture draws its own colour and finish for each material."""

from dataclasses import dataclass
from typing import Literal

Colour = tuple[float, float, float]  # sRGB, 0 to 1
Pattern = Literal["plain", "slats", "facets", "lettering"]


@dataclass(frozen=True, eq=False)
class Material:
    """`colours` to choose from, and ranges for the share of light mirrored and let through."""

    colours: tuple[Colour, ...]
    gloss: tuple[float, float] = (0.0, 0.03)
    clear: tuple[float, float] = (0.0, 0.0)
    pattern: Pattern = "plain"
    any_colour: float = 0.0  # the chance of a colour from anywhere on the wheel instead


def greys(*levels: float) -> tuple[Colour, ...]:
    return tuple((level, level, level) for level in levels)


_BODY_COLOURS = (
    *greys(0.95, 0.92, 0.88, 0.72, 0.62, 0.42, 0.28, 0.1, 0.06),
    (0.7, 0.06, 0.06),
    (0.08, 0.16, 0.45),
    (0.62, 0.56, 0.45),
)
PAINT = Material(_BODY_COLOURS, gloss=(0.04, 0.22), any_colour=0.25)
SECOND_PAINT = Material(_BODY_COLOURS, gloss=(0.04, 0.2), any_colour=0.5)
GLASS = Material(
    (*greys(0.03, 0.08), (0.08, 0.15, 0.15), (0.08, 0.11, 0.17)), (0.03, 0.3), clear=(0.1, 0.85)
)
PLASTIC = Material(greys(0.08, 0.13, 0.2), gloss=(0.01, 0.04))
SHADE = Material(greys(0.02, 0.06), gloss=(0, 0))
SEAM = Material(greys(0.08, 0.2, 0.3), gloss=(0, 0.03))
RUBBER = Material(greys(0.1, 0.15, 0.22), gloss=(0, 0.01))
CHROME = Material(greys(0.55, 0.7), gloss=(0.4, 0.7))
ALLOY = Material(greys(0.85, 0.78, 0.7, 0.6, 0.45, 0.18), gloss=(0.1, 0.3))
METAL = Material(greys(0.25, 0.35, 0.5), gloss=(0.05, 0.2))
CLOTH = Material((*greys(0.15, 0.25, 0.4), (0.6, 0.52, 0.4)))
GRILLE = Material(greys(0.2, 0.3, 0.5, 0.8), gloss=(0.0, 0.1), pattern="slats")
VENT = Material(greys(0.12, 0.2, 0.3), pattern="slats")
HEAD_LAMP = Material(greys(0.9, 0.8, 0.65, 0.5, 0.4), gloss=(0.1, 0.3), pattern="facets")
LENS = Material(greys(0.98, 0.85, 0.3), gloss=(0.2, 0.5))
TAIL_LAMP = Material(
    ((0.8, 0.05, 0.05), (0.6, 0.03, 0.05), (0.9, 0.15, 0.1), (0.35, 0.03, 0.05)),
    (0, 0.12),
    pattern="facets",
)
INDICATOR = Material(((0.95, 0.55, 0.1), *greys(0.85, 0.7)), gloss=(0.05, 0.2), pattern="facets")
PLATE = Material((*greys(0.95, 0.85, 0.8), (0.9, 0.78, 0.15)), pattern="lettering", any_colour=0.2)
BLANK_PLATE = Material(greys(0.9, 0.7, 0.5, 0.15), any_colour=0.3)

_BRIGHT = ((0.8, 0.07, 0.06), (0.95, 0.8, 0.1), (0.1, 0.2, 0.65), (0.15, 0.55, 0.2))
BRIGHT_PAINT = Material((*_BRIGHT, *greys(0.92, 0.65, 0.1, 0.06)), (0.04, 0.18), any_colour=0.25)
TUBING = Material(greys(0.06, 0.08, 0.12, 0.3, 0.7), gloss=(0.03, 0.15), any_colour=0.1)
LEATHER = Material((*greys(0.07, 0.1, 0.14, 0.2), (0.3, 0.18, 0.1)), (0.01, 0.05), any_colour=0.06)
CASTING = Material(greys(0.1, 0.2, 0.45, 0.6, 0.75), gloss=(0.04, 0.25))
RIM = Material((*greys(0.08, 0.1, 0.15, 0.6, 0.75, 0.9), (0.7, 0.55, 0.2)), gloss=(0.05, 0.3))
SCREEN = Material(greys(0.08, 0.2, 0.35), gloss=(0.08, 0.25), clear=(0.4, 1.0))
INK = Material((*_BRIGHT, *greys(0.95, 0.95, 0.08, 0.08)), any_colour=0.2)

SKIN = Material(((0.88, 0.68, 0.56), (0.72, 0.52, 0.4), (0.42, 0.28, 0.2)))
HAIR = Material(((0.1, 0.08, 0.06), (0.3, 0.2, 0.12), (0.6, 0.48, 0.3)))
JACKET = Material(greys(0.07, 0.1, 0.16, 0.5, 0.9), any_colour=0.4)
TROUSERS = Material((*greys(0.07, 0.12, 0.25), (0.2, 0.3, 0.48), (0.4, 0.5, 0.65)), any_colour=0.1)

LIVERY = Material((*greys(0.96, 0.93, 0.9, 0.75), *_BRIGHT[:3]), (0.03, 0.14), any_colour=0.25)
SCHOOL_YELLOW = Material(((0.98, 0.72, 0.08), (0.95, 0.62, 0.05)), (0.03, 0.12), any_colour=0.1)
DISPLAY = Material(((1.0, 0.7, 0.1), (0.8, 0.95, 0.2), *greys(0.95)))
AIRFRAME = Material(greys(0.97, 0.95, 0.92, 0.85, 0.7), gloss=(0.03, 0.15), any_colour=0.12)
WING = Material(greys(0.85, 0.72, 0.6), gloss=(0.03, 0.15))
DRAB = Material((*greys(0.7, 0.58, 0.45, 0.3), (0.35, 0.38, 0.27)), (0.01, 0.08), any_colour=0.15)
DARK_GLASS = Material((*greys(0.03, 0.1), (0.08, 0.13, 0.2)), gloss=(0.04, 0.25))
