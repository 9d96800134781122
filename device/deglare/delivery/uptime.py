"""Measures time across restarts without the calendar, which jumps when a board learns the date."""

import time
from functools import cache
from pathlib import Path

from pydantic import BaseModel


@cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Moment(BaseModel):
    boot: str
    uptime_s: float

    @classmethod
    def now(cls) -> "Moment":
        return cls(boot=boot_id(), uptime_s=time.monotonic())

    def elapsed_s(self) -> float:
        """The time since then. After a reboot, only the time since that is certain, so only that counts."""
        return max(0.0, time.monotonic() - (self.uptime_s if self.boot == boot_id() else 0.0))
