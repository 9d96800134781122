"""A trained network on disk: safetensors, so that loading one runs no code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from deglare.errors import ModelError
from deglare.files.atomic import write_atomically
from deglare.formats import refuse_newer
from deglare_training.network import HighlightRNet, NetworkConfig

FORMAT = 2
SHIPPED = Path(__file__).parent / "checkpoints"
LIVE = "live"
"""The network that the shipped mosaic model has for live frames."""
SHIPPED_MODELS = ("mosaic", LIVE, "grey")


@dataclass(frozen=True)
class Checkpoint:
    network: HighlightRNet
    metadata: dict[str, Any]
    """How it was made: `recipe`, `step` and `validation_psnr`."""


def save_checkpoint(path: Path, network: HighlightRNet, metadata: dict[str, Any]) -> None:
    header = {"format": FORMAT, "network": network.config.model_dump(), "metadata": metadata}
    weights = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    write_atomically(path, safetensors.torch.save(weights, {"deglare": json.dumps(header)}))


def load_checkpoint(path: Path) -> Checkpoint:
    """`path` may also be the name of a shipped checkpoint: `mosaic`, `live` or `grey`."""
    if str(path) in SHIPPED_MODELS:
        path = SHIPPED / f"{path}.safetensors"
    if not path.is_file():
        raise ModelError(f"{path}: no such checkpoint file; training writes best.safetensors in its folder")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["deglare"])
        refuse_newer(header, FORMAT, path, ModelError)
        network = HighlightRNet(NetworkConfig(**header["network"]))
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is not a whole Deglare checkpoint ({error})") from error
    return Checkpoint(network.eval(), header["metadata"])
