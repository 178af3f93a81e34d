"""What every method works from. Each piece is made when first asked for, and cached on disk."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from udapart_jax import cache, pieces
from udapart_jax.data.builders import Prepared, prepare
from udapart_jax.data.collection import Collection
from udapart_jax.data.formats import open_data
from udapart_jax.data.label_map import LabelMap
from udapart_jax.data.renders import pool_views, render_numbers, style_of, write_pool, write_renders
from udapart_jax.data.views import WHOLE, Views
from udapart_jax.errors import InputError
from udapart_jax.features import Encoder
from udapart_jax.matching import locate
from udapart_jax.matching.locator import Located, Locator, check_boxes, given_window, scenery
from udapart_jax.matching.matcher import Matched, Matcher, name_unmatched
from udapart_jax.matching.pool import Pool, choose_pool, vehicle_windows
from udapart_jax.matching.search import Search
from udapart_jax.plugins import Plugins
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.renderer import Style
from udapart_jax.synthetic.scenery import Picture

POOL_PIXELS = 1.5  # times those of the largest input that reads the pool
TURNTABLE: dict[str, Any] = {"distant": 0, "close_ups": 0, "bystanders": 0.2, "margin": 0.15}
TURNTABLE |= {"room": (0.35, 6), "square_on": 0}


@dataclass(frozen=True)
class Material:
    config: ConfigDict
    category: Category
    unlabelled: Collection | None  # None for the synthetic stand-in
    source: Collection | None = None  # instead of renders
    with_viewpoints: bool = False
    plugins: Plugins = field(default_factory=Plugins)
    labelled: tuple[Collection, LabelMap] | None = None  # for the supervised methods alone

    @property
    def parts(self) -> tuple[str, ...]:
        return self.source.parts if self.source and self.source.parts else self.category.parts

    def check(self, *uses: str) -> list[Encoder]:
        """Try the settings and fetch the weights for these uses of a backbone, before long work."""
        try:
            Search(**self.config.match.search)
        except ValueError as error:
            raise InputError(f"match.search: {error}") from None
        encoders = list(dict.fromkeys(Encoder.of(self.config, use) for use in uses))
        if "model" in uses:
            config, model = self.config, Encoder.of(self.config, "model")
            translated = config.translator.size * (config.method == "bdl")
            sizes = config.model.zoom, config.pseudo.second_look, translated
            encoders += [replace(model, size=size) for size in sizes if size]
        for encoder in encoders:
            encoder.check()
        return encoders

    @cached_property
    def photos(self) -> Prepared:
        photos = self.unlabelled or self.stand_in("train")
        prepared = prepare(photos, self.config.photos.long_edge, labels=False)
        check_boxes(prepared.items)
        return prepared

    @property
    def source_in_use(self) -> Collection | None:
        settings = self.config.render
        if self.source is None or settings.per_prototype:
            return self.source
        return self.source.sample(settings.count, self.config.seed)

    @cached_property
    def pool(self) -> Pool:
        config, renders = self.config, self.source
        elevations = config.match.elevations or self.category.pool_elevations
        if renders is None:
            side = int(np.sqrt(POOL_PIXELS) * max(config.locate.size, config.match.size))
            style, views = (
                Style(side, side, margin=2 * locate.MARGIN),
                pool_views(config.match.azimuths, elevations),
            )
            write = partial(write_pool, views=views, style=style)
            count = len(self.category.prototypes) * len(views)
            renders = self._rendered(write, count, "pool", views, asdict(style))
        return choose_pool(renders, config.match.azimuths, elevations, config.render.long_edge)

    @cached_property
    def locator(self) -> Locator:
        return Locator.of(self.pool, self.config)

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher.of(self.pool, self.config, self.with_viewpoints, self.plugins)

    @cached_property
    def located(self) -> Located:
        if all(item.box for item in self.photos.items):
            windows = np.array([given_window(item) for item in self.photos.items])
            return Located(windows, windows, np.ones(len(windows), bool))
        wholes, locator = Views.whole(self.photos), self.locator
        keep = self._trains_on(locator.encoder) and self.config.pseudo.whole

        def work(piece: pieces.Piece) -> pieces.Arrays:
            some = wholes.take(piece)
            key = cache.digest(locator.key, some.key)
            return cache.arrays("located", key, partial(locator, some, keep))

        return Located(**pieces.joined(pieces.each(work, len(wholes), "locating")))

    @cached_property
    def matched(self) -> Matched:
        wholes, located, matcher = Views.whole(self.photos), self.located, self.matcher
        keep = self._trains_on(matcher.encoder)

        def work(piece: pieces.Piece) -> pieces.Arrays:
            some, theirs = wholes.take(piece), Located(*(array[piece] for array in located))
            key = cache.digest(matcher.key, some.key, theirs)
            return cache.arrays("matches", key, partial(matcher, some, theirs, keep))

        matched = Matched(**pieces.joined(pieces.each(work, len(wholes), "matching")))
        name_unmatched([item.name for item in wholes.take(np.flatnonzero(~matched.good)).items])
        return matched

    @cached_property
    def renders(self) -> Views:
        """The labelled pictures to train on."""
        config, settings = self.config, self.config.render
        if source := self.source_in_use:
            return self._source_views(source)
        style, strips = style_of(config), self._strips()
        numbers = render_numbers(settings, self.category)["train"]
        renders = self._random_renders(numbers, config.seed, style, strips)
        return Views.whole(prepare(renders, settings.long_edge, labels=True))

    @cached_property
    def turntable(self) -> Prepared:
        """Whole vehicles from every side alike, and from near and far, to learn viewpoints on."""
        settings = self.config.viewpoint
        size = round(1.3 * settings.size), round(0.93 * settings.size)
        style = Style(*size, **TURNTABLE)
        renders = self._random_renders(range(settings.renders), self.config.seed, style, [])
        return prepare(renders, self.config.render.long_edge, labels=True)

    def stand_in(self, split: str) -> Collection:
        """Renders in a second style, to adapt to (`train`) and to score on (`test`)."""
        count = self.config.stand_in.count
        numbers = range(count) if split == "train" else range(count, count + -(-count // 3))
        style = replace(style_of(self.config), weathered=True, empty=0, pairs=0)
        return self._random_renders(numbers, self.config.seed + 1, style, [])

    def _trains_on(self, encoder: Encoder) -> bool:
        return self.config.model.frozen and encoder == Encoder.of(self.config, "model")

    def _strips(self) -> list[Picture]:
        if not self.config.render.photo_backgrounds:
            return []
        return scenery(self.photos, self.located, self.config.render.style.width)

    def _random_renders(
        self, numbers: range, seed: int, style: Style, strips: Sequence[Picture]
    ) -> Collection:
        write = partial(write_renders, numbers=numbers, seed=seed, style=style, strips=strips)
        return self._rendered(write, len(numbers), numbers.start, seed, asdict(style), strips)

    def _rendered(self, write: partial[None], count: int, *settings: object) -> Collection:
        category, code = self.category, cache.code_digest("synthetic", "data/renders.py")
        key = cache.digest(category.name, category.key, category.parts, count, settings, code)
        shares = len(pieces.cut(count))

        def work(piece: pieces.Piece) -> Path:
            share = int(piece[0]), shares
            build = partial(write, category=category, share=share)
            return cache.cached("renders", cache.digest(key, share), build, resumes=True)

        # A share with no shape in it is left empty.
        found = [open_data(f) for f in pieces.cached(work, count, "rendering") if any(f.iterdir())]
        items = sorted((item for some in found for item in some.items), key=lambda item: item.name)
        return replace(found[0], items=tuple(items))

    def _source_views(self, source: Collection) -> Views:
        settings = self.config.render
        views = Views.whole(prepare(source, settings.long_edge, labels=True))
        if not self.config.model.zoom:
            return views
        # The network will see both whole photos and close views of their subjects.
        rng = np.random.default_rng(self.config.seed)
        close = vehicle_windows(views.pictures, rng.uniform(0, 2 * locate.MARGIN, (len(views), 4)))
        distant = rng.random((len(views), 1)) < settings.style.distant
        return replace(views, windows=np.where(distant, WHOLE, close))
