"""LSTMs written out step by step. TensorRT would make each a loop, whose every step waits for the CPU."""

import torch
from torch import Tensor, nn


class UnrolledLSTM(nn.Module):
    """Computes what a bidirectional `nn.LSTM` of one layer does, with both directions in each step."""

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()

        def both(name: str) -> Tensor:
            return torch.stack([getattr(lstm, f"{name}_l0{way}").detach() for way in ("", "_reverse")])[
                :, None
            ]

        self.hidden = lstm.hidden_size
        self.from_input = nn.Parameter(both("weight_ih").transpose(2, 3).contiguous())
        self.from_state = nn.Parameter(both("weight_hh").transpose(2, 3).contiguous())
        self.bias = nn.Parameter((both("bias_ih") + both("bias_hh"))[:, :, None])

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        """(steps, batch, features), where the number of steps never changes."""
        backwards = torch.arange(int(x.shape[0]) - 1, -1, -1, device=x.device)
        inputs = torch.stack([x, x.index_select(0, backwards)]) @ self.from_input + self.bias
        states: list[Tensor] = []
        cell: Tensor | None = None
        for gates in inputs.split([1] * len(backwards), 1):
            if states:
                gates = gates + states[-1] @ self.from_state
            admit, forget, candidate, emit = gates.split([self.hidden] * 4, 3)
            admitted = admit.sigmoid() * candidate.tanh()
            cell = admitted if cell is None else admitted + forget.sigmoid() * cell
            states.append(emit.sigmoid() * cell.tanh())
        forwards, reverse = torch.cat(states, 1).unbind()
        return torch.cat([forwards, reverse.index_select(0, backwards)], 2), None


def unroll_lstms(network: nn.Module) -> None:
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.LSTM):
                setattr(parent, name, UnrolledLSTM(child))
