"""A processed document, and packing it into a capture: a PNG and its result."""

import hashlib
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from deglare.files.encoding import encode_png
from deglare.frames import Grey
from deglare.mqtt.capture_result import Box, CaptureResult, Corners, Reason, Verdict
from deglare.mqtt.readings import Barcode, Zone
from deglare.mqtt.stamp import stamp


@dataclass(frozen=True)
class Document:
    """Its other fields are described in `CaptureResult`."""

    clean: NDArray[np.uint8]
    """The whole frame without glare, in the input's geometry and on its scale. RGB for a colour photo."""
    image: Grey | None
    """The OCR image; None with `no_document`."""
    corners: Corners | None = None
    dpi: float | None = None
    reasons: tuple[Reason, ...] = ()
    unrecovered: tuple[Box, ...] = ()
    whole_frame: bool = False
    screen: bool = False
    blank: bool = False
    linear: bool = False
    """Its levels are proportional to the light, as the kiosk's camera gives them."""
    item: int = 1
    items: int = 1
    barcodes: tuple[Barcode, ...] = ()
    mrz: Zone | None = None

    @property
    def verdict(self) -> Verdict:
        return "retake" if self.reasons else "ok"


def package(
    document: Document,
    *,
    capture_id: str,
    sequence: int,
    time: datetime,
    model: str,
    placement_id: str | None = None,
    command_id: str | None = None,
    transaction: str | None = None,
) -> tuple[bytes | None, CaptureResult]:
    """The OCR image as PNG, and the result that describes it."""
    image = None
    if document.image is not None:
        image = encode_png(document.image, stamp(capture_id, time), document.dpi, document.linear)
    return image, CaptureResult(
        id=capture_id,
        sequence=sequence,
        time=time,
        placement_id=placement_id,
        command_id=command_id,
        transaction=transaction,
        sha256=hashlib.sha256(image).hexdigest() if image else None,
        corners=document.corners,
        dpi=document.dpi,
        verdict=document.verdict,
        reasons=list(document.reasons),
        unrecovered=list(document.unrecovered),
        whole_frame=document.whole_frame,
        screen=document.screen,
        blank=document.blank,
        item=document.item,
        items=document.items,
        model=model,
        barcodes=list(document.barcodes),
        mrz=document.mrz,
    )
