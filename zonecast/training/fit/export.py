"""Fitted models as ONNX. The same model always gives the same bytes.

Every graph takes float32 [row, feature] and gives float32 [row, output].
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from zonecast.bins import Floats

OPSET = 15
IR_VERSION = 8
INPUT = "features"

Layer = tuple[ArrayLike, ArrayLike]
"""Weights, [input, output], and biases."""

_OPERATORS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "softmax": "Softmax"}


def network_to_onnx(
    layers: Sequence[Layer], *, hidden: str = "relu", output: str = "identity"
) -> bytes:
    """Export dense layers. Activations have scikit-learn's names."""
    nodes, weights, current = [], [], INPUT
    for number, (matrix, bias) in enumerate(layers):
        names = [f"weights{number}", f"bias{number}"]
        for name, array in zip(names, (matrix, bias), strict=True):
            weights.append(numpy_helper.from_array(np.asarray(array, np.float32), name))
        nodes.append(helper.make_node("Gemm", [current, *names], [f"sum{number}"]))
        current = f"sum{number}"
        activation = output if number == len(layers) - 1 else hidden
        if activation != "identity":
            nodes.append(helper.make_node(_OPERATORS[activation], [current], [f"layer{number}"]))
            current = f"layer{number}"
    inputs, outputs = np.shape(layers[0][0])[0], np.shape(layers[-1][0])[1]
    graph = helper.make_graph(
        nodes, "zonecast", [_matrix(INPUT, inputs)], [_matrix(current, outputs)], weights
    )
    return repeatable(helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)]))


def network_from_onnx(graph: bytes) -> list[tuple[Floats, Floats]]:
    """Read back the layers that `network_to_onnx` wrote."""
    tensors = onnx.load_from_string(graph).graph.initializer
    arrays = [numpy_helper.to_array(tensor).copy() for tensor in tensors]
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def mlp_to_onnx(mlp: Any) -> bytes:
    """Export scikit-learn's `MLPRegressor`, or its `MLPClassifier` as probabilities."""
    layers = list(zip(mlp.coefs_, mlp.intercepts_, strict=True))
    return network_to_onnx(layers, hidden=mlp.activation, output=mlp.out_activation_)


def lightgbm_to_onnx(model: Any) -> bytes:
    """Export a LightGBM regressor, or a binary classifier as the chance of its positive class."""
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    booster = _with_float32_thresholds(getattr(model, "booster_", model))
    inputs = [(INPUT, FloatTensorType([None, booster.num_feature()]))]
    converted = convert_lightgbm(booster, "zonecast", inputs, target_opset=OPSET, zipmap=False)
    graph = converted.graph
    if len(graph.output) > 1:
        graph.initializer.append(numpy_helper.from_array(np.array([1], np.int64), "positive"))
        chances = [graph.output[1].name, "positive"]
        graph.node.append(helper.make_node("Gather", chances, ["chance"], axis=1))
        del graph.output[:]
        graph.output.append(_matrix("chance", 1))
    return repeatable(converted)


def _with_float32_thresholds(booster: Any) -> Any:
    """ONNX would round each threshold to the nearest float32, which can be a value above it."""
    from lightgbm import Booster

    lines = booster.model_to_string().splitlines()
    for number, line in enumerate(lines):
        if line.startswith("threshold="):
            exact = np.array(line.removeprefix("threshold=").split(), np.float64)
            nearest = exact.astype(np.float32)
            below = np.where(nearest > exact, np.nextafter(nearest, -np.inf), nearest)
            lines[number] = "threshold=" + " ".join(map(repr, below.tolist()))
    # The sizes are optional, and no longer true.
    text = "\n".join(line for line in lines if not line.startswith("tree_sizes="))
    return Booster(model_str=text)


def repeatable(model: onnx.ModelProto) -> bytes:
    """Serialise without what differs between runs and between versions of the exporter."""
    versions = {entry.domain: entry.version for entry in model.opset_import} | {"": OPSET}
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*entry) for entry in sorted(versions.items()))
    model.graph.name = model.producer_name = "zonecast"
    model.producer_version = ""
    model.ir_version = IR_VERSION
    return bytes(model.SerializeToString(deterministic=True))


def _matrix(name: str, columns: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, columns])
