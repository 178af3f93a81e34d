"""The methods by name."""

from collections.abc import Callable
from typing import NamedTuple

from udapart_jax.inference.network import Network
from udapart_jax.methods import gmg, supervised
from udapart_jax.methods.material import Material
from udapart_jax.parallel import Tree
from udapart_jax.training.loop import Phase


class Method(NamedTuple):
    # The last phase of training, given the weights and the step that it starts from.
    adapt: Callable[[Material, Network, Tree, int], Phase] | None
    renders: bool = True  # whether it first trains on them
    matches: bool = False
    labels: bool = False


METHODS = {
    "source-only": Method(None),
    "gmg": Method(gmg.phase, matches=True),
    "supervised": Method(supervised.phase, renders=False, labels=True),
    "fine-tune": Method(supervised.phase, labels=True),
}
