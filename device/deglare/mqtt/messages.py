"""The JSON messages. That of `capture/result` is in `capture_result.py`."""

from datetime import datetime, timezone
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_COMMAND_BYTES = 4096

State = Literal["starting", "running", "capturing", "paused", "waiting", "stopped"]
Platen = Literal["empty", "moving", "hand", "still"]
DeliveryAction = Literal["ack", "resend", "join", "leave", "claim", "fetch", "release"]
Action = Literal["capture", "preview", "pause", "resume", "begin", "end", DeliveryAction]
EventName = Literal[
    "placed",
    "exposed",
    "removed",
    "transaction_ended",
    "fault",
    "recovered",
    "expired",
    "evicted",
    "denied",
    "unacknowledged",
    "forgotten",
]

DELIVERY_ACTIONS: tuple[str, ...] = get_args(DeliveryAction)
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
LEASE_S = 8.0
"""How long a `claim` keeps a capture from the other workers of the same name."""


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


class Account(_Part):
    """How deliveries to one named subscriber stand."""

    owed: int = 0
    """How many captures it has not acknowledged."""
    missing: list[int] = []
    """The oldest 20 of those that are neither on their way nor claimed by a worker."""
    lost: list[tuple[int, int]] = []
    """The first and last sequence number of each run of captures that it will never get."""
    away_s: int = 0
    """For how long the daemon has run without a command in this name."""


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
    transaction: str | None = None
    """The label that captures get now."""
    sequence: int = 0
    """Of the last capture; 0 before the first."""
    held: list[int] = []
    """The sequence numbers that the outbox holds, apart from those that have had an `ack` without a name."""
    subscribers: dict[str, Account] | None = None
    """The named subscribers that the kiosk knows."""
    losses: dict[str, int] = {}
    """How many captures have been `expired`, `evicted` or `unacknowledged`, counted through restarts."""
    verdicts: dict[str, int] = {}
    """Captures since the start, by verdict."""
    reasons: dict[str, int] = {}
    """How often each reason for a retake has been given since the start."""
    capture_ms: Percentiles | None = None
    """From a capture's exposures until it is in the outbox, over the last 100."""
    config_hash: str | None = None
    """The same for kiosks whose settings differ only in their ids and logins."""
    calibration_hash: str | None = None
    """Null on a kiosk that has not been calibrated."""
    calibrated_at: datetime | None = None


class Event(Message):
    """Something that happened at a kiosk."""

    event: EventName
    placement_id: str | None = None
    capture_id: str | None = None
    sequence: int | None = None
    subscribers: list[str] | None = None
    """The named subscribers that were owed the capture, or the one that was `forgotten`."""
    transaction: str | None = None
    code: str | None = None
    """The fault's code, with `fault` and `recovered`; with `transaction_ended`, what ended it."""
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
    """After `resend` or `fetch`: the sequence numbers that are on their way."""


class Command(_Part):
    """What a subscriber asks of a kiosk."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    format: Literal[1] = 1
    id: str | None = Field(None, min_length=1, max_length=128)
    """Comes back in the reply. A command whose id has already acted is answered again, and not repeated."""
    action: Action
    sequence: int | None = Field(None, ge=1, lt=2**63, strict=True)
    """The capture that is meant. Without it, `resend` sends all that are held, or all owed to `name`."""
    capture_id: str | None = Field(None, max_length=128)
    """The result's `id`. With it, a command cannot touch another capture that has the same number."""
    name: str | None = Field(None, pattern=f"^{NAME_PATTERN}$")
    """The subscriber's lasting name. The kiosk holds each capture until every name has acknowledged it."""
    worker: str | None = Field(None, pattern="^[A-Za-z0-9_-]{1,32}$")
    """One of the programs that share a name. What it asks for is published under `capture/to/WORKER`."""
    transaction: str | None = Field(None, min_length=1, max_length=128, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")
    """The label of the transaction to `begin` or `end`."""

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> "Command":
        if missing := [key for key in _NEEDS.get(self.action, ()) if getattr(self, key) is None]:
            raise ValueError(f"{self.action} needs {' and '.join(missing)}")
        return self


_NEEDS = {
    "ack": ["sequence"],
    "join": ["name"],
    "leave": ["name"],
    "claim": ["name", "worker", "sequence"],
    "fetch": ["name", "worker"],
    "release": ["name", "worker"],
    "begin": ["transaction"],
}
