"""A page model's recipe and checkpoint. Both name it under the key `model`, which HighlightRNet's lack."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import safetensors
import safetensors.torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, ValidationError
from torch import nn

from deglare.config.toml_file import Section, read_toml
from deglare.document.small_models import Kind
from deglare.errors import ConfigError, ModelError
from deglare.files.atomic import write_atomically
from deglare.formats import explain, refuse_newer
from deglare_training.page_models.tasks import TASKS

FORMAT = 1
_SHIPPED = Path(__file__).parent / "shipped"
_HEADER = "deglare_page_model"


class PageRecipe(Section):
    format: Literal[1] = 1
    model: Kind
    seed: NonNegativeInt = 0
    start_from: str | None = None
    """A checkpoint to fine-tune, or the name of a shipped one."""
    steps: PositiveInt
    learning_rate: PositiveFloat
    batch: PositiveInt
    """Examples in one step."""
    fresh: PositiveInt
    """Examples drawn for each step. They replace the oldest in the pool."""
    pool: PositiveInt
    validate_every: PositiveInt = 500
    validation_batches: PositiveInt = 8


@dataclass(frozen=True)
class PageCheckpoint:
    model: Kind
    network: nn.Module
    metadata: dict[str, Any]
    """How it was made: `recipe`, `step` and `validation`."""


def _path(name: str | Path, suffix: str) -> Path:
    return _SHIPPED / f"{name}{suffix}" if str(name) in TASKS else Path(name)


def is_page_recipe(name: str) -> bool:
    path = _path(name, ".toml")
    return path.is_file() and "model" in read_toml(path)


def load_page_recipe(name: str) -> PageRecipe:
    """`name` is a file, or the name of a shipped model."""
    path = _path(name, ".toml")
    try:
        return PageRecipe.model_validate(read_toml(path))
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(PageRecipe, error)}") from None


def is_page_checkpoint(name: Path) -> bool:
    try:
        with safetensors.safe_open(_path(name, ".safetensors"), "pt") as file:
            return _HEADER in (file.metadata() or {})
    except (safetensors.SafetensorError, OSError):
        return False


def save_page_checkpoint(path: Path, checkpoint: PageCheckpoint) -> None:
    header = {"format": FORMAT, "model": checkpoint.model, "metadata": checkpoint.metadata}
    weights = {name: tensor.contiguous() for name, tensor in checkpoint.network.state_dict().items()}
    write_atomically(path, safetensors.torch.save(weights, {_HEADER: json.dumps(header)}))


def load_page_checkpoint(name: str | Path) -> PageCheckpoint:
    """`name` is a file, or the name of a shipped model."""
    path = _path(name, ".safetensors")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER])
        refuse_newer(header, FORMAT, path, ModelError)
        network = TASKS[header["model"]].network()
        network.load_state_dict(safetensors.torch.load_file(path))
        return PageCheckpoint(header["model"], network.eval(), header["metadata"])
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is not a whole checkpoint of a page model ({error})") from error
