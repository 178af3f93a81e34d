"""Writing labelled renders. This starts no JAX."""

from pathlib import Path
from typing import Unpack

from udapart_jax.api import options
from udapart_jax.api.places import brought_here
from udapart_jax.api.request import Place, Request, Settings
from udapart_jax.data.renders import render_numbers, style_of, write_renders


def render(
    out: Place, *, count: int | None = None, seed: int | None = None, **more: Unpack[Settings]
) -> dict[Path, int]:
    """As `udapart render`. Gives the labelled folder of each split, with its number of renders."""
    request, written = Request(out=out, **more), {}
    with brought_here(request, leads=True):
        in_all = {} if count is None else {"render.count": count, "render.per_prototype": False}
        config, category = options.settings(request, seed=seed, **in_all), options.category(request)
        content = category.name, category.key, config.seed, config.subjects, config.render
        options.claim_output(request.out, "render", content)
        splits = render_numbers(config.render, category)
        for split, numbers in splits.items():
            folder = request.out / split if len(splits) > 1 else request.out
            write_renders(folder, category, numbers, config.seed, style_of(config))
            written[folder] = len(numbers)
    return written
