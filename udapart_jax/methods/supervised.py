"""Training on real labels: alone (`supervised`), or after the renders (`fine-tune`).

A label may stand for several of the model's parts. It travels through augmentation as the first
of them, and trains their summed probability.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import UInt8

from udapart_jax.data.augment import Augment
from udapart_jax.data.builders import prepare
from udapart_jax.data.views import Views
from udapart_jax.features import Draw
from udapart_jax.matching.pool import vehicle_windows
from udapart_jax.methods.domains import fixed_domain, fresh_domain
from udapart_jax.methods.material import Material
from udapart_jax.methods.rounds import Round
from udapart_jax.parts import IGNORE, can_mirror, mirror_table
from udapart_jax.training.loop import Phase
from udapart_jax.training.losses import labelled
from udapart_jax.training.terms import Term

# Real labels often leave out a vehicle's roof or sills, so their box needs more room.
MARGIN = 0.15
MOST_DRAWS = 32


def say(material: Material) -> float:
    """Weights fitted to a few photos are better mixed with those they began as.

    That gains more than a lower rate does.
    """
    assert material.labelled is not None
    count = len(material.labelled[0])
    return count / (count + material.config.labelled.few_photos)


def phase(turn: Round) -> Phase:
    material, network = turn.material, turn.network
    assert material.labelled is not None
    config, (data, label_map) = material.config, material.labelled
    class_of = label_map.from_model[: len(network.parts)]
    pictures = prepare(data, config.photos.long_edge, labels=True)
    whole = replace(Views.whole(pictures), relabel=first_parts(class_of)[label_map.from_data])
    views = [whole.at(network.size)]
    if config.model.zoom:
        views.append(replace(views[0], windows=vehicle_windows(pictures, MARGIN)))

    mirror, settings = mirrors_into_classes(class_of, network.parts), config.joint
    augment = Augment(**settings.augment)
    augment, batch = (
        replace(augment, flip=augment.flip * mirror),
        settings.batch + settings.photo_batch,
    )
    if network.frozen:
        draws = [Draw(some, network.framing) for some in views]
        draws += [Draw(views[-1], network.framing.plain(mirrored=True))] * mirror
        lacking = min(config.labelled.pictures // len(pictures) - len(draws), MOST_DRAWS)
        count = max(settings.draws, lacking)
        draws += [Draw(views[-1], augment, config.seed + n) for n in range(count)]
        domain = fixed_domain(network, draws, batch, "encoding the labelled photos")
    else:
        domain = fresh_domain(network, views, augment, batch)
    terms = {"labels": Term(labelled("labels", class_of=class_of))}
    return turn.phase({"labels": domain}, terms)


def first_parts(class_of: UInt8[np.ndarray, " parts"]) -> UInt8[np.ndarray, " 256"]:
    """Each class's first part; IGNORE for a class that has none."""
    table = np.full(256, IGNORE, np.uint8)
    classes, firsts = np.unique(class_of, return_index=True)
    table[classes] = firsts
    return table


def mirrors_into_classes(class_of: UInt8[np.ndarray, " parts"], parts: tuple[str, ...]) -> bool:
    """Whether the mirror image of every class is again one class."""
    mirrored = class_of[mirror_table(parts)[: len(parts)]]
    return can_mirror(parts) and len(set(zip(class_of, mirrored, strict=True))) == len(
        set(class_of)
    )
