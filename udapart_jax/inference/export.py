"""The whole of prediction as one file, from a photo's pixels to its mask."""

import json
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from udapart_jax import parallel
from udapart_jax.config import restored
from udapart_jax.errors import InputError
from udapart_jax.inference.network import Network
from udapart_jax.inference.predict import canvas_side, predict, settings_of
from udapart_jax.inference.run_folder import RunFolder

NAME = "udapart_segment"  # of the exported function
PLATFORMS = "cpu", "cuda", "tpu"

_dot = partial(jnp.matmul, precision="highest")


def exported(run: RunFolder, form: str) -> bytes:
    """`form` is onnx or stablehlo. Either takes RGB bytes [height, width, 3] of any size."""
    record = run.record()
    photo = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("height, width"), 3), jnp.uint8)
    segment, parts = segmenting(run), json.dumps(record["parts"])
    with parallel.portable():
        if form == "onnx":
            try:
                from udapart_jax.inference.onnx_graph import onnx_model
            except ModuleNotFoundError as error:
                raise InputError(f"{error}: install udapart with its extra `onnx`") from None
            return onnx_model(jax.make_jaxpr(segment)(photo), NAME, {"parts": parts})

        # The format has no metadata, so the names are a second result.
        def named(photo: Array) -> dict[str, Array]:
            return {"mask": segment(photo), "parts": jnp.frombuffer(parts.encode(), np.uint8)}

        named.__name__ = NAME
        return bytes(jax.export.export(jax.jit(named), platforms=PLATFORMS)(photo).serialize())


def segmenting(run: RunFolder) -> Callable[[UInt8[Array, "h w 3"]], UInt8[Array, "h w"]]:
    """`predict` in float32, with the resizing that `Segmenter` leaves to Pillow."""
    record, weights = run.record(), run.weights()
    config = restored(record["config"] | {"precision": "float32"})
    network, zoom = Network.of(config, tuple(record["parts"])), config.model.zoom
    side = canvas_side(network, zoom)

    def segment(photo: Array) -> Array:
        height, width, _ = photo.shape
        canvas = jax.image.resize(photo.astype(jnp.float32), (side, side, 3), "cubic")
        canvases = jnp.rint(canvas.clip(0, 255)).astype(jnp.uint8)[None]
        aspects = (_number(width) / _number(height))[None]
        found = predict(weights, canvases, aspects, network=network, **settings_of(config))
        labels, (x0, y0, x1, y1) = found.labels[0].astype(jnp.float32), found.windows[0]
        rows, columns = _picks(height, y0, y1, len(labels)), _picks(width, x0, x1, len(labels))
        return _dot(_dot(rows, labels), columns.T).astype(jnp.uint8)

    return segment


def _picks(pixels: int, start: Array, end: Array, side: int) -> Float[Array, "pixels side"]:
    """A 1 at each pixel's label; none outside the window, where all is background."""
    shares = (jax.lax.iota(jnp.float32, pixels) + 0.5) / _number(pixels)
    cells = jnp.floor((shares - start) / (end - start) * side)
    return (cells[:, None] == np.arange(side, dtype=np.float32)[None]).astype(jnp.float32)


def _number(size: int) -> Array:
    return jnp.asarray(size).astype(jnp.float32)
