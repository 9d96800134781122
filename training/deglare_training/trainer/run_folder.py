"""A run's folder: its checkpoints, and all that is needed to go on after a kill."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch

from deglare.errors import ConfigError, ModelError
from deglare.files.atomic import write_atomically
from deglare.formats import refuse_newer

FORMAT = 1
_RESUME = "resume.pt"


def save_progress(folder: Path, identity: dict[str, Any], progress: dict[str, Any]) -> None:
    data = io.BytesIO()
    torch.save({"format": FORMAT, "identity": identity, "progress": progress}, data)
    write_atomically(folder / _RESUME, data.getvalue())


def load_progress(folder: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """What an earlier start of the same run saved, if there was one."""
    path = folder / _RESUME
    if not path.exists():
        if (folder / "best.safetensors").exists():
            raise ConfigError(f"{folder} already holds a trained model; choose another folder")
        return None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        earlier = saved["identity"]
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, TypeError) as error:
        raise ModelError(f"{path} is damaged; fine-tune best.safetensors in another folder") from error
    refuse_newer(saved, FORMAT, path, ModelError)
    if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
        raise ConfigError(f"{folder} holds a run that differs in {', '.join(changed)}; choose another folder")
    progress: dict[str, Any] = saved["progress"]
    return progress
