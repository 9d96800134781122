"""The real daemon in a process of its own, measured from a subscriber's side."""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import psutil

from deglare.client import Kiosk, LiveFrame
from deglare.errors import DeglareError
from deglare.mqtt.stamp import read_stamp

DEVICE_ID = "bench"
WARM_UP_FRAMES = 5
CAPTURES = 7
BETWEEN_CAPTURES_S = 0.3
"""Less than any swap of documents takes, but enough for live frames to be back at their full rate."""
SILENCE_S = 120.0

Settings = Mapping[str, object]
"""Keys of the configuration file, such as `frames.max_fps`, and their values."""


@dataclass(frozen=True)
class Stream:
    frames: int
    fps: float
    p50_ms: float
    """From the end of the exposure until the subscriber has the frame."""
    p99_ms: float
    capture_s: float
    """From the end of a sequence until the subscriber has its image: the median of a few."""
    peak_mb: float
    """The peaks of resident memory of the daemon's processes, added up, with those captures included."""


def measure_stream(
    broker_url: str, settings: Settings, arguments: Sequence[str], engines: Path, seconds: float
) -> Stream:
    """`arguments` go to `deglare run`. The daemon shares only the folder of engines with a real one."""
    with _daemon(broker_url, settings, arguments, engines) as daemon, Kiosk(broker_url) as kiosk:
        frames = _frames(kiosk, daemon)
        for _ in range(WARM_UP_FRAMES):
            start = next(frames).received
        latencies_ms: list[float] = []
        for frame in frames:
            latencies_ms.append(1000 * (frame.received - read_stamp(frame.image).time).total_seconds())
            if (elapsed := (frame.received - start).total_seconds()) >= seconds:
                break
        captures_s = []
        for _ in range(CAPTURES):
            captures_s.append(_capture_s(kiosk))
            time.sleep(BETWEEN_CAPTURES_S)
        capture_s = float(np.median(captures_s))
        p50, p99 = np.percentile(latencies_ms, [50, 99]).tolist()
        return Stream(len(latencies_ms), len(latencies_ms) / elapsed, p50, p99, capture_s, _peak_mb(daemon))


@contextmanager
def _daemon(
    broker_url: str, settings: Settings, arguments: Sequence[str], engines: Path
) -> Iterator[subprocess.Popen]:
    with tempfile.TemporaryDirectory(prefix="deglare-bench-", dir="/dev/shm") as scratch:
        if engines.is_dir():
            Path(scratch, "engines").symlink_to(engines.absolute())
        settings = {
            **settings,
            "device.id": DEVICE_ID,
            "device.state_dir": scratch,
            "device.runtime_dir": scratch,
            "mqtt.broker": broker_url,
            "mqtt.max_packet_bytes": 16_000_000,  # as the installed broker allows
            "frames.max_fps": 1000,
            "capture.automatic": False,
            "replay.hold_s": 1e6,
        }
        config, log = Path(scratch, "deglare.toml"), Path(scratch, "log")
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())
        config.write_text("".join(lines), encoding="utf-8")
        command = [sys.executable, "-m", "deglare", "run", "--config", str(config), *arguments]
        with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as daemon:
            try:
                yield daemon
            except DeglareError as error:
                raise DeglareError(f"{error}. The daemon's log ends:\n{log.read_text()[-2000:]}") from error
            finally:
                daemon.kill()


def _frames(kiosk: Kiosk, daemon: subprocess.Popen) -> Iterator[LiveFrame]:
    heard = time.monotonic()
    while daemon.poll() is None and time.monotonic() - heard < SILENCE_S:
        for frame in kiosk.frames(timeout=2):
            heard = time.monotonic()
            yield frame
    raise DeglareError("the daemon sends no frames")


def _capture_s(kiosk: Kiosk) -> float:
    capture = kiosk.capture(timeout=SILENCE_S)
    took = datetime.now(timezone.utc) - capture.result.time
    kiosk.ack(capture)
    return took.total_seconds()


def _peak_mb(daemon: subprocess.Popen) -> float:
    """The kernel's own high-water marks, which miss no short peak."""
    family = [daemon.pid, *(child.pid for child in psutil.Process(daemon.pid).children(recursive=True))]
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in family)
    return sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))) * 1024 / 1e6
