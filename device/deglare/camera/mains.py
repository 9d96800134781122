"""Finds whether the room's lamps flicker, and at which mains frequency, from the live frames."""

import math

import numpy as np

from deglare.frames import Frame

_WINDOW = 32
"""Frames in one measurement: under half a second at full rate, in which the mains keep their phase."""
_SAMPLE_ROWS = 32
_FAINTEST = 0.002
"""The ripple, as a share of the frame's brightness, below which a lamp does no harm."""
_EXPLAINED = 0.75
"""The share of the brightness's variance that one frequency must explain. The other must explain little."""
_EVEN_PHASES = 0.3
_SHORTEST, _LONGEST = 0.65, 1.15
"""How far an exposure may be changed to hold whole pulses. Shorter adds noise, and longer may clip."""


class Mains:
    def __init__(self, configured_hz: int | None) -> None:
        self.hz = self._configured_hz = configured_hz
        """None until flicker has been seen. It is kept when the lamps go out."""
        self._exposure_us: float | None = None
        self._levels: list[tuple[float, float]] = []

    @property
    def pulse_us(self) -> float | None:
        """A lamp pulses in each half of the mains' period."""
        return 1e6 / (2 * self.hz) if self.hz else None

    def watch(self, frame: Frame) -> None:
        if self._configured_hz:
            return
        if frame.exposure_us != self._exposure_us:
            self._exposure_us, self._levels = frame.exposure_us, []
        step = len(frame.pixels) // _SAMPLE_ROWS | 1
        self._levels.append((frame.exposed_at, float(frame.pixels[::step, ::step].mean())))
        if len(self._levels) == _WINDOW:
            times, levels = np.transpose(self._levels)
            self._levels = []
            shares = {hz: _explained(times, levels, 2 * hz) for hz in (50, 60)}
            worse, better = sorted(shares, key=shares.__getitem__)
            if shares[better] > _EXPLAINED and shares[worse] < 1 - _EXPLAINED:
                self.hz = better

    def whole_pulses(self, exposure_us: float, longest_us: float) -> float:
        """A nearby exposure that holds whole pulses, and so the same light at any moment; else this one."""
        if not (pulse_us := self.pulse_us):
            return exposure_us
        whole_us = min(_LONGEST * exposure_us, longest_us) // pulse_us * pulse_us
        return whole_us if whole_us >= _SHORTEST * exposure_us else exposure_us

    def next_in_phase(self, earliest: float, like: float, exposure_us: float) -> float:
        """When an exposure must start to hold as much of the lamps' light as one that started at `like`."""
        if not (pulse_us := self.pulse_us) or abs(math.remainder(exposure_us, pulse_us)) < 0.01 * pulse_us:
            return earliest
        return earliest + (like - earliest) % (pulse_us / 1e6)


def _explained(times: np.ndarray, levels: np.ndarray, hz: float) -> float:
    """The share of the levels' variance that a ripple of this frequency explains."""
    phases, ripple = np.exp(2j * np.pi * hz * times), levels - levels.mean()
    # At a frame rate that divides the frequency, every frame meets the ripple at one phase.
    if abs(phases.mean()) > _EVEN_PHASES or ripple.std() <= _FAINTEST * levels.mean():
        return 0.0
    return float(2 * abs(np.mean(ripple * phases)) ** 2 / ripple.var())
