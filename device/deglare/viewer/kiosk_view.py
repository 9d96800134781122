"""What the viewer remembers of one kiosk. It is all in memory, and bounded."""

from collections import deque
from typing import Any

from deglare.client.presence import Presence
from deglare.client.received import ReceivedCapture
from deglare.mqtt.messages import Event
from deglare.viewer.pairing import Pairing

CAPTURES_SHOWN = 8
CAPTURES_KEPT_S = 15 * 60
"""A viewer that is left running must not become an archive of identity papers."""


class _AnyEvent(Event):
    event: str  # type: ignore[assignment]  # a later release may have more


class KioskView:
    def __init__(self) -> None:
        self.live: Pairing | None = None
        """None unless a page is showing this kiosk."""
        self.watched_at = 0.0
        self.previewed_at = 0.0
        self.presence = Presence()
        self._events: deque[Event] = deque(maxlen=6)
        self._captures: deque[tuple[float, ReceivedCapture]] = deque(maxlen=CAPTURES_SHOWN)

    def add_event(self, payload: bytes) -> None:
        self._events.appendleft(_AnyEvent.model_validate_json(payload))

    def add_capture(self, capture: ReceivedCapture, now: float) -> None:
        self._captures.appendleft((now, capture))

    def forget_old_captures(self, now: float) -> None:
        while self._captures and now - self._captures[-1][0] > CAPTURES_KEPT_S:
            self._captures.pop()

    def find_capture(self, sha256: str) -> ReceivedCapture | None:
        return next((each for _, each in self._captures if each.result.sha256 == sha256), None)

    def describe(self, now: float) -> dict[str, Any]:
        return {
            "presence": self.presence.word(now),
            "status": self.presence.status,
            "events": list(self._events),
            "captures": [capture.result for _, capture in self._captures],
        }
