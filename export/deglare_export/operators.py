"""The ONNX operators that a graph may use, so that TensorRT 10.3 takes it.

NVIDIA's parser for desktop GPUs, which the tests run, accepts a few things that a Jetson's does not.
"""

from collections.abc import Iterator

import onnx
from onnx import TensorProto, helper

from deglare.errors import ModelError

# fmt: off
SUPPORTED = frozenset({
    "Conv", "ConvTranspose", "MatMul", "Gemm", "BatchNormalization", "Softmax",
    "Relu", "LeakyRelu", "PRelu", "Elu", "Sigmoid", "HardSigmoid", "Tanh", "Softplus", "Clip", "Round",
    "Add", "Sub", "Mul", "Div", "Neg", "Abs", "Min", "Max", "Pow", "Sqrt", "Reciprocal", "Exp", "Log",
    "Floor", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal", "Not", "And", "Or", "Where",
    "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "AveragePool", "MaxPool", "GlobalAveragePool",
    "Resize", "DepthToSpace", "SpaceToDepth", "Pad", "Concat", "Split", "Slice", "Gather", "Expand", "Tile",
    "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Shape",
    "Cast", "Constant", "ConstantOfShape", "Identity",
})
# fmt: on


def check_operators(model: onnx.ModelProto) -> None:
    if problems := sorted({problem for node in model.graph.node for problem in _problems(node, model.graph)}):
        raise ModelError(f"TensorRT 10 cannot be relied on to run {', '.join(problems)}; change the network")


def attributes(node: onnx.NodeProto) -> dict:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _problems(node: onnx.NodeProto, graph: onnx.GraphProto) -> Iterator[str]:
    kind, given = node.op_type, attributes(node)
    if node.domain or kind not in SUPPORTED:
        yield f"the operator {kind}"
    if kind == "Resize" and (given.get("mode") == b"cubic" or given.get("antialias")):
        yield "a cubic or antialiased Resize"
    if kind.endswith("Pool") and set(given.get("dilations", ())) - {1}:
        yield "dilated pooling"
    if kind == "Cast" and given["to"] == TensorProto.DOUBLE:
        yield "float64"
    makes_bytes = kind == "Cast" and given["to"] == TensorProto.UINT8
    if (makes_bytes and node.output[0] != graph.output[0].name) or (
        kind != "Cast" and graph.input[0].name in node.input and kind != "Shape"
    ):
        yield "uint8 anywhere but at the graph's two ends"
