"""Users' own 3D models: glTF, GLB and OBJ files in, a `Category` out. See docs/models.md."""

from udapart_jax.synthetic.imported.layout import is_model
from udapart_jax.synthetic.imported.loading import load_models

__all__ = ["is_model", "load_models"]
