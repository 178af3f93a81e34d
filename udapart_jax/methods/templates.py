"""What `inference.likeness` compares a photo with: from the pool, and no real label."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from udapart_jax import hosts, parallel, pieces
from udapart_jax.data.views import Example, Views
from udapart_jax.features import Draw
from udapart_jax.inference.likeness import likeness
from udapart_jax.inference.network import Network
from udapart_jax.matching.similarity import unit
from udapart_jax.methods.domains import network_inputs
from udapart_jax.methods.material import Material
from udapart_jax.models.deeplab import resized
from udapart_jax.parallel import Tree

LABEL_SIDE = 64


def templates(material: Material, network: Network, trained: Tree) -> Tree:
    """The `least` likeness is a share of the photos' median, so crude models do not blank them."""
    pool, photos = (
        Draw(views.at(network.size), network.framing).take(pieces.cut(len(views))[0])
        for views in (material.pool.views, Views.whole(material.photos))
    )

    def measure() -> Tree:
        weights = parallel.kept(trained)
        labels = pool.labels(network.size, LABEL_SIDE, network.parts)
        inputs = network_inputs(network, pool)
        deep = parallel.unbatched(
            parallel.spread(_deep, weights, inputs, network=network), len(labels)
        )
        parts = np.asarray(_mean_cells(deep, labels, len(network.parts)))
        inputs = network_inputs(network, photos)
        found = parallel.spread(_likeness, (weights, parts), inputs, network=network)
        alike = parallel.unbatched(found, len(photos.views))
        usual = np.median(alike[alike > 0]) if (alike > 0).any() else 0
        return {"parts": parts, "least": np.array([material.config.least_likeness * usual], "f4")}

    return hosts.from_leader(measure)


def _deep(trained: Tree, look: Example, network: Network) -> Float[Array, "b h w c"]:
    return network.seen(trained, look["pixels"], look.get("encoded"), look["aspect"]).last_layer


def _mean_cells(deep: Array, labels: np.ndarray, parts: int) -> Float[Array, "parts c"]:
    shares = resized(jax.nn.one_hot(labels, parts), *deep.shape[1:3])
    return unit(jnp.einsum("nhwp,nhwc->pc", shares, unit(deep)))


def _likeness(whole: tuple[Tree, Array], look: Example, network: Network) -> Float[Array, " b"]:
    trained, parts = whole
    seen, deep = network.seen(trained, look["pixels"], look.get("encoded"), look["aspect"])
    return likeness(network.unframed(deep, look["aspect"]), seen, parts)
