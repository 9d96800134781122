"""The `[model]` table: which network cleans the frames, and what runs it."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from deglare.config.toml_file import Section


class ModelConfig(Section):
    bundle: str | Path = Field(
        default="installed",
        description="`installed` for the model that `deglare model install` put in use, or else the shipped "
        "one; the path of a bundle; or `none` to switch the network off.",
    )
    backend: Literal["auto", "tensorrt", "onnxruntime"] = Field(
        default="auto",
        description="`auto` is TensorRT on a Jetson, where a failing GPU is a fault, and onnxruntime on the "
        "CPU everywhere else.",
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="CPU threads for onnxruntime; 0 means one for each usable core."
    )

    @field_validator("bundle")
    @classmethod
    def _word_or_path(cls, bundle: str | Path) -> str | Path:
        return bundle if bundle in ("installed", "none") else Path(bundle)
