"""The base bundle with something changed."""

from dataclasses import replace

import numpy as np
import onnx

from tests.support.forecasting import base_bundle


def with_model(task, **changes):
    return replace(base_bundle(), **{task: replace(base_bundle().models[task], **changes)})


def with_graphs(task, change):
    graphs = base_bundle().models[task].graphs
    return with_model(task, graphs={name: change(graph) for name, graph in graphs.items()})


def scaled(factor):
    """Return a change that multiplies a graph's output."""

    def change(graph):
        model = onnx.load_from_string(graph)
        output = model.graph.output[0]
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(factor), "factor"))
        model.graph.node.append(onnx.helper.make_node("Mul", [output.name, "factor"], ["scaled"]))
        output.name = "scaled"
        return model.SerializeToString()

    return change
