"""Counts the captures since the daemon started, for `status`."""

from collections import Counter, deque
from typing import Any

import numpy as np

from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.messages import Percentiles, now

TIMED = 100


class Tally:
    def __init__(self) -> None:
        self._verdicts: Counter[str] = Counter(ok=0, retake=0)
        self._reasons: Counter[str] = Counter()
        self._times_ms: deque[float] = deque(maxlen=TIMED)

    def add(self, result: CaptureResult) -> None:
        self._verdicts[result.verdict] += 1
        self._reasons.update(result.reasons)
        if 0 <= (seconds := (now() - result.time).total_seconds()) < 3600:  # or the clock has stepped
            self._times_ms.append(1000 * seconds)

    def readings(self) -> dict[str, Any]:
        readings: dict[str, Any] = {"verdicts": dict(self._verdicts), "reasons": dict(self._reasons)}
        if self._times_ms:
            p50, p99 = np.percentile(self._times_ms, (50, 99)).round(1)
            readings["capture_ms"] = Percentiles(p50=p50, p99=p99)
        return readings
