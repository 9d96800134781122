"""The message that describes a capture."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from deglare.mqtt.readings import Barcode, Zone

Verdict = Literal["ok", "retake"]
Reason = Literal["glare", "covered", "blur", "motion", "too_dark", "cut_off", "no_document", "failed"]
Point = tuple[float, float]
Corners = tuple[Point, Point, Point, Point]
Box = tuple[int, int, int, int]


class CaptureResult(BaseModel):
    """The payload of `capture/result`, and the content of NAME.json."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    format: Literal[1] = 1
    id: str = Field(description="Names this capture; its image carries the same id.")
    sequence: int = Field(description="Counts captures, so that a gap shows a missed one.")
    time: datetime = Field(description="When it was captured, in UTC.")
    placement_id: str | None = Field(None, description="The placement that it belongs to.")
    command_id: str | None = Field(None, description="The `capture` command that asked for it, if one did.")
    transaction: str | None = Field(
        None, description="The label of the transaction that was open at the exposure."
    )
    sha256: str | None = Field(None, description="Of the image's bytes; null where there is no image.")
    corners: Corners | None = Field(
        None, description="x and y in the full-size frame, clockwise from the upright page's top left."
    )
    dpi: float | None = Field(None, description="The image's true resolution; null where it is unknown.")
    verdict: Verdict
    # Plain text, so that a subscriber of today can read the reasons of a later release.
    reasons: list[str] = Field(
        [],
        description="Why to retake: `glare`, `covered`, `blur`, `motion`, `too_dark`, `cut_off` or "
        "`no_document`; `failed` if the kiosk could not process the document.",
    )
    unrecovered: list[Box] = Field(
        [],
        description="x, y, width and height, in the image, of each region that no frame saw. They are blank.",
    )
    whole_frame: bool = Field(False, description="No page edges were found, so the image is the whole frame.")
    screen: bool = Field(False, description="The document is a screen, captured by its own light.")
    blank: bool = Field(False, description="The page has nothing on it.")
    item: int = Field(1, description="Which of the platen's items this is, counted from 1.")
    items: int = Field(1, description="How many items lay on the platen. Each is a capture of its own.")
    model: str | None = Field(None, description="The model that cleaned it, as `status` names it.")
    barcodes: list[Barcode] = Field([], description="Its barcodes, in reading order.")
    mrz: Zone | None = Field(None, description="Its machine-readable zone, if it has one.")
