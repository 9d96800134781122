"""One step of learning: the network, the discriminator if there is one, and their optimisers."""

from typing import Any

import torch
from torch import Tensor, nn

from deglare_training import losses
from deglare_training.network import HighlightRNet
from deglare_training.network.discriminator import Discriminator
from deglare_training.recipe import Recipe
from deglare_training.trainer.replay import Replay
from deglare_training.trainer.soap import Soap
from deglare_training.trainer.world import World

_LONGEST_GRADIENT = 2.0
_JUDGE_RATE = 2e-4


class Learner:
    def __init__(self, network: HighlightRNet, recipe: Recipe, world: World) -> None:
        self.network, self._weights = network.to(world.device), recipe.losses
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # A GPU keeps the lean network's grey levels in TF32, which holds them more exactly.
        self._bfloat16 = world.has_bfloat16 and (world.device.type == "cuda") != network.config.lean
        self._gradients = Replay(self._find_gradients, world.size == 1 and not recipe.losses.adversarial)
        self._decay = recipe.schedule.weight_decay
        self._kernels: list[Tensor] = [each for each in network.parameters() if each.ndim == 4]
        self._shared = world.shared(network)
        optimiser = Soap if recipe.schedule.optimiser == "soap" else torch.optim.Adam
        self._optimiser = optimiser(network.parameters(), lr=recipe.schedule.learning_rate)
        self._parts: dict[str, Any] = {"network": network, "optimiser": self._optimiser}
        if recipe.losses.adversarial:
            self._judge = Discriminator(network.config.channels, network.config.widths[0]).to(world.device)
            self._shared_judge = world.shared(self._judge)
            self._judge_optimiser = torch.optim.Adam(self._judge.parameters(), _JUDGE_RATE)
            self._parts |= {"judge": self._judge, "judge_optimiser": self._judge_optimiser}

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])

    def step(self, glare: Tensor, target: Tensor, rate: float, int8: bool) -> dict[str, Tensor]:
        """Returns each loss, still on its device: reading one would make the CPU wait for the GPU."""
        self.network.use_int8(int8)
        self._shared.train()
        self.network.mixed_precision = self._bfloat16 and not int8
        result, terms = self._gradients(glare, target, case=int8)
        self.network.mixed_precision = False
        _descend(self._optimiser, rate)
        if self._decay:
            with torch.no_grad():
                torch._foreach_mul_(self._kernels, 1 - rate * self._decay)
        if self._weights.adversarial:
            judged = losses.relativistic(*self._shared_judge(torch.cat([target, result])).chunk(2))
            _backward(self._judge, judged)
            _descend(self._judge_optimiser, min(rate, _JUDGE_RATE))
            return terms | {"discriminator": judged.detach()}
        return terms

    def _find_gradients(self, glare: Tensor, target: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        weights, result = self._weights, self._shared(glare)
        terms = {}
        if weights.colour:
            terms["colour"] = losses.colour(result, target)
        if weights.texture:
            terms["texture"] = losses.texture(result, target)
        if weights.log_error:
            terms["log_error"] = losses.log_error(result, target, weights.log_error_floor, weights.too_dark)
        if weights.adversarial:
            terms["adversarial"] = losses.relativistic(*self._judge(torch.cat([result, target])).chunk(2))
        total = torch.stack([getattr(weights, name) * term for name, term in terms.items()]).sum()
        _backward(self.network, total)
        return result.detach(), {name: term.detach() for name, term in terms.items()}


def _backward(module: nn.Module, loss: Tensor) -> None:
    parameters = list(module.parameters())
    if stale := [each.grad for each in parameters if each.grad is not None]:
        torch._foreach_zero_(stale)  # in place, where a replay finds them
    loss.backward(inputs=parameters)
    nn.utils.clip_grad_norm_(parameters, _LONGEST_GRADIENT, foreach=True)


def _descend(optimiser: torch.optim.Optimizer, rate: float) -> None:
    optimiser.param_groups[0]["lr"] = rate
    optimiser.step()
