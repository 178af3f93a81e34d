"""The methods by name. Each gives the phase of training that follows training on renders."""

from udapart_jax.methods import gmg

METHODS = {"source-only": None, "gmg": gmg.phase}
