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
        description="The GenTL producer (.cti). Left out: Spinnaker's, or any on GENICAM_GENTL64_PATH.",
    )
    serial: str | None = Field(
        None,
        examples=["21000001"],
        coerce_numbers_to_str=True,
        description="Serial number of the camera to use. Needed only where several are connected.",
    )
    sensor: Literal["auto", "polarized", "mono"] = Field(
        "auto",
        description="Whether the sensor has polarizers. auto: yes, if it names a polarized pixel format.",
    )
    layout: tuple[int, int, int, int] = Field(
        SONY_LAYOUT, description="Polarizer angles of a 2×2 cell in reading order, in degrees."
    )
    bits: Literal[8, 16] = Field(8, description="Bits for each pixel. 16 halves the top frame rate.")
    roi: tuple[int, int, int, int] | None = Field(
        None,
        examples=[[224, 224, 2000, 1600]],
        description="The part of the sensor to read: [x, y, width, height], all even. Left out: all.",
    )
    trigger: Literal["free", "software"] = Field(
        "free", description="What starts each live frame: the camera's own clock, or a software trigger."
    )
    fps: float = Field(75, ge=1, le=1000, description="Live frames a second, or the camera's top rate.")
    exposure_us: float | None = Field(
        None,
        examples=[4000],
        ge=10,
        le=200_000,
        description="Exposure under all banks. Left out: set by the paper's level.",
    )
    max_exposure_us: float = Field(
        12_000, ge=10, le=200_000, description="The longest exposure that automatic exposure may choose."
    )
    paper_level: float = Field(
        0.55, ge=0.1, le=0.9, description="The share of full scale at which automatic exposure holds paper."
    )
    gain_db: float = Field(0, ge=0, le=48, description="Analogue gain. More light gives less noise.")
    mains_hz: Literal[50, 60] | None = Field(
        None,
        examples=[50],
        description="The mains frequency, at which sequences cancel the flicker of the room's lamps. "
        "Left out: found from the live frames.",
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
