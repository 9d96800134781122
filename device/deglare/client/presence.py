"""Whether a kiosk is there, and its last status, for programs that only look on."""

from typing import Literal

from deglare.mqtt import topics
from deglare.mqtt.messages import Status

SILENT_AFTER_S = 10.0
RETAINED_COUNTS_FOR_S = 3.0
"""A retained status can be of any age. It stands in only until a live one is due."""


class AnyStatus(Status):
    state: str  # type: ignore[assignment]  # a later release may have more
    platen: str | None = None  # type: ignore[assignment]


class Presence:
    """A retained `online` is no evidence: a broker that was itself away has published no will."""

    def __init__(self) -> None:
        self.status: AnyStatus | None = None
        self._offline = False
        self._fresh_until = 0.0

    def add(self, name: str, payload: bytes, retained: bool, now: float) -> None:
        """Take in an `availability` or a `status`. Raises ValueError if it is malformed."""
        if name == topics.AVAILABILITY:
            self._offline = payload != topics.ONLINE
            return
        is_first, self.status = self.status is None, AnyStatus.model_validate_json(payload)
        if not retained:
            self._offline, self._fresh_until = self.status.state == "stopped", now + SILENT_AFTER_S
        elif is_first:
            self._fresh_until = now + RETAINED_COUNTS_FOR_S

    def doubt(self) -> None:
        """The broker is away, so only the next live status counts."""
        self._fresh_until = 0.0

    def word(self, now: float) -> Literal["online", "offline", "silent"]:
        return "offline" if self._offline else "online" if now < self._fresh_until else "silent"
