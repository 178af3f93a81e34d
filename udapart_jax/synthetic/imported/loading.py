"""From a path to a `Category`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from udapart_jax import cache
from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS
from udapart_jax.progress import log
from udapart_jax.synthetic.category import Category
from udapart_jax.synthetic.imported import review, store
from udapart_jax.synthetic.imported.assembly import assemble
from udapart_jax.synthetic.imported.labelling import Collection, read_collection
from udapart_jax.synthetic.prototypes import built_in


def load_models(path: str | Path, category: str | None = None) -> Category:
    """The models in a file or folder, one prototype each.

    If `category` is built in and every name means one of its parts, its part list is used.
    Otherwise the names are the parts.
    """
    collection = read_collection(Path(path).expanduser(), category)
    for error in review.errors(collection):
        raise InputError(error)
    for warning in review.warnings(collection):
        log.warning("%s", warning)
    category, key = collection.category, _key(collection)

    def build(folder: Path) -> None:
        for index, each in enumerate(collection.models):
            store.save(folder / f"{index}.npz", assemble(each, category))

    folder = cache.cached("models", key, build)
    prototypes = {
        each.model.name: partial(store.individual, folder / f"{index}.npz")
        for index, each in enumerate(collection.models)
    }
    base = built_in(category) if category in PARTS else Category(category or "custom", (), {})
    return replace(base, parts=collection.parts, prototypes=prototypes, key=key)


def _key(collection: Collection) -> str:
    """File names and folders can decide labels and axes, so those count as well as the bytes."""
    models = [
        (
            each.model.name,
            each.labels,
            each.model.front,
            cache.file_digest(filter(None, (*each.model.files, each.mapping.path))),
        )
        for each in collection.models
    ]
    code = cache.code_digest("synthetic/imported", "synthetic/materials.py", "synthetic/mesh.py")
    return cache.digest(models, collection.category, collection.parts, code)
