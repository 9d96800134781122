"""The rig's LED banks: what is lit now, and whether they may be."""

import math
import time

from deglare.config.lights import LightsConfig
from deglare.lights.protocol import Switch
from deglare.lights.switches import camera_lines

FLICKER_FREE_HZ = 70
"""Slower strobes are visible, so the live view then uses steady light."""
_DRIVER_SETTLE_S = 0.001


class DutyLimit:
    """A leaky bucket of lit time.

    Steady light fills it in `max_duty * window_s`, and the LEDs then rest for the remainder of the window.
    Light within the limit never fills it.
    """

    def __init__(self, max_duty: float, window_s: float) -> None:
        self._max_duty = max_duty
        self._capacity_s = max_duty * (1 - max_duty) * window_s
        self._excess_s = 0.0
        self.resting = False

    def account(self, elapsed_s: float, duty: float) -> None:
        """The LEDs were lit for the share `duty` of the last `elapsed_s`."""
        self._excess_s = max(0.0, self._excess_s + (duty - self._max_duty) * elapsed_s)
        self.resting = self._excess_s > (0 if self.resting else self._capacity_s)


class Banks:
    def __init__(self, config: LightsConfig, switch: Switch) -> None:
        self._switch = switch
        self._limit = DutyLimit(config.max_duty, config.duty_window_s)
        self._duty, self._since = 0.0, time.monotonic()
        self.can_strobe = bool(camera_lines(config))
        self.all = tuple(range(len(config.banks)))
        self.lit: tuple[int, ...] = ()
        self.max_duty = config.max_duty
        limited = self.can_strobe and self.all and config.on_time_limit_ms
        self.longest_pulse_us = 1000 * config.on_time_limit_ms if limited else math.inf
        self.settle_s = 0.0 if self.can_strobe else _DRIVER_SETTLE_S
        """From switching until the light is steady. A driver that can follow a strobe needs no such time."""

    def too_long(self, exposure_us: float) -> str | None:
        """Why a lit frame cannot have this exposure."""
        if exposure_us <= self.longest_pulse_us:
            return None
        return (
            f"the LEDs are cut off after {self.longest_pulse_us / 1000:g} ms, and cannot shine "
            f"for {exposure_us / 1000:g} ms: shorten the exposure, or correct lights.on_time_limit_ms"
        )

    def light(self, banks: tuple[int, ...], strobe_duty: float | None = None) -> None:
        """Steadily; or, given the share of the time that the camera exposes, strobed where that is wired."""
        self._account()
        strobe_duty = strobe_duty if self.can_strobe else None
        self._switch.light(banks, strobed=strobe_duty is not None)
        self.lit = banks
        self._duty = (strobe_duty or 1.0) if banks else 0.0

    def resting(self) -> bool:
        """Whether the duty limit has been passed. If so, the LEDs are now off. Call it often."""
        self._account()
        if self._limit.resting and self.lit:
            self.light(())
        return self._limit.resting

    def _account(self) -> None:
        now = time.monotonic()
        self._limit.account(now - self._since, self._duty)
        self._since = now
