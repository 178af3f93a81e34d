"""The photos' subjects: what a model believes of them, and how they are trained on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8

from udapart_jax import parallel, pieces
from udapart_jax.data.augment import Augment
from udapart_jax.data.views import WHOLE, Example, Views, pasted
from udapart_jax.errors import InputError
from udapart_jax.features import Draw
from udapart_jax.inference.network import Network
from udapart_jax.methods.details import with_details
from udapart_jax.methods.domains import fixed_domain, fresh_domain, network_inputs
from udapart_jax.methods.material import Material
from udapart_jax.models.deeplab import resized
from udapart_jax.parallel import Tree
from udapart_jax.parts import IGNORE, can_mirror, mirror_table
from udapart_jax.training.feed import Domain

Looks = tuple[tuple[Network, bool], ...]  # each at its own size, and whether it is mirrored


@dataclass(frozen=True)
class Subjects:
    material: Material
    network: Network
    crops: Views
    crowded: Bool[np.ndarray, " n"]  # another subject lies outside the crop

    @classmethod
    def of(
        cls, material: Material, network: Network, chosen: np.ndarray | None = None
    ) -> "Subjects":
        """Of the `chosen` photos; by default, of all in which a vehicle was found."""
        located = material.located
        some = np.flatnonzero(located.found if chosen is None else chosen)
        if not len(some):
            name = material.category.name
            raise InputError(f"no photo shows a {name}: check --photos and --category")
        crops = Views.whole(material.photos).within(located.windows).take(some)
        return cls(material, network, crops.at(network.size), located.crowded[some])

    @property
    def trust(self) -> float:
        """A few photos' mistakes do not average out, so they must not overrule the renders."""
        return len(self.crops) / (len(self.crops) + self.material.config.pseudo.few_photos)

    def looks(self, always_mirror: bool = False) -> Looks:
        """Mirrored and larger, a second makes other mistakes and sees small parts better."""
        network, size = self.network, self.material.config.pseudo.second_look
        second = network.at(size or network.size), can_mirror(network.parts)
        return ((network, False), second) if size or always_mirror else ((network, False),)

    def inputs(self, piece: pieces.Piece, looks: Looks) -> Iterator[tuple[Example, ...]]:
        crops = self.crops.take(piece)
        each = (
            network_inputs(net, Draw(crops.at(net.size), net.framing.plain(mirrored)))
            for net, mirrored in looks
        )
        return zip(*each, strict=True)

    def judged(
        self, judge: Callable[[Tree, Array], dict[str, Array]], trained: Tree, given: Tree = None
    ) -> pieces.Arrays:
        """`judge(given, beliefs)` for every subject, by a plain and a mirrored look."""
        looks, whole = self.looks(always_mirror=True), parallel.kept((trained, given))

        def work(piece: pieces.Piece) -> pieces.Arrays:
            inputs = self.inputs(piece, looks)
            found = parallel.spread(_judged, whole, inputs, judge=judge, looks=looks)
            return parallel.unbatched(found, len(piece))

        return pieces.joined(pieces.each(work, len(self.crops), "pseudo-labelling"))

    def domain(
        self,
        labels: UInt8[np.ndarray, "n g g"] | None = None,
        harder: tuple[Augment, int] | None = None,
        **details: Any,
    ) -> Domain:
        """Without `labels` they are 0, and IGNORE only where augmentation leaves no picture.

        `harder` is an augmentation instead of the usual, with its seed. Only the user's own losses
        read `details`, which have a row for each subject.
        """
        config, network, detailed = self.material.config, self.network, self.material.plugins.losses
        known = np.zeros((len(self.crops), 1, 1), np.uint8) if labels is None else labels
        views = [replace(self.crops, labels=known)]
        if config.pseudo.whole:
            views.append(_wholes(views[0], self.crowded & (labels is not None)))
        augment, seed = harder or (Augment(**config.joint.augment), config.seed)
        augment, batch = augment.safe_for(network.parts), config.joint.photo_batch
        if network.frozen:
            count = max(config.joint.draws, harder is not None)
            draws = [Draw(some, network.framing) for some in views]
            draws += [Draw(views[0], augment, seed + n) for n in range(count)]
            domain = fixed_domain(network, draws, batch, "encoding the photos", bool(detailed))
        else:
            domain = fresh_domain(network, views, augment, batch, bool(detailed))
        return with_details(domain, self.crops, details) if detailed else domain


def believed(
    trained: Tree, inputs: tuple[Example, ...], looks: Looks
) -> Float[Array, "b g g parts"]:
    """The mean probabilities of the looks."""
    beliefs, (network, _) = jnp.zeros(()), looks[0]
    for (net, mirrored), look in zip(looks, inputs, strict=True):
        seen, _ = net.seen(trained, look["pixels"], look.get("encoded"), look["aspect"])
        if mirrored:
            seen = seen[:, :, ::-1, mirror_table(net.parts)[: len(net.parts)]]
        beliefs += resized(seen, network.grid, network.grid) / len(looks)
    return beliefs


def likeliest(_: None, beliefs: Float[Array, "b g g parts"]) -> dict[str, Array]:
    return {"labels": beliefs.argmax(axis=-1).astype(jnp.uint8), "confidence": beliefs.max(axis=-1)}


def _judged(whole: tuple[Tree, Tree], inputs: Any, judge: Callable, looks: Looks) -> Tree:
    return judge(whole[1], believed(whole[0], inputs, looks))


def _wholes(crops: Views, crowded: np.ndarray) -> Views:
    """The whole photos, which teach that what lies round a subject is background."""
    assert crops.labels is not None
    labels = [
        pasted(inner, window, inner.shape, outside=IGNORE if others else 0)
        for inner, window, others in zip(crops.labels, crops.windows, crowded, strict=True)
    ]
    return replace(crops, windows=np.tile(WHOLE, (len(crops), 1)), labels=np.stack(labels))
