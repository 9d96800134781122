"""Eight-bit arithmetic, imitated in floating point, so that training can allow for it.

Traced, each `Rounding` becomes ONNX's QuantizeLinear and DequantizeLinear, which onnxruntime fuses with the
layers between them. While they are switched off, the network is an ordinary one.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

WEIGHT_STEPS = 63
"""A filter's largest weight, in steps. An x86 without VNNI adds two products in 16 bits, so 127 saturates."""
_WIDENING, _NARROWING = 0.02, 0.0005
"""A range follows each batch by this share. Few small batches hold the strongest glare, which must fit."""
_LEAST_RANGE = 1e-3


class _Quantize(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Tensor, step: float, zero: int) -> Tensor:
        return x.div(step).round_().add_(zero).clamp_(0, 255).byte()

    @staticmethod
    def symbolic(graph: Any, x: Any, step: float, zero: int) -> Any:
        return graph.op("QuantizeLinear", x, *_constants(graph, step, zero))


class _Dequantize(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Tensor, step: float, zero: int) -> Tensor:
        return x.float().sub_(zero).mul_(step)

    @staticmethod
    def symbolic(graph: Any, x: Any, step: float, zero: int) -> Any:
        return graph.op("DequantizeLinear", x, *_constants(graph, step, zero))


class _RoundThrough(torch.autograd.Function):
    """Rounds, and within its range passes the gradient on as if it had not."""

    @staticmethod
    def forward(context: Any, x: Tensor, step: Tensor, zero: Tensor) -> Tensor:
        wanted = x.div(step).round_()
        held = wanted.clamp(-zero, 255 - zero)
        context.save_for_backward(held == wanted)
        return held.mul_(step)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return gradient * context.saved_tensors[0], None, None


def _constants(graph: Any, step: float, zero: int) -> list[Any]:
    values = torch.tensor(step, dtype=torch.float32), torch.tensor(zero, dtype=torch.uint8)
    return [graph.op("Constant", value_t=value) for value in values]


def to_bytes(x: Tensor, step: float = 1.0, zero: int = 0) -> Tensor:
    return _Quantize.apply(x, step, zero)


def from_bytes(x: Tensor, step: float = 1.0, zero: int = 0) -> Tensor:
    return _Dequantize.apply(x, step, zero)


class Rounding(nn.Module):
    """Holds a tensor to 256 levels, over a given range or else over the one that training meets."""

    range: Tensor

    def __init__(self, fixed: tuple[float, float] | None = None) -> None:
        super().__init__()
        self.on, self.learns = False, fixed is None
        self.register_buffer("range", torch.tensor(fixed or (0, 0), dtype=torch.float32), self.learns)

    def forward(self, x: Tensor, move: Callable[[Tensor], Tensor] = lambda x: x) -> Tensor:
        """`move` rearranges the tensor, and is given it as bytes where it can be."""
        if not self.on:
            return move(x)
        if self.training and self.learns:
            seen = torch.stack((x.detach().amin().clamp(max=0), x.detach().amax().clamp(min=0)))
            pace = torch.where(seen.abs() > self.range.abs(), _WIDENING, _NARROWING)
            self.range.lerp_(seen, torch.where(self.range.any(), pace, 1.0))
        low, high = self.range.float()
        step = (high - low).clamp(min=_LEAST_RANGE) / 255
        zero = (-low / step).round()
        if self.training:  # with tensors, so that a GPU is not waited for
            return move(_RoundThrough.apply(x, step, zero))
        scale = float(step), int(zero)
        return from_bytes(move(to_bytes(x, *scale)), *scale)


def rounding(lean: bool) -> nn.Module:
    """Only the lean network has an int8 graph."""
    return Rounding() if lean else nn.Identity()


def rounded_weights(weights: Tensor) -> Tensor:
    """Each tap keeps its sum over the inputs, or a filter that ignores flat areas would come to see them."""
    exact = weights.detach()
    step = exact.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / WEIGHT_STEPS
    whole = (exact / step).round()
    lost = exact / step - whole
    owed = lost.sum(1, keepdim=True).round()
    # Those that rounding moved furthest go the other way instead.
    whole += owed.sign() * ((-lost * owed.sign()).argsort(1).argsort(1) < owed.abs())
    if torch.jit.is_tracing():  # as a constant, without the sorting
        return torch.from_numpy((whole * step).numpy())
    return weights + (whole * step - exact)


class RoundedConv(nn.Conv2d):
    """A convolution whose weights are rounded too, while `on`."""

    on = False

    def run(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """With weights that were derived from its own."""
        weight = rounded_weights(weight) if self.on else weight
        return functional.conv2d(x, weight, bias, self.stride, self.padding, self.dilation, self.groups)

    def forward(self, x: Tensor) -> Tensor:
        return self.run(x, self.weight, self.bias)

    def scaled(self, x: Tensor, gain: float, offset: float = 0.0) -> Tensor:
        """`self(x) * gain + offset`, in one pass."""
        assert self.bias is not None
        return self.run(x, self.weight * gain, self.bias * gain + offset)
