"""The `status` message: gathering its readings, and publishing it each second and at each change of state."""

import threading
import time
from collections import deque
from importlib.metadata import version
from typing import Any

import numpy as np

from deglare.camera.protocol import CameraHealth
from deglare.daemon.faults import Faults
from deglare.daemon.supervision import notify
from deglare.daemon.thermometer import Thermometer
from deglare.delivery.fingerprints import Fingerprints
from deglare.delivery.send_queue import SendQueue
from deglare.delivery.subscribers import Subscribers
from deglare.frames import Frame
from deglare.mqtt.messages import Percentiles, Problem, Status

EVERY_S = 1.0
WINDOW_S = 5.0
_URGENT = ("state", "sequence", "placement_id", "model", "platen", "transaction")
_NO_FRAMES_AFTER_S = 2.0


class Meter:
    """Counts live frames, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._sent: deque[tuple[float, float, float]] = deque(maxlen=5000)
        self.dropped = 0

    def drop(self) -> None:
        with self._lock:
            self.dropped += 1

    def sent(self, exposed_at: float, model_s: float) -> None:
        with self._lock:
            now = time.monotonic()
            self._sent.append((now, 1000 * (now - exposed_at), 1000 * model_s))

    def readings(self) -> dict[str, Any]:
        with self._lock:
            now = time.monotonic()
            while self._sent and self._sent[0][0] < now - WINDOW_S:
                self._sent.popleft()
            if not self._sent:
                return {}
            _, latency_ms, model_ms = np.array(self._sent).T
        p50, p99 = np.percentile(latency_ms, (50, 99)).round(1)
        return {
            "fps": round(len(latency_ms) / min(WINDOW_S, now - self._began), 1),
            "latency_ms": Percentiles(p50=p50, p99=p99),
            "model_ms": round(float(np.median(model_ms)), 1),
        }


class Reporter:
    """Has a thread of its own, so that subscribers hear from a kiosk that is building an engine."""

    def __init__(
        self,
        queue: SendQueue,
        faults: Faults,
        subscribers: Subscribers,
        meter: Meter,
        thermometer: Thermometer,
        fingerprints: Fingerprints,
    ) -> None:
        self._queue, self._meter, self._thermometer = queue, meter, thermometer
        self._faults, self._subscribers, self._fingerprints = faults, subscribers, fingerprints
        self._fields: dict[str, Any] = {"state": "starting", "version": version("deglare")}
        self._camera = CameraHealth()
        self._began = time.monotonic()
        self._frame_at = -_NO_FRAMES_AFTER_S
        self._changed, self._lock = threading.Event(), threading.Lock()

    def note(self, **fields: object) -> None:
        """Set fields of `Status`, from any thread."""
        with self._lock:
            urgent = any(key in _URGENT and self._fields.get(key) != value for key, value in fields.items())
            self._fields = self._fields | fields
        if urgent:
            self._changed.set()

    def note_camera(self, health: CameraHealth, frame: Frame | None, paused: bool, capturing: bool) -> None:
        self._camera = health
        self._faults.report(
            "camera", Problem(code=health.fault, message=health.message) if health.fault else None
        )
        if frame:
            self._frame_at = time.monotonic()
            self.note(
                frame_size=frame.pixels.shape[::-1], exposure_us=frame.exposure_us, gain_db=frame.gain_db
            )
        quiet = time.monotonic() - self._frame_at > _NO_FRAMES_AFTER_S
        waiting = quiet and (health.fault or "frame_size" not in self._fields)
        state = "paused" if paused else "waiting" if waiting else "capturing" if capturing else "running"
        self.note(state=state, **({"platen": None} if paused or waiting else {}))

    def status(self) -> Status:
        temperatures = dict(self._thermometer.temperatures)
        if self._camera.temperature_c is not None:
            temperatures["camera"] = round(self._camera.temperature_c, 1)
        return Status(
            **self._fields,
            **self._meter.readings(),
            uptime_s=round(time.monotonic() - self._began, 1),
            dropped=self._camera.dropped + self._meter.dropped,
            temperatures=temperatures,
            power_mode=self._thermometer.power_mode,
            faults=self._faults.current,
            **self._subscribers.readings(),
            **self._fingerprints.readings(),
        )

    def run(self) -> None:
        said = ""
        while True:
            self._changed.clear()
            self._subscribers.tend()  # also while there is no broker
            status = self.status()
            self._queue.status(status)
            summary = "; ".join([status.state, *(fault.message for fault in status.faults)])
            if summary != said:
                notify("STATUS=" + " ".join((said := summary).split()))
            if status.state == "stopped":
                return
            self._changed.wait(EVERY_S)

    def stop(self) -> None:
        self.note(state="stopped", platen=None)
