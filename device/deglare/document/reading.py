"""What a page says to a machine: its barcodes and its machine-readable zone."""

from dataclasses import dataclass

import numpy as np

from deglare.config.document import DocumentConfig
from deglare.document.barcodes import read_barcodes
from deglare.document.mrz.zone import FoundZone, read_zone
from deglare.document.small_models import load_model
from deglare.frames import Grey
from deglare.mqtt.capture_result import Reason
from deglare.mqtt.readings import Barcode, Zone


@dataclass(frozen=True)
class Reading:
    barcodes: tuple[Barcode, ...] = ()
    mrz: Zone | None = None
    fault: Reason | None = None
    """Why part of the zone could not be seen."""


def read_page(page: Grey, blind: Grey | None, scale: float, photo: bool, config: DocumentConfig) -> Reading:
    """`page` is evenly lit, and `scale` times smaller than the OCR image."""
    barcodes = tuple(
        code.model_copy(update={"corners": [(round(x * scale), round(y * scale)) for x, y in code.corners]})
        for code in (read_barcodes(page, everywhere=photo) if config.barcodes else ())
    )
    if not (config.mrz and (found := _find_zone(page, blind, config))):
        return Reading(barcodes)
    return Reading(
        barcodes, found.zone, "glare" if found.glare else "covered" if found.partly_hidden else None
    )


def _find_zone(page: Grey, blind: Grey | None, config: DocumentConfig) -> FoundZone | None:
    model = load_model("mrz", config.mrz_model)
    for turns in (0,) if config.upright else (0, 1):
        turned = np.ascontiguousarray(np.rot90(page, turns))
        if found := read_zone(turned, None if blind is None else np.rot90(blind, turns), model):
            return found
    return None
