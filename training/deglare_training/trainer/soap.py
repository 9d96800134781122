"""SOAP (Vyas and others, 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

A small restoration network is a badly conditioned regression. The extra algebra costs little beside
the convolutions, and saves many steps.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from deglare_training.trainer.replay import Replay

_BETA_MEAN, _BETA_SQUARE = 0.95, 0.99
_REFRESH_EVERY = 10
_PACES = {0: 1, 200: 4, 8000: 12}
"""After so many steps the eigenbasis moves slowly, and is followed this many times less often."""


def _first_state(gradient: Tensor) -> dict[str, Tensor]:
    state = {"step": torch.zeros(()), "mean": gradient * 0, "square": gradient * 0}
    for side, size in zip(("left", "right"), gradient.shape, strict=True):
        state[side] = torch.eye(size, device=gradient.device)
        state[f"{side}_moment"] = state[side] * 0
    return state


def _refresh(state: dict[str, Any]) -> None:
    """One step of power iteration, strongest direction first. Adam's squares follow their columns."""
    for axis, side in enumerate(("left", "right")):
        if len(state[side]) > 1:
            pushed = state[f"{side}_moment"] @ state[side]
            order = (state[side] * pushed).sum(0).argsort(descending=True, stable=True)
            state["square"].copy_(state["square"].index_select(axis, order))
            state[side].copy_(torch.linalg.qr(pushed[:, order]).Q)


class Soap(torch.optim.Optimizer):
    """On a GPU, the gradients must stay where they are: fill them with zeros, and never set them to None."""

    def __init__(self, parameters: Iterable[Tensor], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})
        self._move, self._follow = Replay(self._move_weights), Replay(self._follow_moments)

    def _gradients(self) -> dict[Tensor, Tensor]:
        parameters = self.param_groups[0]["params"]
        return {each: each.grad.reshape(len(each), -1) for each in parameters if each.grad is not None}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        if not self.state:
            self.state.update({each: _first_state(gradient) for each, gradient in self._gradients().items()})
        steps = [state["step"] for state in self.state.values()]
        torch._foreach_add_(steps, 1)
        step, device = int(steps[0]), next(iter(self.state)).device
        pace = max(pace for after, pace in _PACES.items() if step > after)
        unbiased = (1 - _BETA_SQUARE**step) ** 0.5 / (1 - _BETA_MEAN**step)
        rate, gain = (torch.full((), each, device=device) for each in (self.param_groups[0]["lr"], unbiased))
        if step % pace == 0:
            self._follow(rate)
        self._move(rate, gain)
        if step % (_REFRESH_EVERY * pace) == 0:
            for state in self.state.values():
                _refresh(state)

    def _follow_moments(self, _: Tensor) -> None:
        for parameter, gradient in self._gradients().items():
            for side, turned in (("left_moment", gradient), ("right_moment", gradient.T)):
                self.state[parameter][side].addmm_(
                    turned, turned.T, beta=_BETA_SQUARE, alpha=1 - _BETA_SQUARE
                )

    def _move_weights(self, rate: Tensor, unbiased: Tensor) -> None:
        """Matrices of one shape go together, since each is too small to be worth a call of its own."""
        gradients = self._gradients()
        for shape in dict.fromkeys(each.shape for each in gradients.values()):
            alike = [parameter for parameter, each in gradients.items() if each.shape == shape]
            means, squares, lefts, rights = (
                [self.state[each][name] for each in alike] for name in ("mean", "square", "left", "right")
            )
            left, right = torch.stack(lefts), torch.stack(rights)
            gradient = torch.stack([gradients[each] for each in alike])
            torch._foreach_lerp_(means, gradient.unbind(), 1 - _BETA_MEAN)
            torch._foreach_lerp_(squares, (left.mT @ gradient @ right).square().unbind(), 1 - _BETA_SQUARE)
            turned = left.mT @ torch.stack(means) @ right / (torch.stack(squares).sqrt() + 1e-10)
            changes = left @ ((turned * unbiased).clamp(-3, 3) * rate) @ right.mT
            torch._foreach_sub_(alike, [c.view(each.shape) for c, each in zip(changes, alike, strict=True)])
