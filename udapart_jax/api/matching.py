"""Labelling a folder of photos by matching alone."""

from pathlib import Path
from typing import NamedTuple, Unpack

from udapart_jax import hosts, parallel
from udapart_jax.api import options
from udapart_jax.api.places import brought_here
from udapart_jax.api.request import Matching, Place, Request
from udapart_jax.matching.locator import check_boxes
from udapart_jax.matching.output import write_matches
from udapart_jax.methods.material import Material
from udapart_jax.plugins import Plugins


class MatchedFolder(NamedTuple):
    path: Path
    matched: int
    photos: int


def match_photos(photos: Place, out: Place, **more: Unpack[Matching]) -> MatchedFolder:
    """As `udapart match`."""
    request = Request(photos=photos, out=out, **more)
    parallel.set_up_process()
    with brought_here(request, hosts.leads()):
        config, folder, found = options.settings(request), request.out, options.photos(request)
        material = Material(
            config,
            options.category(request),
            found,
            options.source(request),
            with_viewpoints=bool(request.viewpoints),
            plugins=Plugins.of(request.config),
        )
        material.check("locate", "match")
        check_boxes(found.items)
        hosts.from_leader(
            lambda: options.claim_output(folder, "match", None, found.items, adds=False)
        )
        tools = material.locator, material.matcher, config.photos.long_edge, material.parts
        count = write_matches(folder, found, *tools, options.now_and_then(request.publish))
    return MatchedFolder(folder, count, len(found))
