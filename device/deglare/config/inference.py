"""The `[model]` table: which model cleans the frames, and what runs it."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from deglare.config.toml_file import Section


class ModelConfig(Section):
    bundle: str | Path = Field(
        default="installed",
        description="The model to use: `installed`, the path of a bundle, or `none` to run without a model."
        " `installed` means the one from `deglare model install`, or else the shipped one.",
    )
    backend: Literal["auto", "tensorrt", "onnxruntime"] = Field(
        default="auto",
        description="`tensorrt`, `onnxruntime` or `auto`. `auto` means TensorRT on a Jetson, with no "
        "fallback if the GPU fails, and onnxruntime on the CPU everywhere else.",
    )
    threads: int = Field(
        default=0, ge=0, le=256, description="CPU threads for onnxruntime; 0 means one for each usable core."
    )

    @field_validator("bundle")
    @classmethod
    def _word_or_path(cls, bundle: str | Path) -> str | Path:
        return bundle if bundle in ("installed", "none") else Path(bundle)
