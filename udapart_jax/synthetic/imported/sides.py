"""A model drawn from its four sides, as rendered and in its parts' colours."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from udapart_jax.parts import MAX_PARTS, palette
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.mesh import Mesh
from udapart_jax.synthetic.renderer import Style, posed_shot, render
from udapart_jax.synthetic.tracing import Tracer

SIDES = {"front": 0, "left side": 90, "back": 180, "right side": 270}
_STYLE = Style(width=480, height=320, free_aspect=False)
_ELEVATION = 10
_COLUMNS, _LEGEND_ROWS = 7, 12


def draw_sides(mesh: Mesh, parts: Sequence[str], title: str) -> bytes:
    """A PNG. Parts past the limit share the last colour."""
    shown = tuple(parts[: MAX_PARTS + 1])
    surfaces = [s if s.part in shown else s._replace(part=shown[-1]) for s in mesh.surfaces]
    tracer, category = Tracer(replace(mesh, surfaces=tuple(surfaces))), Category("", shown, {})
    colours, present = palette(), {surface.part for surface in surfaces}
    key = [Patch(color=colours[k] / 255, label=x) for k, x in enumerate(shown) if x in present]
    key = key[: _COLUMNS * _LEGEND_ROWS]
    figure = Figure(figsize=(16, 6.3 + 0.25 * len(key) / _COLUMNS), layout="constrained")
    grey = np.full((64, 64, 3), 190, np.uint8)
    for (side, azimuth), axes in zip(SIDES.items(), figure.subplots(2, 4).T, strict=True):
        shot = posed_shot(tracer, azimuth, _ELEVATION, _STYLE)
        picture, mask = render(np.random.default_rng(0), tracer, shot, category, _STYLE, [grey])
        lit = 0.65 + 0.35 * picture.mean(axis=2, keepdims=True) / 255
        labelled = np.where(mask[..., None] > 0, colours[mask] * lit, 255).astype(np.uint8)
        axes[0].set_title(side, fontsize=15)
        for panel, pixels in zip(axes, (picture, labelled), strict=True):
            panel.imshow(pixels)
            panel.set_axis_off()
    legend = figure.legend(handles=key, loc="outside lower center", ncols=_COLUMNS, frameon=False)
    for text in (figure.suptitle(title), *legend.get_texts()):
        text.set_parse_math(False)
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # names in other scripts
        figure.savefig(png, format="png")
    return png.getvalue()
