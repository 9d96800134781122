"""The [camera] table."""

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from deglare.config.toml_file import Section
from deglare.sensor import SONY_LAYOUT, checked_layout


class CameraConfig(Section):
    producer: Path | None = Field(
        None,
        examples=["/opt/spinnaker/lib/spinnaker-gentl/Spinnaker_GenTL.cti"],
        description="The GenTL producer, which is the camera vendor's `.cti` library. The default is "
        "Spinnaker's, or else any on `GENICAM_GENTL64_PATH`.",
    )
    serial: str | None = Field(
        None,
        examples=["21000001"],
        coerce_numbers_to_str=True,
        description="Serial number of the camera to use. Needed only where several are connected.",
    )
    sensor: Literal["auto", "polarized", "mono"] = Field(
        "auto",
        description="`polarized` if the sensor has polarizers, and `mono` if it has none. `auto` chooses "
        "`polarized` if the camera offers a polarized pixel format.",
    )
    layout: tuple[int, int, int, int] = Field(
        SONY_LAYOUT, description="Polarizer angles of a 2×2 cell in reading order, in degrees."
    )
    bits: Literal[8, 16] = Field(
        8, description="Bits for each pixel, 8 or 16. With 16, the highest frame rate is halved."
    )
    roi: tuple[int, int, int, int] | None = Field(
        None,
        examples=[[224, 224, 2000, 1600]],
        description="The part of the sensor to read, as even numbers: [x, y, width, height]. By default the"
        " whole sensor is read.",
    )
    trigger: Literal["free", "software"] = Field(
        "free",
        description="What starts each live frame: `free` for the camera's own clock, or `software` for a "
        "software trigger.",
    )
    fps: float = Field(
        75, ge=1, le=1000, description="Live frames a second. A slower camera runs at its highest rate."
    )
    exposure_us: float | None = Field(
        None,
        examples=[4000],
        ge=10,
        le=200_000,
        description="The exposure with all banks lit, in microseconds. By default it is set automatically "
        "from the paper's brightness.",
    )
    max_exposure_us: float = Field(
        12_000, ge=10, le=200_000, description="The longest exposure that automatic exposure may choose."
    )
    paper_level: float = Field(
        0.55,
        ge=0.1,
        le=0.9,
        description="The brightness of paper that automatic exposure aims for, as a share of full scale.",
    )
    gain_db: float = Field(
        0, ge=0, le=48, description="Analogue gain, in decibels. Adding light instead gives less noise."
    )
    mains_hz: Literal[50, 60] | None = Field(
        None,
        examples=[50],
        description="The mains frequency, 50 or 60, used to cancel the flicker of the room's lamps in "
        "sequences. By default it is detected from the live frames.",
    )
    chunks: bool = Field(
        True, description="Read each frame's true exposure from its chunk data, where the camera has that."
    )

    _has_each_angle = field_validator("layout")(checked_layout)

    @field_validator("roi")
    @classmethod
    def _keeps_whole_cells(cls, roi: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if roi and (min(roi) < 0 or min(roi[2:]) < 64 or any(number % 2 for number in roi)):
            raise ValueError("must be even numbers, which keep the 2×2 cells whole, and at least 64 by 64")
        return roi
