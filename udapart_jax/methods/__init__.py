"""The methods by name."""

from collections.abc import Callable
from typing import NamedTuple

from ml_collections import ConfigDict

from udapart_jax.methods import bdl, cag, ccssl, crst, gmg, self_training, source_only, supervised
from udapart_jax.methods.material import Material
from udapart_jax.methods.rounds import Round
from udapart_jax.training.loop import Phase


class Method(NamedTuple):
    adapt: Callable[[Round], Phase]
    rounds: Callable[[ConfigDict], int] = lambda _: 1
    renders: bool = True  # whether it first trains on them
    locates: bool = True
    matches: bool = False
    labels: bool = False
    say: Callable[[Material], float] = lambda _: 1.0  # the share of its change that is kept


METHODS = {
    "source-only": Method(source_only.continued, lambda c: c.source_only.continues, locates=False),
    "gmg": Method(gmg.phase, matches=True),
    "self-training": Method(self_training.phase),
    "crst": Method(crst.phase, lambda config: config.crst.rounds),
    "bdl": Method(bdl.phase, lambda config: 2 * config.bdl.loops),
    "cag": Method(cag.phase, lambda config: 1 + config.cag.rounds),
    "ccssl": Method(ccssl.phase, lambda config: config.ccssl.rounds),
    "supervised": Method(supervised.phase, renders=False, locates=False, labels=True),
    "fine-tune": Method(supervised.phase, locates=False, labels=True, say=supervised.say),
}
