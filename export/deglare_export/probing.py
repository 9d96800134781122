"""Looking inside a graph while onnxruntime runs it: tensors' sizes, for its cost, and their ranges."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from deglare.frames import Grey
from deglare.inference.bundle import INPUT
from deglare.inference.onnx_backend import open_session
from deglare.inference.padding import padded_shape
from deglare.sensor import SENSOR_SHAPE
from deglare_export.operators import attributes


@dataclass(frozen=True)
class Cost:
    gflop: float
    """In convolutions, matrix products and LSTMs; a multiply-add counts as two."""
    lstm_steps: int


def cost(model: onnx.ModelProto, multiple: int) -> Cost:
    """Of one full-size frame."""
    nodes = [n for n in model.graph.node if n.op_type in ("Conv", "ConvTranspose", "MatMul", "Gemm", "LSTM")]
    names = {name for node in nodes for name in (*node.input[:2], node.output[0])}
    (shapes,) = _watch(model, names, ["Shape"], [np.zeros(padded_shape(SENSOR_SHAPE, multiple), np.uint8)])
    products = steps = 0
    for node in nodes:
        source, weights, result = (shapes[name].tolist() for name in (*node.input[:2], node.output[0]))
        if node.op_type == "Conv":
            products += math.prod(result) * math.prod(weights[1:])
        elif node.op_type == "ConvTranspose":
            products += math.prod(source) * math.prod(weights[1:])
        elif node.op_type == "LSTM":
            products += math.prod(result) * 4 * (source[-1] + attributes(node)["hidden_size"])
            steps += result[0] * result[1]  # the two directions are counted as if they took turns
        else:
            products += math.prod(result) * source[-1]
    return Cost(round(2 * products / 1e9, 3), steps)


def fp16_peaks(model: onnx.ModelProto, frames: Sequence[Grey]) -> list[dict[str, float]]:
    """For each frame, the largest magnitude in each fp16 tensor, in the order in which they are computed.

    On a CPU onnxruntime computes in fp32, so an overflow shows here and not in the graph's output.
    """
    inferred = onnx.shape_inference.infer_shapes(model).graph.value_info
    half = {each.name for each in inferred if each.type.tensor_type.elem_type == TensorProto.FLOAT16}
    names = [name for node in model.graph.node for name in node.output if name in half]
    return [
        {name: float(peak.item()) for name, peak in peaks.items()}
        for peaks in _watch(model, names, ["Abs", "ReduceMax"], frames)
    ]


def _watch(
    model: onnx.ModelProto, names: Collection[str], chain: list[str], frames: Sequence[Grey]
) -> list[dict[str, np.ndarray]]:
    """For each frame, what the operators in `chain` make of each named tensor."""
    if not names:
        return [{} for _ in frames]
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    ends = {}
    for name in names:
        end = name
        for operator in chain:
            watched.graph.node.append(helper.make_node(operator, [end], [f"{end}/watched"]))
            end += "/watched"
        watched.graph.output.append(helper.make_empty_tensor_value_info(end))
        ends[name] = end
    session = open_session(watched.SerializeToString(), frames[0].shape)
    runs = (session.run([*ends.values()], {INPUT: frame[None, None]}) for frame in frames)
    return [dict(zip(ends, values, strict=True)) for values in runs]
