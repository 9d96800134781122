"""The board's temperatures and power mode. A read can hang, so they have a thread of their own."""

import re
import threading
import time
from contextlib import suppress
from pathlib import Path

EVERY_S = 5.0
THERMAL_ZONES = Path("/sys/class/thermal")
POWER_MODE = Path("/var/lib/nvpmodel/status")


class Thermometer:
    def __init__(self) -> None:
        self._stop = threading.Event()
        self._readings: dict[str, tuple[float, float]] = {}
        self.power_mode: int | None = None

    @property
    def temperatures(self) -> dict[str, float]:
        """In °C, by the zone's type. A zone that has stopped answering is left out."""
        recent = time.monotonic() - 3 * EVERY_S
        return {name: celsius for name, (celsius, at) in self._readings.copy().items() if at > recent}

    def read(self) -> None:
        with suppress(OSError):
            mode = re.search(r"pmode:(\d+)", POWER_MODE.read_text())
            self.power_mode = int(mode[1]) if mode else None
        for zone in sorted(THERMAL_ZONES.glob("thermal_zone*")):
            # The zone of a block that is switched off fails, or reads -256.
            with suppress(OSError, ValueError):
                name = (zone / "type").read_text().strip()
                with (zone / "temp").open("rb", buffering=0) as file:
                    celsius = int(file.read(32) or b"") / 1000
                if -60 < celsius < 200:
                    self._readings[name] = round(celsius, 1), time.monotonic()

    def run(self) -> None:
        self.read()
        while not self._stop.wait(EVERY_S):
            self.read()

    def stop(self) -> None:
        self._stop.set()
