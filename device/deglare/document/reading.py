"""What a page says to a machine: its barcodes and its machine-readable zone."""

import numpy as np

from deglare.config.document import DocumentConfig
from deglare.document.mrz.zone import FoundZone, read_zone
from deglare.document.small_models import load_model
from deglare.frames import Grey
from deglare.mqtt.capture_result import Reason
from deglare.mqtt.readings import Barcode


def in_ocr_image(
    codes: list[Barcode], shape: tuple[int, ...], turns: int, scale: float
) -> tuple[Barcode, ...]:
    """In reading order, once a page of this shape has been turned clockwise and enlarged."""

    def moved(x: int, y: int) -> tuple[int, int]:
        height, width = shape
        for _ in range(turns):
            x, y, height, width = height - 1 - y, x, width, height
        return round(x * scale), round(y * scale)

    placed = [code.model_copy(update={"corners": [moved(*at) for at in code.corners]}) for code in codes]
    return tuple(sorted(placed, key=lambda code: min(code.corners, key=sum)[::-1]))


def find_zone(page: Grey, blind: Grey | None, config: DocumentConfig) -> FoundZone | None:
    """`page` is evenly lit, and upright if `config` has pages turned."""
    model = load_model("mrz", config.mrz_model)
    for turns in (0,) if config.upright else (0, 1):
        turned = np.ascontiguousarray(np.rot90(page, turns))
        if found := read_zone(turned, None if blind is None else np.rot90(blind, turns), model):
            return found
    return None


def zone_fault(found: FoundZone) -> Reason | None:
    """Why part of the zone could not be seen."""
    return "glare" if found.glare else "covered" if found.partly_hidden else None
