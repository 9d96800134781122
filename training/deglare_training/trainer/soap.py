"""SOAP (Vyas and others, 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

A small restoration network is a badly conditioned regression. The extra algebra costs little beside
the convolutions, and saves many steps.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_BETA_MEAN, _BETA_SQUARE = 0.95, 0.99
_REFRESH_EVERY = 10
_SETTLED_AFTER, _SETTLED_PACE = 200, 4
"""After so many steps the eigenbasis moves slowly, and is followed this many times less often."""


def _sandwich(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return left @ matrix @ right


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    gradient = parameter.grad.reshape(len(parameter), -1)
                    change = self._direction(gradient, self.state[parameter])
                    parameter.sub_(change.reshape(parameter.shape), alpha=group["lr"])

    @staticmethod
    def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
        if not state:
            state.update(step=torch.zeros(()), mean=gradient * 0, square=gradient * 0)
            for side, size in zip(("left", "right"), gradient.shape, strict=True):
                state[side] = torch.eye(size, device=gradient.device)
                state[f"{side}_moment"] = state[side] * 0
        state["step"] += 1
        step, left, right = int(state["step"]), state["left"], state["right"]
        pace = 1 if step <= _SETTLED_AFTER else _SETTLED_PACE
        if step % pace == 0:
            state["left_moment"].addmm_(gradient, gradient.T, beta=_BETA_SQUARE, alpha=1 - _BETA_SQUARE)
            state["right_moment"].addmm_(gradient.T, gradient, beta=_BETA_SQUARE, alpha=1 - _BETA_SQUARE)
        state["mean"].lerp_(gradient, 1 - _BETA_MEAN)
        state["square"].lerp_(_sandwich(gradient, left.T, right).square(), 1 - _BETA_SQUARE)
        unbiased = (1 - _BETA_SQUARE**step) ** 0.5 / (1 - _BETA_MEAN**step)
        spread = state["square"].sqrt().add_(1e-10)
        turned = _sandwich(state["mean"], left.T, right).div_(spread).mul_(unbiased)
        direction = _sandwich(turned.clamp_(-3, 3), left, right.T)
        if step % (_REFRESH_EVERY * pace) == 0:
            for axis, side in enumerate(("left", "right")):
                # One step of power iteration, strongest direction first; Adam's squares follow their columns.
                pushed = state[f"{side}_moment"] @ state[side]
                order = (state[side] * pushed).sum(0).argsort(descending=True, stable=True)
                state["square"] = state["square"].index_select(axis, order)
                state[side] = torch.linalg.qr(pushed[:, order]).Q
        return direction
