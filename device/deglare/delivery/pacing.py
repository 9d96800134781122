"""Spaces out a kiosk's messages, for a broker that drops or delays whatever exceeds its rates."""

import math
import time
from dataclasses import replace

from deglare.delivery.send_queue import Outgoing
from deglare.mqtt import aws_iot, topics

_MARGIN = 1.1
"""The link can bunch messages that left evenly."""


class Pacer:
    """Without `enabled`, it holds nothing back."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._retained_at: dict[str, float] = {}
        self._free_at = 0.0

    def wait_s(self, message: Outgoing) -> float:
        """How long `message` must still wait."""
        free_at = self._free_at
        if message.retain and message.name != topics.STATUS:
            free_at = max(free_at, self._may_retain_at(message.name))
        return max(0.0, free_at - time.monotonic())

    def send(self, message: Outgoing) -> Outgoing:
        """Count `message` as sent. A status that closely follows another goes at once, but unretained."""
        if not self._enabled:
            return message
        now = time.monotonic()
        # The packet that ends a second counts in full.
        bytes_per_s = aws_iot.BYTES_PER_S - aws_iot.MAX_PACKET_BYTES
        self._free_at = now + _MARGIN * max(len(message.payload) / bytes_per_s, 1 / aws_iot.PUBLISHES_PER_S)
        if message.retain and now < self._may_retain_at(message.name):
            return replace(message, retain=False)
        if message.retain:
            self._retained_at[message.name] = now
        return message

    def _may_retain_at(self, name: str) -> float:
        return self._retained_at.get(name, -math.inf) + _MARGIN / aws_iot.RETAINED_PER_S
