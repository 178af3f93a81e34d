"""The built-in 3D models: one module a category, each with a `CATEGORY`."""

from importlib import import_module

from udapart_jax.errors import InputError
from udapart_jax.parts import PARTS
from udapart_jax.synthetic.category import Category


def built_in(name: str) -> Category:
    if name not in PARTS:
        raise InputError(
            f"--category {name}: choose from {', '.join(PARTS)}, or bring your own with --models"
        )
    return import_module(f"{__name__}.{name}").CATEGORY
