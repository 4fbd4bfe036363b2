"""Build an ONNX graph from a model's trees or layers. Every number in it is a double."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from seedwise.core.types import Array
from seedwise.learners.base.layers import Layers
from seedwise.learners.base.trees import Nodes

_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 5}
_IR_VERSION = 10
_ACTIVATIONS = {"identity": "Identity", "relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid"}
_AT_MOST, _IS_MEMBER = 0, 6  # The modes of a split.


class Graph:
    """Each method adds nodes, and returns the name of their result. A matrix is rows x columns."""

    def __init__(self, prefix: str) -> None:
        self._names = (f"{prefix}{number}" for number in count())
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: type) -> str:
        self._inputs.append(_value(name, dtype, [None, 1]))
        return name

    def output(self, source: str, name: str, dtype: Any, shape: list[int | None]) -> None:
        self._nodes.append(helper.make_node("Identity", [source], [name]))
        self._outputs.append(_value(name, dtype, shape))

    def op(self, kind: str, *inputs: str | Array | float, **attributes: Any) -> str:
        """One node. An input that is not a name becomes a constant."""
        names, result = [], next(self._names)
        for value in inputs:
            names.append(value if isinstance(value, str) else next(self._names))
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(np.asarray(value), names[-1]))
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def to_model(self, metadata: dict[str, str]) -> Any:
        graph = helper.make_graph(
            self._nodes, "model", self._inputs, self._outputs, self._constants
        )
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        helper.set_model_props(model, metadata)
        return model

    def double(self, X: str) -> str:
        return self.op("Cast", X, to=TensorProto.DOUBLE)

    def rounded_to_float32(self, X: str) -> str:
        return self.double(self.op("Cast", X, to=TensorProto.FLOAT))

    def hstack(self, parts: Sequence[str]) -> str:
        return self.op("Concat", *parts, axis=1)

    def columns(self, X: str, places: Sequence[int] | Array) -> str:
        return self.op("Gather", X, np.array(places, np.int64), axis=1)

    def link(self, margins: str, name: str) -> str:
        """Apply a link of ``links.LINKS``."""
        if name == "logit":
            return self.op("Sigmoid", self.hstack([self.op("Neg", margins), margins]))
        kinds = {"identity": "Identity", "log": "Exp", "softmax": "Softmax", "sigmoid": "Sigmoid"}
        return self.op(kinds[name], margins)

    def layers(self, X: str, layers: Layers) -> str:
        """The margins of dense layers."""
        for place, (weights, bias) in enumerate(zip(layers.weights, layers.biases, strict=True)):
            X = self.op(_ACTIVATIONS[layers.activation], X) if place else X
            X = self.op("Add", self.op("MatMul", X, weights.astype(float)), bias.astype(float))
        return X

    def trees(self, X: str, nodes: Nodes, margins: int, n_levels: dict[int, int]) -> str:
        """The sums of leaves, where tree ``t`` adds to margin ``t % margins``.

        ``n_levels`` has the categorical columns by position. There, -1 is a missing value.
        """
        is_leaf = nodes.left < 0
        _, tree_of = nodes.walk()
        is_split = ~is_leaf
        is_split[nodes.roots] = True  # A tree of one leaf is a split with that leaf on both sides.
        splits, number = np.flatnonzero(is_split), np.cumsum(is_split) - 1
        children = {}
        for side, own in (("true", nodes.left), ("false", nodes.right)):
            child = np.where(is_leaf, np.arange(len(own)), own)[splits]
            index = np.where(is_leaf[child], np.cumsum(is_leaf)[child] - 1, number[child])
            children[f"nodes_{side}nodeids"] = index.tolist()
            children[f"nodes_{side}leafs"] = is_leaf[child].astype(int).tolist()
        on_levels = np.not_equal(nodes.categories[splits], None)  # type: ignore[call-overload]
        members = [
            code
            for node in splits[on_levels]
            for code in (*_left_levels(nodes, node, n_levels[nodes.features[node]]), np.nan)
        ]
        if members:
            children["membership_values"] = numpy_helper.from_array(np.array(members, float))
        return self.op(
            "TreeEnsemble",
            X,
            domain=_ML,
            n_targets=margins,
            tree_roots=number[nodes.roots].tolist(),
            nodes_featureids=np.where(is_leaf, 0, nodes.features)[splits].tolist(),
            nodes_modes=numpy_helper.from_array(
                np.where(on_levels, _IS_MEMBER, _AT_MOST).astype(np.uint8)
            ),
            nodes_splits=numpy_helper.from_array(nodes.thresholds[splits].astype(float)),
            nodes_missing_value_tracks_true=nodes.missing_goes_left[splits].astype(int).tolist(),
            leaf_targetids=(tree_of[is_leaf] % margins).tolist(),
            leaf_weights=numpy_helper.from_array(nodes.values[is_leaf].astype(float)),
            **children,
        )


def _left_levels(nodes: Nodes, node: int, count: int) -> list[int]:
    codes = [code for code in range(count) if nodes.categories[node] >> code & 1]
    return ([-1, *codes] if nodes.missing_goes_left[node] else codes) or [count]


def _value(name: str, dtype: Any, shape: list[int | None]) -> Any:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )
