"""The `[capture]` table: when the kiosk takes a document's picture."""

from pydantic import Field

from deglare.config.section import Section


class CaptureConfig(Section):
    automatic: bool = Field(
        default=True,
        description="Capture each document once it lies still. If false, only a `capture` command does.",
    )
    still_s: float = Field(
        default=0.5,
        gt=0,
        le=10,
        description="Seconds for which a document must lie still before it is captured.",
    )
    hand_wait_s: float = Field(
        default=10.0,
        ge=0,
        le=600,
        description="Seconds to wait for a motionless hand to leave. After that the document is captured "
        "as it is held, as a passport that will not lie open must be.",
    )
    motion_retakes: int = Field(
        default=2,
        ge=0,
        le=10,
        description="How often a sequence that movement spoiled is taken again before `retake` is published.",
    )
