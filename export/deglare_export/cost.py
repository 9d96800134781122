"""What one full-size frame costs a GPU: arithmetic, bytes moved through memory, and kernels launched."""

import math
from collections import Counter
from collections.abc import Callable

import onnx
import onnxscript.optimizer
from onnx import NodeProto, helper

from deglare.inference.bundle import Traffic
from deglare_export.operators import attributes

# fmt: off
_ACTIVATIONS = {"Relu", "LeakyRelu", "Clip", "Sigmoid", "Tanh"}
_POINTWISE = _ACTIVATIONS | {
    "Add", "Sub", "Mul", "Div", "Neg", "Abs", "Min", "Max", "Sqrt", "Reciprocal", "Round", "Cast", "Less",
}
_VIEWS = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Split", "Slice"}
# fmt: on

Fuses = Callable[[str, str], bool]
"""Whether a kernel that began with the first operator can take in the second."""


def _surely(first: str, then: str) -> bool:
    return then in _ACTIVATIONS if first == "Conv" else first in _POINTWISE and then in _POINTWISE


def _at_best(first: str, then: str) -> bool:
    if first == "Conv":
        return then in _ACTIVATIONS or then == "Add"
    fusable = _POINTWISE | {"Transpose", "DepthToSpace", "Resize"}
    return first in fusable and then in fusable


def with_shape(model: onnx.ModelProto, shape: tuple[int, int]) -> onnx.ModelProto:
    """The graph for frames of one size, with all that follows from the size worked out."""
    fixed = onnx.ModelProto()
    fixed.CopyFrom(model)
    del fixed.graph.value_info[:]
    for end in (*fixed.graph.input, *fixed.graph.output):
        for dimension, side in zip(end.type.tensor_type.shape.dim[2:], shape, strict=True):
            dimension.dim_value = side
    return onnx.shape_inference.infer_shapes(onnxscript.optimizer.optimize(fixed), data_prop=True)


def cost(model: onnx.ModelProto, shape: tuple[int, int]) -> tuple[float, Traffic]:
    """GFLOP, where a multiply-add counts as two, and the traffic."""
    graph = with_shape(model, shape).graph
    tensors = {each.name: each.type.tensor_type for each in (*graph.input, *graph.output, *graph.value_info)}
    shapes = {name: [side.dim_value for side in each.shape.dim] for name, each in tensors.items()}
    shapes |= {each.name: list(each.dims) for each in graph.initializer}
    sizes = {
        name: math.prod(shapes[name]) * helper.tensor_dtype_to_np_dtype(each.elem_type).itemsize
        for name, each in tensors.items()
    }
    (least, fewest), (most, launches) = (_kernels(graph, sizes, fuses) for fuses in (_at_best, _surely))
    gflop = 2 * sum(_products(node, shapes) for node in graph.node) / 1e9
    megabytes = round(least / 1e6, 1), round(most / 1e6, 1)
    return round(gflop, 3), Traffic(megabytes=megabytes, launches=(fewest, launches))


def _products(node: NodeProto, shapes: dict[str, list[int]]) -> int:
    if node.op_type not in ("Conv", "MatMul", "Gemm"):
        return 0
    source, weights, result = (shapes[name] for name in (*node.input[:2], node.output[0]))
    if node.op_type == "Conv":
        return math.prod(result) * math.prod(weights[1:])
    return math.prod(result) * source[0 if attributes(node).get("transA") else -1]


def _kernels(graph: onnx.GraphProto, sizes: dict[str, int], fuses: Fuses) -> tuple[int, int]:
    """The bytes that the kernels read and write, and their number. Nothing is taken to stay in a cache."""
    readers = Counter(name for node in graph.node for name in set(node.input))
    began_with: dict[str, str] = {}  # for each tensor that only the next operator needs
    moved = launches = 0
    for node in graph.node:
        if node.op_type in _VIEWS:
            if node.input[0] in began_with and len(node.output) == readers[node.output[0]] == 1:
                began_with[node.output[0]] = began_with[node.input[0]]
            continue
        joined = [name for name in node.input if name in began_with and fuses(began_with[name], node.op_type)]
        if convolved := [name for name in joined if began_with[name] == "Conv"]:
            joined = convolved[:1]  # one kernel holds one convolution, and takes in only what follows it
        moved += sum(sizes.get(name, 0) for name in {*node.input, *node.output})
        moved -= 2 * sum(sizes[name] for name in set(joined))
        launches += 1 - len(set(joined))
        if readers[node.output[0]] == 1:
            began_with[node.output[0]] = "Conv" if convolved else node.op_type
    return moved, launches
