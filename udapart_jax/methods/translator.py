"""BDL's CycleGAN, which repaints renders as photos without changing what the segmenter sees."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from ml_collections import ConfigDict
from PIL import Image

from udapart_jax import cache, parallel, pieces
from udapart_jax.data.augment import Augment
from udapart_jax.data.views import Example, Views
from udapart_jax.features import Draw
from udapart_jax.methods.domains import fresh_domain
from udapart_jax.methods.rounds import Round
from udapart_jax.models.deeplab import resized
from udapart_jax.models.gans import Discriminator, Generator, instance_normed
from udapart_jax.parallel import Tree
from udapart_jax.training.loop import Phase
from udapart_jax.training.step import Objective
from udapart_jax.training.terms import Context, Term, Total, combined

OTHER = {"renders": "photos", "photos": "renders"}
WEIGHTS = {"fooling": 1, "cycle": 10, "identity": 5, "seen": 0.1, "seen_again": 10}
WEIGHTS |= {"real": 0.5, "fake": 0.5}  # the discriminator's
Pictures = Float[Array, "b s s 3"]


def phase(turn: Round, photos: Views) -> Phase:
    """Trains a generator into each domain, and a discriminator for each."""
    settings = turn.material.config.translator
    network, generator = turn.network.at(settings.size), _generator(settings)
    discriminator = Discriminator(settings.width, normed=True)

    def params(key: Array, _: tuple[str, ...]) -> Tree:
        keys, blank = iter(jax.random.split(key, 4)), jnp.zeros((1, 8, 8, 3))
        models = {"into": generator, "judge": discriminator}
        return {role: {d: m.init(next(keys), blank) for d in OTHER} for role, m in models.items()}

    def loss(context: Context) -> Total:
        totals: dict[str, tuple[float, Total]] = {}
        see = partial(network.logits, context.fixed)
        for domain, other in OTHER.items():
            there, back = (
                partial(generator.apply, context.params["into"][d]) for d in (other, domain)
            )
            judge = context.params["judge"][other]
            own, others = (context.batch[d]["pixels"] / 255 for d in (domain, other))
            found = one_way(own, others, there, back, discriminator.apply, judge, see)
            totals |= {f"{domain}_{name}": (WEIGHTS[name], x) for name, x in found.items()}
        return combined(**totals)

    views = {"renders": turn.material.renders, "photos": photos}
    blank = {
        name: replace(v, labels=np.zeros((len(v), 1, 1), np.uint8)) for name, v in views.items()
    }
    domains = {
        name: fresh_domain(network, [some], Augment(), settings.batch)
        for name, some in blank.items()
    }
    half, steps = settings.steps // 2, range(settings.steps)
    rate = optax.linear_schedule(settings.rate, 0, settings.steps - half, half)
    terms = {"translator": Term(loss, params=params, optimiser=optax.adam(rate, b1=0.5))}
    objective = Objective(terms, optax.identity(), steps, unseen=tuple(OTHER))
    segmenter = {"frozen": network.frozen_variables(), "trained": turn.trained}
    return Phase("translator", steps, domains, objective, segmenter)


def one_way(
    own: Pictures,
    others: Pictures,
    there: Callable,
    back: Callable,
    judge: Callable,
    judge_params: Tree,
    see: Callable,
) -> dict[str, Total]:
    """The losses of translating `own` pictures into the domain of the `others`."""
    fixed, translated = jax.lax.stop_gradient, there(own)
    returned, seen = back(translated), instance_normed(see(own))
    errors = {
        "fooling": (judge(fixed(judge_params), translated) - 1) ** 2,
        "cycle": 2 * jnp.abs(returned - own),  # on the original's scale of -1..1
        "identity": 2 * jnp.abs(there(others) - others),
        "seen": (instance_normed(see(translated)) - seen) ** 2,
        "seen_again": (instance_normed(see(returned)) - seen) ** 2,
        "real": (judge(judge_params, others) - 1) ** 2,
        "fake": judge(judge_params, fixed(translated)) ** 2,
    }
    return {name: Total(x.sum(), x.size) for name, x in errors.items()}


def repainted(renders: Views, weights: Tree, settings: ConfigDict) -> Views:
    """The renders as photos, with their labels unchanged."""
    into, code = weights["into"]["photos"], cache.code_digest("models", "methods/translator.py")
    key, whole = cache.digest(into, settings, code), parallel.kept(into)

    def work(piece: pieces.Piece) -> list[Path]:
        some, names = renders.take(piece), [f"{index}.jpg" for index in piece]

        def build(folder: Path) -> None:
            how = {"generator": _generator(settings), "size": settings.size}
            batches = parallel.spread(_repaint, whole, Draw(some).batches(some.side), **how)
            for name, picture in zip(names, parallel.unbatched(batches, len(some)), strict=True):
                Image.fromarray(picture).save(folder / name, quality=95)

        folder = cache.cached("translations", cache.digest(key, some.key), build)
        return [folder / name for name in names]

    found = pieces.cached(work, len(renders), "translating the renders")
    return replace(renders, repainted=pieces.joined(map(np.array, found)))


def _generator(settings: ConfigDict) -> Generator:
    return Generator(settings.width, settings.blocks)


def _repaint(weights: Tree, batch: Example, generator: Generator, size: int) -> Array:
    """The change is made at the size that was trained, and enlarged: the detail is kept."""
    pictures = batch["pixels"] / 255
    small = resized(pictures, size, size)
    translated: Any = generator.apply(weights, small)
    pictures += resized(translated - small, *pictures.shape[1:3])
    return jnp.rint(255 * pictures.clip(0, 1)).astype(jnp.uint8)
