"""What a sensor is: its polarizers, size and black level."""

from dataclasses import dataclass
from typing import Literal

ModelKind = Literal["mosaic", "grey"]

SENSOR_SHAPE = (2048, 2448)
"""Height and width of an IMX250MZR frame."""
SONY_LAYOUT = (90, 45, 135, 0)
"""Polarizer angles of a 2×2 cell in reading order, in degrees."""


def checked_layout(layout: tuple[int, ...]) -> tuple[int, ...]:
    if sorted(layout) != sorted(SONY_LAYOUT):
        raise ValueError("must hold 0, 45, 90 and 135 once each")
    return layout


@dataclass(frozen=True)
class Sensor:
    kind: Literal["polarized", "mono"] = "polarized"
    layout: tuple[int, int, int, int] = SONY_LAYOUT
    bits: int | None = None
    """Significant bits; None means the full range of the pixels' type."""
    black_level: float = 0.0
    """In the pixels' own units."""

    @property
    def model_kind(self) -> ModelKind:
        return "mosaic" if self.kind == "polarized" else "grey"
