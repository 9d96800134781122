"""The [lights] table."""

from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from deglare.config.toml_file import Section


class LightsConfig(Section):
    driver: Literal["gpio", "camera"] = Field(
        "gpio",
        description="What switches the banks: `gpio` for the Jetson's GPIO lines, or `camera` for the "
        "camera's outputs.",
    )
    banks: tuple[str | int, ...] = Field(
        (),
        max_length=8,
        examples=[["PAC.06", "PQ.05", "PQ.06"]],
        description='One line for each LED bank: GPIO names or offsets, such as ["PAC.06", "PQ.05"], or '
        'camera outputs, such as ["Line1", "Line2"]. If the list is empty, the kiosk switches '
        "no lights.",
    )
    chip: Path = Field(Path("/dev/gpiochip0"), description="The GPIO chip that has the banks' lines.")
    strobe: str | None = Field(
        None,
        examples=["Line2"],
        description='The camera output that gates the GPIO banks, such as "Line2", if it is wired. '
        "Banks on camera outputs are always strobed.",
    )
    line_inverter: bool = Field(
        True, description="The LineInverter value with which a camera output is low while exposing."
    )
    on_time_limit_ms: float = Field(
        100,
        ge=0,
        le=10_000,
        description="The longest pulse that the circuit lets a strobed bank give. Longer exposures are "
        "refused. Use 0 if the circuit has no such limit.",
    )
    max_duty: float = Field(
        1.0,
        ge=0.01,
        le=1,
        description="The share of the time that LEDs may be lit. 1 suits LEDs rated for continuous use.",
    )
    duty_window_s: float = Field(
        10, ge=1, le=600, description="The time over which max_duty is averaged, in seconds."
    )

    @model_validator(mode="after")
    def _fits_the_driver(self) -> "LightsConfig":
        if len(set(self.banks)) < len(self.banks):
            raise ValueError("banks names one line twice")
        if self.driver == "camera":
            if not all(isinstance(line, str) for line in self.banks):
                raise ValueError('with driver = "camera", banks are named like "Line1"')
            if self.strobe:
                raise ValueError('with driver = "camera" each bank strobes by itself: remove strobe')
        return self
