"""What `deglare calibrate` measured about a rig. Every part is optional."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, PositiveFloat, ValidationError

from deglare.errors import ConfigError
from deglare.formats import explain, refuse_newer

FORMAT = 1


def _rectangular(grid: list[list[float]]) -> list[list[float]]:
    if not grid or not grid[0] or any(len(row) != len(grid[0]) for row in grid):
        raise ValueError("rows must be of one length, and not empty")
    return grid


Grid = Annotated[list[list[float]], AfterValidator(_rectangular)]
"""A coarse map that covers the whole frame; resize it linearly to use it."""


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Bank(_Part):
    shading: Grid
    """How brightly this bank alone lights a blank sheet, with a mean of 1."""
    polarizer_deg: float | None = None


class Lens(_Part):
    """Radial distortion, in OpenCV's model."""

    focal_px: PositiveFloat
    centre: tuple[float, float]
    k1: float
    k2: float = 0.0


class Calibration(_Part):
    format: Literal[1] = 1
    shape: tuple[int, int]
    """Height and width of the frames that it was measured on."""
    black_level: float | None = None
    """As a share of full scale."""
    defects: list[tuple[int, int]] = []
    """x and y of each hot or dead pixel."""
    banks: dict[int, Bank] = {}
    platen: Grid | None = None
    """The empty platen under every bank, as shares of full scale per millisecond of exposure at 0 dB."""
    lens: Lens | None = None
    dpi: PositiveFloat | None = None


def load_calibration(path: Path) -> Calibration | None:
    """The calibration stored at `path`, or None if the rig has not been calibrated."""
    try:
        stored = json.loads(path.read_bytes())
        refuse_newer(stored, FORMAT, path, ConfigError)
        return Calibration.model_validate(stored)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        problem = explain(Calibration, error)
    except ValueError as error:
        problem = str(error)
    raise ConfigError(f"{path} is damaged ({problem}): delete it and run `deglare calibrate` again")
