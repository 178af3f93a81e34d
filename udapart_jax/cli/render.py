from argparse import Namespace

from udapart_jax.cli import options
from udapart_jax.cli.places import shown
from udapart_jax.data.renders import render_numbers, style_of, write_renders


def main(arguments: Namespace) -> None:
    count = arguments.count
    in_all = {} if count is None else {"render.count": count, "render.per_prototype": False}
    config = options.settings(arguments, seed=arguments.seed, **in_all)
    category, out = options.category(arguments), arguments.out
    content = category.name, category.key, config.seed, config.subjects, config.render
    options.claim_output(out, "render", content)
    splits = render_numbers(config.render, category)
    for split, numbers in splits.items():
        folder = out / split if len(splits) > 1 else out
        write_renders(folder, category, numbers, config.seed, style_of(config))
        places = f"{folder / 'images'}, their labels in {folder / 'masks'}"
        print(shown(f"{len(numbers)} renders are in {places}"))
