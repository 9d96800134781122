"""A run's folder: its checkpoints, and all that is needed to go on after a kill."""

import io
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from deglare.errors import ConfigError, ModelError
from deglare.files.atomic import write_atomically
from deglare.formats import refuse_newer
from deglare_training.recipe import Recipe

FORMAT = 2
BEST = "best.safetensors"
_RESUME = "resume.pt"


def identity(recipe: Recipe, processes: int) -> dict[str, Any]:
    """All that decides a run's result."""
    return recipe.model_dump(mode="json") | {"processes": processes}


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    format: int
    recipe: Recipe
    processes: int
    progress: dict[str, Any]

    def check_is(self, recipe: Recipe, processes: int) -> None:
        earlier = identity(self.recipe, self.processes)
        if changed := [key for key, value in identity(recipe, processes).items() if earlier[key] != value]:
            raise ConfigError(
                f"{self.folder} holds a run that differs in {', '.join(changed)}; choose another folder"
            )


def save_run(folder: Path, recipe: Recipe, processes: int, progress: dict[str, Any]) -> None:
    data = io.BytesIO()
    torch.save({"format": FORMAT, "identity": identity(recipe, processes), "progress": progress}, data)
    write_atomically(folder / _RESUME, data.getvalue())


def load_run(folder: Path) -> SavedRun | None:
    """What an earlier start saved, if there was one."""
    path = folder / _RESUME
    if not path.exists():
        if (folder / BEST).exists():
            raise ConfigError(f"{folder} already holds a trained model; choose another folder")
        return None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        refuse_newer(saved, FORMAT, path, ModelError)
        keys = dict(saved["identity"])
        processes = keys.pop("processes")
        return SavedRun(folder, saved["format"], Recipe.model_validate(keys), processes, saved["progress"])
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        OSError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{path} is damaged; fine-tune {BEST} in another folder") from error
