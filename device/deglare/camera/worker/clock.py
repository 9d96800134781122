"""The camera's clock, which tells whether a frame was exposed before or after a change of light."""

import time

from deglare.camera.worker.nodes import Nodes

_LATCHED = ("TimestampLatchValue", "Timestamp")
"""Older firmware has only the second."""
_PRECISE_S = 0.0002
_PROMPT_S = 0.002
_SHORTEST_TO_TELL_S = 0.001
_AGREEING = 3


class DeviceClock:
    """USB3 Vision counts in nanoseconds. We rely on that only after a frame has borne it out."""

    def __init__(self, nodes: Nodes, transport: str) -> None:
        self._nodes = nodes
        self._latched = next(filter(nodes.has, _LATCHED), "")
        self._on_trial = transport == "U3V" and nodes.has("TimestampLatch") and bool(self._latched)
        self._offset_s = self.error_s = 0.0
        self._started = self.read() if self._on_trial else 0
        self._ends_seen = 0
        self.trusted = False
        self.stamps_end: bool | None = None
        """Whether a frame is dated by its exposure's end or by its start. None until frames have shown it."""

    def read(self) -> int:
        before_s = time.monotonic()
        self._nodes.execute("TimestampLatch")
        self.error_s = (time.monotonic() - before_s) / 2
        device_ns = self._nodes.get(self._latched)
        self._offset_s = before_s + self.error_s - device_ns / 1e9
        return device_ns

    def synchronize(self) -> None:
        """The two clocks drift apart. A reading that was held up is taken again."""
        for _ in range(3 if self.trusted else 0):
            self.read()
            if self.error_s < _PRECISE_S:
                break

    def try_on(self, timestamp: int | None) -> None:
        """The first frame's timestamp must lie between our readings from before and after it."""
        if self._on_trial:
            self._on_trial = False
            self.trusted = timestamp is not None and self._started <= timestamp <= self.read()

    def to_host(self, timestamp: int) -> float:
        """On the scale of `time.monotonic()`, within `error_s`; just now, if the camera cannot tell."""
        now = time.monotonic()
        return min(now, timestamp / 1e9 + self._offset_s) if self.trusted else now

    def learn(self, stamp: float, triggered: tuple[float, float], exposure_s: float) -> None:
        """From a frame of the idle sensor, which was triggered between two moments.

        Only a start can be dated before the exposure is over. But a start that came late looks like an end,
        so that takes several frames in a row.
        """
        first, last = triggered[0] - self.error_s, triggered[1] + self.error_s
        if not self.trusted or self.stamps_end is not None or exposure_s < _SHORTEST_TO_TELL_S:
            return
        if stamp < first + 0.9 * exposure_s:
            self.stamps_end = False
        elif last - first < exposure_s / 2:
            prompt = stamp < last + exposure_s + _PROMPT_S
            self._ends_seen = self._ends_seen + 1 if prompt else 0
            self.stamps_end = self._ends_seen >= _AGREEING or None
