"""Each JAX primitive in ONNX operators. See `onnx_graph`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from onnx import helper

if TYPE_CHECKING:
    from udapart_jax.inference.onnx_graph import Graph

Value = Any  # a tensor's name in the graph, or an array that is known already

SAME = {
    **{"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "max": "Max", "min": "Min"},
    **{"neg": "Neg", "abs": "Abs", "exp": "Exp", "erf": "Erf", "sqrt": "Sqrt", "floor": "Floor"},
    **{"eq": "Equal", "lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual"},
    **{"and": "And", "or": "Or", "not": "Not", "round": "Round"},
    **{"stop_gradient": "Identity", "copy": "Identity"},
}
REDUCTIONS = {"sum": "Sum", "prod": "Prod", "max": "Max", "min": "Min", "or": "Max", "and": "Min"}


def stored_as(dtype: Any) -> Any:
    """Runtimes lack many operators for narrow types."""
    kind = np.dtype(dtype).kind
    return bool if kind == "b" else np.int64 if kind in "iu" else np.float32


def code_of(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(stored_as(dtype)))


def converted(graph: "Graph", step: Any, inputs: Sequence[Value]) -> Any:
    name, given, out = step.primitive.name, step.params, step.outvars[0].aval
    op, x, avals = graph.op, inputs[0] if inputs else None, [v.aval for v in step.invars]

    def shaped(value: Value, sizes: Sequence[Any] = out.shape) -> str:
        return op("Reshape", value, graph.shape(sizes))

    def spread(value: Value, axes: Sequence[int], sizes: Sequence[Any]) -> str:
        own = dict(zip(axes, sizes, strict=True))
        value = shaped(value, [own.get(axis, 1) for axis in range(out.ndim)])
        return op("Expand", value, graph.shape(out.shape))

    def counted(size: Any) -> str:
        steps = op("Range", np.array(0), shaped(graph.shape([size]), ()), np.array(1))
        return graph.cast(steps, out.dtype)

    def reduced(kind: str) -> str:
        found = op(f"Reduce{kind}", _number(graph, x, avals[0]), _axes(given["axes"]), keepdims=0)
        return graph.cast(found, out.dtype)

    def sliced(starts: Value, ends: Value, strides: Any = None) -> str:
        return op("Slice", x, starts, ends, np.arange(out.ndim), _axes(strides or [1] * out.ndim))

    rules: dict[str, Callable[[], Any]] = {
        **{ours: partial(op, theirs, *inputs) for ours, theirs in SAME.items()},
        **{f"reduce_{ours}": partial(reduced, theirs) for ours, theirs in REDUCTIONS.items()},
        "ne": lambda: op("Not", op("Equal", *inputs)),
        "rsqrt": lambda: op("Reciprocal", op("Sqrt", x)),
        "square": lambda: op("Mul", x, x),
        "integer_pow": lambda: op("Pow", x, np.float32(given["y"])),
        "convert_element_type": lambda: graph.cast(x, out.dtype),
        "select_n": lambda: graph.cast(
            op("Where", x, *(_number(graph, case, out) for case in inputs[:0:-1])), out.dtype
        ),
        "argmax": lambda: op(
            "ArgMax", graph.cast(x, np.float32), axis=given["axes"][0], keepdims=0
        ),
        "dim_as_value": lambda: shaped(graph.shape([given["dim"]])),
        "reshape": lambda: shaped(x),
        "squeeze": lambda: shaped(x),
        "transpose": lambda: op("Transpose", x, perm=given["permutation"]),
        "broadcast_in_dim": lambda: spread(x, given["broadcast_dimensions"], avals[0].shape),
        "iota": lambda: spread(
            counted(size := out.shape[given["dimension"]]), [given["dimension"]], [size]
        ),
        "concatenate": lambda: op("Concat", *inputs, axis=given["dimension"]),
        "stack": lambda: op(
            "Concat",
            *(op("Unsqueeze", y, _axes([given["axis"]])) for y in inputs),
            axis=given["axis"],
        ),
        "unstack": lambda: [
            op("Gather", x, np.array(n), axis=given["axis"]) for n in range(len(step.outvars))
        ],
        "tile": lambda: op("Tile", x, _axes(given["reps"])),
        "slice": lambda: sliced(
            _axes(given["start_indices"]), _axes(given["limit_indices"]), given["strides"]
        ),
        "rev": lambda: op(
            "Slice",
            x,
            *(np.full(len(given["dimensions"]), n) for n in (-1, -(2**31))),
            _axes(given["dimensions"]),
            np.full(len(given["dimensions"]), -1),
        ),
        "pad": lambda: op("Pad", x, _edges(given["padding_config"]), inputs[1]),
        "dot_general": lambda: _product(graph, inputs, avals, out, *given["dimension_numbers"]),
        "conv_general_dilated": lambda: _convolution(graph, *inputs, given=given),
        "reduce_window_max": lambda: _pooling(graph, x, given),
        "gather": lambda: op("Gather", shaped(x, [-1]), _places(graph, inputs[1], avals, given)),
        "scatter-add": lambda: shaped(_scattered(graph, inputs, avals, given, "add")),
        "scatter-max": lambda: shaped(_scattered(graph, inputs, avals, given, "max")),
    }
    if name not in rules:
        raise NotImplementedError(f"JAX {jax.__version__}'s `{name}` has no rule for ONNX")
    return rules[name]()


def _number(graph: "Graph", x: Value, aval: Any) -> Value:
    return graph.cast(x, np.int64) if aval.dtype == bool else x


def _axes(numbers: Any) -> np.ndarray:
    return np.array(numbers, np.int64)


def _edges(padding: Sequence[Sequence[int]]) -> np.ndarray:
    """Every axis's start, then every end."""
    assert not np.any(_axes(padding)[:, 2:]), "padding between the elements"
    return _axes(padding)[:, :2].T.ravel()


