"""This process's place among those that torchrun started, or alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

T = TypeVar("T")


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader validates, reports and writes files."""
        return self.rank == 0

    @property
    def spare_cores(self) -> int:
        """For each process's loaders. On a CPU the network needs them all."""
        sharing = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return max(1, (os.cpu_count() or 1) // sharing - 1) if self.device.type == "cuda" else 0

    @property
    def has_bfloat16(self) -> bool:
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.cpu._is_avx512_bf16_supported()

    def shared(self, module: nn.Module) -> nn.Module:
        """`module`, with its gradients averaged over all processes."""
        if self.size == 1:
            return module
        # Sending buffers would rewrite batch statistics between the discriminator's two passes.
        return nn.parallel.DistributedDataParallel(module, broadcast_buffers=False)

    def from_leader(self, value: T) -> T:
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


@contextmanager
def _without_denormals() -> Iterator[None]:
    """On a CPU they make a step several times slower. The setting would outlast the training."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def join_world() -> Iterator[World]:
    device = best_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if not distributed.is_torchelastic_launched():
        with _without_denormals():
            yield World(device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        with _without_denormals():
            yield World(device, distributed.get_rank(), distributed.get_world_size())
        distributed.barrier()  # a process that exits while its last gradients are being released aborts
    finally:
        distributed.destroy_process_group()
