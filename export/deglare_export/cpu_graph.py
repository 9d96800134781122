"""A graph that folds by 4, rewritten for onnxruntime on a CPU, where the time goes to passes over memory.

Each rule keeps the result and saves passes. One uses uint8 as TensorRT does not allow, which is why the CPU
has its own graph. A rule that finds nothing to match only leaves the graph slower. Keep to standard
operators: onnxruntime 1.23, the last for Python 3.10, gets a FusedConv with a sum wrong.
"""

from typing import Any

import numpy as np
import onnx
from onnxscript import ir
from onnxscript.rewriter import pattern, rewrite

_UINT8 = int(ir.DataType.UINT8)


def for_cpu(model: onnx.ModelProto) -> onnx.ModelProto:
    channels = model.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    rules = [_UnfoldBytes.rule(), _StayBlocked.rule(remove_nodes=False)]
    return rewrite(model, rules) if channels == 1 else model


def _constant(op: Any, value: Any, dtype: type = np.int64) -> Any:
    return op.Constant(value=ir.tensor(np.array(value, dtype)))


class _UnfoldBytes(pattern.RewriteRuleClassBase):
    """Clamp, round and cast in one pass, and only then unfold: moving bytes is twenty times faster."""

    def pattern(self, op: Any, blocks: Any, side: Any) -> Any:
        image = op.DepthToSpace(blocks, blocksize=side, _allow_other_attributes=True)
        return op.Cast(op.Round(op.Clip(image, 0.0, 255.0)), to=_UINT8)

    def rewrite(self, op: Any, blocks: Any, side: Any) -> Any:
        size = side.as_int()
        levels = op.QuantizeLinear(blocks, _constant(op, 1, np.float32), _constant(op, 0, np.uint8))
        sides = op.Shape(blocks, start=2)
        # Two swaps that each have a fast path. Dropping the batch between them stops their being merged.
        by_block = op.Transpose(levels, perm=[0, 2, 3, 1])
        by_block = op.Reshape(by_block, op.Concat(sides, _constant(op, [size, size]), axis=0))
        rows = op.Transpose(by_block, perm=[0, 2, 1, 3])
        sides = op.Mul(sides, _constant(op, size))
        return op.Reshape(rows, op.Concat(_constant(op, [1, 1]), sides, axis=0))


class _StayBlocked(pattern.RewriteRuleClassBase):
    """A leaky ReLU stays in the blocked layout only straight after a convolution, so give it one."""

    def pattern(self, op: Any, image: Any, kernel: Any, bias: Any, more: Any, slope: Any) -> Any:
        return op.LeakyRelu(op.Add(op.Conv(image, kernel, bias, _outputs=["stem"]), more), alpha=slope)

    def rewrite(self, op: Any, stem: Any, kernel: Any, more: Any, slope: Any, **_: Any) -> Any:
        width = kernel.shape[0]
        same = op.Conv(op.Add(stem, more), _constant(op, np.ones((width, 1, 1, 1)), np.float32), group=width)
        return op.LeakyRelu(same, alpha=slope)