def _product(
    graph: "Graph", inputs: Sequence[Value], avals: Sequence[Any], out: Any, sums: Any, batches: Any
) -> str:
    """As one MatMul, which every runtime does well."""
    matrices = []
    for side, (x, aval) in enumerate(zip(inputs, avals, strict=True)):
        summed, batch = list(sums[side]), list(batches[side])
        free = [axis for axis in range(aval.ndim) if axis not in summed + batch]
        inner = [aval.shape[axis] for axis in summed]
        inner = inner if len(inner) == 1 else [int(np.prod(inner))]
        order, sizes = (summed + free, [*inner, -1]) if side else (free + summed, [-1, *inner])
        if batch + order != list(range(aval.ndim)):
            x = graph.op("Transpose", x, perm=batch + order)
        matrices.append(graph.op("Reshape", x, graph.shape([aval.shape[n] for n in batch] + sizes)))
    return graph.op("Reshape", graph.op("MatMul", *matrices), graph.shape(out.shape))


def _convolution(graph: "Graph", *inputs: Value, given: Any) -> str:
    *layouts, result = given["dimension_numbers"]
    made = graph.op(
        "Conv",
        *(graph.op("Transpose", x, perm=own) for x, own in zip(inputs, layouts, strict=True)),
        strides=given["window_strides"],
        dilations=given["rhs_dilation"],
        pads=_edges(given["padding"]).tolist(),
    )
    return graph.op("Transpose", made, perm=np.argsort(result).tolist())


def _pooling(graph: "Graph", x: Value, given: Any) -> str:
    made = graph.op(
        "MaxPool",
        graph.op("Transpose", x, perm=(0, 3, 1, 2)),
        kernel_shape=given["window_dimensions"][1:3],
        strides=given["window_strides"][1:3],
        pads=_edges(given["padding"][1:3]).tolist(),
    )
    return graph.op("Transpose", made, perm=(0, 2, 3, 1))


def _places(graph: "Graph", starts: Value, avals: Sequence[Any], given: Any) -> str:
    """Where each element of a gather lies in the flattened operand.

    JAX itself says where they lie when every slice starts at 0; the starts only shift that.
    """
    (operand, indices), axes, sizes = avals[:2], given["dimension_numbers"], given["slice_sizes"]
    numbered = np.arange(operand.size, dtype=np.int32).reshape(operand.shape)
    unmoved = np.asarray(jax.lax.gather(numbered, np.zeros(indices.shape, np.int32), axes, sizes))
    mapped = list(axes.start_index_map)
    most = (_axes(operand.shape) - _axes(sizes))[mapped]
    starts = graph.op("Min", graph.op("Max", starts, np.array(0)), most)
    strides = _axes([np.prod(operand.shape[axis + 1 :]) for axis in mapped])
    shifts = graph.op("ReduceSum", graph.op("Mul", starts, strides), _axes([-1]), keepdims=0)
    wide = [1 if axis in axes.offset_dims else size for axis, size in enumerate(unmoved.shape)]
    for axis in range(unmoved.ndim):  # What does not vary is left to broadcasting.
        if not np.diff(unmoved, axis=axis).any():
            unmoved = unmoved.take([0], axis)
    return graph.op("Add", graph.op("Reshape", shifts, _axes(wide)), unmoved)


def _scattered(
    graph: "Graph", inputs: Sequence[Value], avals: Sequence[Any], given: Any, reduction: str
) -> str:
    """Flat. Each index takes one element, and lies within the operand."""
    axes = jax.lax.GatherDimensionNumbers(*given["dimension_numbers"])
    where = {"dimension_numbers": axes, "slice_sizes": (1,) * avals[0].ndim}
    each = inputs[0], _places(graph, inputs[1], avals, where), inputs[2]
    flat = (graph.op("Reshape", x, _axes([-1])) for x in each)
    return graph.op("ScatterElements", *flat, reduction=reduction)
