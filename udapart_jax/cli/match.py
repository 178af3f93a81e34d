from argparse import Namespace

from udapart_jax import hosts
from udapart_jax.cli import options
from udapart_jax.cli.places import shown
from udapart_jax.matching.locator import check_boxes
from udapart_jax.matching.output import write_matches
from udapart_jax.methods.material import Material
from udapart_jax.plugins import Plugins


def main(arguments: Namespace) -> None:
    config, out, photos = options.settings(arguments), arguments.out, options.photos(arguments)
    material = Material(
        config,
        options.category(arguments),
        photos,
        options.source(arguments),
        with_viewpoints=bool(arguments.viewpoints),
        plugins=Plugins.of(arguments.config),
    )
    material.check("locate", "match")
    check_boxes(photos.items)
    hosts.from_leader(lambda: options.claim_output(out, "match", None, photos.items, adds=False))
    tools = material.locator, material.matcher
    publish = options.now_and_then(arguments.publish)
    count = write_matches(out, photos, *tools, config.photos.long_edge, material.parts, publish)
    files = f"{out / 'masks'} and {out / 'matches.csv'}"
    print(shown(f"{count} of {len(photos)} photos matched: see {files}"))
