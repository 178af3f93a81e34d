from argparse import Namespace

from udapart_jax import parallel
from udapart_jax.cli import options
from udapart_jax.matching.output import write_matches
from udapart_jax.methods.material import Material


def main(arguments: Namespace) -> None:
    parallel.set_up_process()
    config, out = options.settings(arguments), arguments.out
    material = Material(
        config,
        options.category(arguments),
        options.photos(arguments),
        options.source(arguments),
        with_viewpoints=bool(arguments.viewpoints),
    )
    material.check("locate", "match")
    options.claim_output(out, "match", None, material.photos.items, adds=False)
    write_matches(out, material.matched, material.pool, material.parts)
    print(
        f"{len(material.matched.crops)} of {len(material.photos)} photos matched: "
        f"see {out / 'masks'} and {out / 'matches.csv'}"
    )
