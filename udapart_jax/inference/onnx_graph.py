"""A traced JAX function as an ONNX model. It knows the primitives that prediction uses.

jax2onnx would do this in general, but it needs an older Orbax than the checkpoints do.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import jax
import numpy as np
from jax.extend import core
from onnx import helper, numpy_helper

from udapart_jax.inference import onnx_rules
from udapart_jax.inference.onnx_rules import Value, code_of, stored_as

OPSET, IR_VERSION = 18, 8
LARGEST_FOLDED = 2**16  # elements: a constant that is broadcast to more would swell the file


def onnx_model(traced: core.ClosedJaxpr, name: str, metadata: Mapping[str, str]) -> bytes:
    """From `photo` to `mask`, both of bytes. Symbolic sizes become the input's named axes."""
    [photo], [mask] = traced.in_avals, traced.out_avals
    graph = Graph()
    for axis, size in enumerate(photo.shape):
        graph.sizes[str(size)] = graph.op("Shape", "photo", start=axis, end=axis + 1)
    [result] = graph.call(traced, [graph.cast("photo", photo.dtype)])
    graph.nodes.append(helper.make_node("Cast", [result], ["mask"], to=_code(mask.dtype)))
    takes, gives = [_described("photo", photo)], [_described("mask", mask)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, takes, gives, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="udapart",
    )
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


@dataclass
class Graph:
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    sizes: dict[str, str] = field(default_factory=dict)  # each symbolic one, as a vector of 1
    _names: dict[Any, str] = field(default_factory=dict)  # both looks share their weights
    _numbers: Iterator[int] = field(default_factory=count)

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        [output] = self._node(kind, inputs, 1, attributes)
        return output

    def cast(self, x: Value, dtype: Any) -> str:
        return self.op("Cast", x, to=code_of(dtype))

    def shape(self, sizes: Sequence[Any]) -> Value:
        if all(isinstance(size, int) for size in sizes):
            return np.array(sizes, np.int64)
        each = (np.array([n]) if isinstance(n, int) else self.sizes[str(n)] for n in sizes)
        return self.op("Concat", *each, axis=0)

    def call(self, traced: Any, inputs: Sequence[Value]) -> list[Value]:
        """Whatever does not depend on the photo is worked out now."""
        jaxpr, constants = getattr(traced, "jaxpr", traced), getattr(traced, "consts", ())
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *inputs], strict=True))

        def read(variables: Sequence[Any]) -> list[Value]:
            return [_literal(v) if isinstance(v, core.Literal) else values[v] for v in variables]

        for step in jaxpr.eqns:
            values.update(zip(step.outvars, self._step(step, read(step.invars)), strict=True))
        return read(jaxpr.outvars)

    def _step(self, step: Any, inputs: list[Value]) -> list[Value]:
        name, params = step.primitive.name, step.params
        if inner := params.get("call_jaxpr") or (name in ("jit", "pjit") and params["jaxpr"]):
            return self.call(inner, inputs)
        if name == "cond" and not isinstance(inputs[0], str):
            return self.call(params["branches"][int(inputs[0])], inputs[1:])
        if name == "scan" and params["length"] == 1:
            return self._once(step, inputs)
        if name == "while":
            return self._loop(step, inputs)
        # To ONNX's Reshape, a size of 0 means "as before", so nothing empty may reach the graph.
        if all(variable.aval.size == 0 for variable in step.outvars):
            return [np.zeros(variable.aval.shape, variable.aval.dtype) for variable in step.outvars]
        if name == "concatenate":
            inputs = [x for x, v in zip(inputs, step.invars, strict=True) if v.aval.size != 0]
        if _is_foldable(step, inputs):
            result = step.primitive.bind(*inputs, **params)
            return list(result) if step.primitive.multiple_results else [result]
        made = onnx_rules.converted(self, step, inputs)
        return made if step.primitive.multiple_results else [made]

    def _once(self, step: Any, inputs: list[Value]) -> list[Value]:
        """A scan over one picture."""

        def fitted(values: list[Value], avals: Sequence[Any]) -> list[Value]:
            pairs = zip(values, avals, strict=True)
            return [self.op("Reshape", x, self.shape(aval.shape)) for x, aval in pairs]

        body = step.params["jaxpr"]
        results = self.call(body, fitted(inputs, body.in_avals))
        return fitted(results, [variable.aval for variable in step.outvars])

    def _loop(self, step: Any, inputs: list[Value]) -> list[Value]:
        params, avals = step.params, [variable.aval for variable in step.outvars]
        ends = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        tested, used, first = inputs[: ends[0]], inputs[ends[0] : ends[1]], inputs[ends[1] :]
        [starts] = self.call(params["cond_jaxpr"], tested + first)
        outer, self.nodes = self.nodes, []
        turn, going, *before = (self._fresh("carried") for _ in range(2 + len(first)))
        after = self.call(params["body_jaxpr"], [*used, *before])
        after = [
            self.op("Identity", x) for x in self.call(params["cond_jaxpr"], tested + after) + after
        ]

        # Mapped over one picture, the test gives a vector of 1.
        test = params["cond_jaxpr"].out_avals[0]
        kinds = [(code_of(aval.dtype), aval.shape) for aval in (test, *avals)]
        takes = zip([turn, going, *before], [(code_of(np.int64), ()), *kinds], strict=True)
        body = helper.make_graph(
            self.nodes,
            self._fresh("body"),
            [helper.make_tensor_value_info(name, *kind) for name, kind in takes],
            [helper.make_tensor_value_info(n, *kind) for n, kind in zip(after, kinds, strict=True)],
        )
        self.nodes = outer
        return list(self._node("Loop", ["", starts, *first], len(first), {"body": body}))

    def _node(self, kind: str, inputs: Sequence[Value], results: int, attributes: Any) -> list[str]:
        outputs = [self._fresh(kind) for _ in range(results)]
        self.nodes.append(helper.make_node(kind, [*map(self._name, inputs)], outputs, **attributes))
        return outputs

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, stored_as(value.dtype))
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._names:
            self._names[key] = self._fresh("constant")
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]

    def _fresh(self, kind: str) -> str:
        return f"{kind}_{next(self._numbers)}"


def _literal(literal: Any) -> np.ndarray:
    return np.asarray(literal.val, literal.aval.dtype)


def _is_foldable(step: Any, inputs: Sequence[Value]) -> bool:
    sizes = [variable.aval.size for variable in step.outvars]
    if step.primitive.name == "dim_as_value" or any(isinstance(x, str) for x in inputs):
        return False
    most = max([LARGEST_FOLDED, *(np.size(x) for x in inputs)])
    return not any(jax.export.is_symbolic_dim(size) or size > most for size in sizes)


def _described(name: str, aval: Any) -> Any:
    sizes = [size if isinstance(size, int) else str(size) for size in aval.shape]
    return helper.make_tensor_value_info(name, _code(aval.dtype), sizes)


def _code(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
