"""The exhibits of a run: its renders, its matches, and its result."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from udapart_jax import parallel, pieces
from udapart_jax.data.collection import Item
from udapart_jax.data.views import Example, Views
from udapart_jax.evaluation.exhibits import TILE, Exhibit, in_a_row, unsquashed
from udapart_jax.evaluation.overlays import coloured
from udapart_jax.features import Draw, for_inference
from udapart_jax.inference.network import Network
from udapart_jax.inference.segmenter import Segmenter
from udapart_jax.matching.matcher import Matched
from udapart_jax.matching.pool import Pool
from udapart_jax.methods.domains import network_inputs
from udapart_jax.parallel import Tree

SHOWN = 8
MOST_RANKED = 2048


def renders(views: Views) -> Exhibit:
    some = views.take(np.arange(0, len(views), -(-len(views) // SHOWN))).at(TILE[0])
    return Exhibit(
        [(i.prototype or i.name, in_a_row(_pair(some[n]))) for n, i in enumerate(some.items)]
    )


def matches(
    crops: Views,
    matched: Matched,
    pool: Pool,
    found: UInt8[np.ndarray, "n g g"],
    kept: UInt8[np.ndarray, "n g g"],
    parts: tuple[str, ...],
) -> Exhibit:
    """The best and the worst. `kept` are the labels `found`, less those that were not believed."""
    photos, candidates = replace(crops, labels=kept).at(TILE[0]), pool.views.at(TILE[0])
    winners, scores, items = matched.best[:, 0], matched.scores[:, 0], crops.items
    order = np.argsort(-scores).tolist()
    pictures = [
        (
            f"{items[n].name}: score {scores[n]:.2f}",
            in_a_row([*_pair(candidates[winners[n]]), *_pair(photos[n])]),
        )
        for n in dict.fromkeys(order[: SHOWN // 2] + order[-SHOWN // 2 :])
    ]
    before, after = (sum(np.bincount(x.ravel(), minlength=256) for x in y) for y in (found, kept))
    azimuths = pool.azimuths.flat[winners]
    counts = np.unique(azimuths[~np.isnan(azimuths)].round(), return_counts=True)
    return Exhibit(
        pictures,
        {
            "azimuths": np.stack(counts, axis=1).tolist(),
            "kept": {part: [int(after[n]), int(before[n])] for n, part in enumerate(parts)},  # type: ignore[index]
        },
    )


def before_and_after(segmenter: Segmenter, source_model: Tree, photos: list[Item]) -> Exhibit:
    weights = for_inference(source_model, segmenter.network.encoder.dtype)
    earlier = replace(segmenter, weights=segmenter.weights | {"trained": weights})
    each = (one.segment(photos, None, skip_unreadable=True) for one in (earlier, segmenter))
    return Exhibit(
        [
            (
                pair[0].item.name,
                in_a_row([coloured(Image.fromarray(x.picture), x.mask()) for x in pair]),
            )
            for pair in zip(*each, strict=True)
        ]
    )


def certainties(segmenter: Segmenter, wholes: Views) -> tuple[list[Item], Float[np.ndarray, " n"]]:
    """Least certain first, by one look at each photo. Photos with no vehicle are left out."""
    network, trained = segmenter.network, segmenter.weights["trained"]
    wholes = wholes.take(np.arange(0, len(wholes), -(-len(wholes) // MOST_RANKED))).at(network.size)

    def work(piece: pieces.Piece) -> np.ndarray:
        inputs = network_inputs(network, Draw(wholes.take(piece), network.framing))
        found = parallel.spread(_certainty, trained, inputs, network=network)
        return parallel.unbatched(found, len(piece))

    sure = pieces.joined(pieces.each(work, len(wholes), "ranking the photos"))
    order = np.argsort(sure)[np.count_nonzero(sure == 0) :]
    return wholes.take(order).items, sure[order]


def least_certain(segmenter: Segmenter, photos: list[Item], sure: np.ndarray) -> Exhibit:
    pictures = []
    for found, share in zip(segmenter.segment(photos[:SHOWN], None), sure, strict=False):
        photo = Image.fromarray(found.picture)
        row = in_a_row([photo, coloured(photo, found.mask())])
        pictures.append((f"{found.item.name}: {share:.0%} sure", row))
    return Exhibit(pictures, {"names": [item.name for item in photos[:50]]})


def _certainty(trained: Tree, look: Example, network: Network) -> Float[Array, " b"]:
    """The mean probability of the likeliest part, over the vehicle; 0 if there is none."""
    seen, _ = network.seen(trained, look["pixels"], look.get("encoded"), look["aspect"])
    vehicle = seen[..., 0] < 0.5
    return (seen.max(axis=-1) * vehicle).sum(axis=(1, 2)) / jnp.maximum(vehicle.sum(axis=(1, 2)), 1)


def _pair(example: Example) -> list[Image.Image]:
    photo = unsquashed(example)
    return [photo, coloured(photo, example["labels"])]
