"""Finishing the int8 graph. Tracing rounds its activations; this stores its weights as integers too."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from deglare_training.network.rounding import WEIGHT_STEPS


def with_integer_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Changes each convolution that reads bytes, in place. onnxruntime then runs it on integers."""
    graph = model.graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    input_steps = {n.output[0]: constants[n.input[1]] for n in graph.node if n.op_type == "DequantizeLinear"}
    unpacking = []

    def stored(name: str, values: np.ndarray, steps: np.ndarray, dtype: type) -> str:
        whole = np.round(values / steps.reshape(-1, *[1] * (values.ndim - 1))).astype(dtype)
        parts = {"values": whole, "steps": steps, "zeros": np.zeros(len(steps), dtype)}
        graph.initializer.extend(numpy_helper.from_array(v, f"{name}/{part}") for part, v in parts.items())
        unpacking.append(helper.make_node("DequantizeLinear", [f"{name}/{p}" for p in parts], [name], axis=0))
        return name

    for node in graph.node:
        if node.op_type == "Conv" and node.input[0] in input_steps:
            weights = constants[node.input[1]]
            steps = (np.abs(weights).max((1, 2, 3)).clip(1e-6) / WEIGHT_STEPS).astype(np.float32)
            node.input[1] = stored(f"{node.output[0]}/weights", weights, steps, np.int8)
            if len(node.input) > 2:
                steps = steps * input_steps[node.input[0]]
                node.input[2] = stored(f"{node.output[0]}/bias", constants[node.input[2]], steps, np.int32)
    nodes = [*unpacking, *graph.node]
    used = {name for node in nodes for name in node.input}
    kept = [each for each in graph.initializer if each.name in used]
    model.graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return model
