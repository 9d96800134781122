"""Matches each cleaned frame with the raw frame of the same exposure, for the slider."""

import io
import json
from collections import deque
from dataclasses import dataclass, field
from uuid import uuid4

from PIL import Image

from deglare.mqtt.stamp import read_stamp

PATIENCE = 5
"""After this many cleaned frames in a row without a match, they are shown alone."""


@dataclass(frozen=True)
class Pair:
    cleaned: bytes
    raw: bytes
    """Empty while the kiosk sends no raw frames."""
    name: str = field(default_factory=lambda: uuid4().hex)

    @property
    def exposure(self) -> str:
        """What the kiosk measured on the raw frame, as one line of JSON; `null` if nothing."""
        if not self.raw:
            return "null"
        with Image.open(io.BytesIO(self.raw), formats=["JPEG"]) as header:
            return json.dumps(json.loads(header.info["comment"]).get("exposure"))


class Pairing:
    def __init__(self) -> None:
        self.newest: Pair | None = None
        self._unmatched: deque[tuple[object, bool, bytes]] = deque(maxlen=6)
        self._misses = PATIENCE

    def add(self, jpeg: bytes, is_raw: bool) -> None:
        exposure = read_stamp(jpeg).id
        other = next((data for *key, data in self._unmatched if key == [exposure, not is_raw]), None)
        self._unmatched.append((exposure, is_raw, jpeg))
        if other:
            self._misses = 0
            self.newest = Pair(other, jpeg) if is_raw else Pair(jpeg, other)
        elif not is_raw:
            self._misses += 1
            if self._misses > PATIENCE:
                self.newest = Pair(jpeg, b"")
