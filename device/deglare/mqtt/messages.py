"""The JSON messages. That of `capture/result` is in `capture_result.py`."""

from datetime import datetime, timezone
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_COMMAND_BYTES = 4096

State = Literal["starting", "running", "capturing", "paused", "waiting", "stopped"]
Platen = Literal["empty", "moving", "hand", "still"]
Action = Literal["capture", "ack", "resend", "preview", "pause", "resume"]
EventName = Literal[
    "placed", "exposed", "removed", "fault", "recovered", "expired", "evicted", "denied", "unacknowledged"
]


def now() -> datetime:
    return datetime.now(timezone.utc)


class _Part(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Problem(_Part):
    code: str
    """Short and stable, for programs."""
    message: str
    """The cause and, where there is one, the cure."""


class Percentiles(_Part):
    p50: float
    p99: float


class Message(_Part):
    format: Literal[1] = 1
    time: datetime = Field(default_factory=now)
    """When the kiosk made this message, in UTC."""


class Status(Message):
    """How a kiosk is doing. A reading that is missing is null, never 0."""

    state: State
    """`waiting` means that the camera gives no frames; `faults` says why."""
    version: str = ""
    """Deglare's release."""
    uptime_s: float = 0.0
    fps: float = 0.0
    """Cleaned frames sent to the broker, over the last five seconds."""
    latency_ms: Percentiles | None = None
    """From the end of an exposure until its frame is sent, over the same frames."""
    model_ms: float | None = None
    """The median time that those frames spent in the back end."""
    dropped: int = 0
    """Frames since the start that a newer one overtook, in the camera, the encoder or the connection."""
    backend: str | None = None
    model: str | None = None
    frame_size: tuple[int, int] | None = None
    """Width and height of a full-size frame, in which a result's `corners` are given."""
    exposure_us: float | None = None
    gain_db: float | None = None
    temperatures: dict[str, float] = {}
    """In °C, by thermal zone, with the camera's under `camera`."""
    power_mode: int | None = None
    """A Jetson's nvpmodel mode."""
    faults: list[Problem] = []
    platen: Platen | None = None
    """What the camera sees, for a front end's prompts. Null while it sees nothing."""
    placement_id: str | None = None
    """Of the document that is on the platen now."""
    sequence: int = 0
    """Of the last capture; 0 before the first."""
    held: list[int] = []
    """The sequence numbers that the outbox holds, and `resend` can fetch."""


class Event(Message):
    """Something that happened at a kiosk."""

    event: EventName
    placement_id: str | None = None
    capture_id: str | None = None
    sequence: int | None = None
    code: str | None = None
    """The fault's code, with `fault` and `recovered`."""
    message: str | None = None


class Reply(Message):
    """The answer to one command."""

    id: str | None
    """The command's id; null if it had none that could be read."""
    ok: bool
    error: Problem | None = None
    capture_id: str | None = None
    """After `capture`: the result's `id`."""
    sequence: int | None = None
    """After `capture`: the result's `sequence`."""
    resent: list[int] | None = None
    """After `resend`: the sequence numbers that are on their way."""


class Command(_Part):
    """What a subscriber asks of a kiosk."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    format: Literal[1] = 1
    id: str | None = Field(None, min_length=1, max_length=128)
    """Comes back in the reply. A command whose id has already acted is answered again, and not repeated."""
    action: Action
    sequence: int | None = Field(None, ge=1, lt=2**63, strict=True)
    """The capture to `ack` or `resend`. Without it, `resend` sends every capture that is held."""

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> "Command":
        if self.action == "ack" and self.sequence is None:
            raise ValueError("ack needs the capture's sequence")
        return self
