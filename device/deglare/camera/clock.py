"""The camera's clock, which tells whether a frame was exposed before or after something that we did."""

import time

from deglare.camera.nodes import Nodes


class DeviceClock:
    """USB3 Vision counts in nanoseconds. We rely on that only after a frame has borne it out."""

    def __init__(self, nodes: Nodes, transport: str) -> None:
        self._nodes = nodes
        self._on_trial = transport == "U3V" and nodes.has("TimestampLatch")
        self._offset_s = 0.0
        self._started = self.read() if self._on_trial else 0
        self.trusted = False

    def read(self) -> int:
        self._nodes.execute("TimestampLatch")
        host_s = time.monotonic()
        device_ns = self._nodes.get("TimestampLatchValue")
        self._offset_s = host_s - device_ns / 1e9
        return device_ns

    def try_on(self, timestamp: int | None) -> None:
        """The first frame's timestamp must lie between our readings from before and after it."""
        if self._on_trial:
            self._on_trial = False
            self.trusted = timestamp is not None and self._started <= timestamp <= self.read()

    def to_host(self, timestamp: int) -> float:
        """On the scale of `time.monotonic()`; just now, if the camera cannot tell."""
        now = time.monotonic()
        return min(now, timestamp / 1e9 + self._offset_s) if self.trusted else now
