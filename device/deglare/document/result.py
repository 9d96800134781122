"""What comes of a capture: the document in memory, and the result that is published or saved."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from deglare.frames import Grey

Verdict = Literal["ok", "retake"]
Reason = Literal["glare", "blur", "motion", "too_dark", "cut_off", "no_document"]
Point = tuple[float, float]
Corners = tuple[Point, Point, Point, Point]
Box = tuple[int, int, int, int]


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

    @property
    def verdict(self) -> Verdict:
        return "retake" if self.reasons else "ok"


class CaptureResult(BaseModel):
    """The payload of `capture/result`, and the content of NAME.json."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    id: str = Field(description="Names this capture; its image carries the same id.")
    sequence: int = Field(description="Counts captures, so that a gap shows a missed one.")
    time: datetime = Field(description="When it was captured, in UTC.")
    placement_id: str | None = Field(None, description="The placement that it belongs to.")
    command_id: str | None = Field(None, description="The `capture` command that asked for it, if one did.")
    sha256: str | None = Field(None, description="Of the image's bytes; null where there is no image.")
    corners: Corners | None = Field(
        None, description="x and y in the full-size frame, clockwise from the upright page's top left."
    )
    dpi: float | None = Field(None, description="The image's true resolution; null where it is unknown.")
    verdict: Verdict
    # Plain text, so that a subscriber of today can read the reasons of a later release.
    reasons: list[str] = Field(
        [],
        description="Why to retake: `glare`, `blur`, `motion`, `too_dark`, `cut_off` or `no_document`; "
        "`too_large` if the image did not fit the broker's limit.",
    )
    unrecovered: list[Box] = Field(
        [],
        description="x, y, width and height, in the image, of each region that no frame saw. They are blank.",
    )
    whole_frame: bool = Field(False, description="No page edges were found, so the image is the whole frame.")
    screen: bool = Field(False, description="The document is a screen, captured by its own light.")


def package(
    document: Document,
    *,
    capture_id: str,
    sequence: int,
    time: datetime,
    placement_id: str | None = None,
    command_id: str | None = None,
) -> tuple[bytes | None, CaptureResult]:
    """The OCR image as PNG, and the result that describes it."""
    from deglare.files.encoding import encode_png, stamp  # here, so that subscribers load no OpenCV

    image = None
    if document.image is not None:
        image = encode_png(document.image, stamp(capture_id, time), document.dpi)
    return image, CaptureResult(
        id=capture_id,
        sequence=sequence,
        time=time,
        placement_id=placement_id,
        command_id=command_id,
        sha256=hashlib.sha256(image).hexdigest() if image else None,
        corners=document.corners,
        dpi=document.dpi,
        verdict=document.verdict,
        reasons=list(document.reasons),
        unrecovered=list(document.unrecovered),
        whole_frame=document.whole_frame,
        screen=document.screen,
    )
