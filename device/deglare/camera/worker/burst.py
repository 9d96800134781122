"""Takes frames back to back: the banks are switched, and the next frame is exposed, during a readout.

The timing is only a plan. A frame is kept if its timestamp puts the whole of its exposure inside the window
in which its lights stood unchanged, so a trigger that is lost or acts late costs a retake and no more.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from deglare.camera.ipc import Setup, Shot
from deglare.camera.mains import Mains
from deglare.camera.worker.exposure_time import ExposureTime, Setting
from deglare.camera.worker.stream import Stream
from deglare.frames import Frame
from deglare.lights.banks import Banks

_GUARD_S = 0.0002
_SPIN_S = 0.0005
"""A shorter wait is not worth the risk of losing the core."""
_IN_PHASE_S, _PHASE_TRIES = 0.0004, 3
_SLACK_STEP_S, _MOST_SLACK_S, _SLACK_KEPT = 0.001, 0.008, 0.99


@dataclass
class _Window:
    shot: int
    lights: tuple[int, ...] | None
    setting: Setting
    opens: float
    closes: float = math.inf
    answered: bool = False


class Burst:
    """It needs a running, triggered stream, and a clock that knows which end of an exposure it stamps."""

    def __init__(self, stream: Stream, exposure: ExposureTime, banks: Banks, setup: Setup, mains: Mains):
        self._stream, self._clock, self._exposure = stream, stream.clock, exposure
        self._banks, self._readout_s, self._mains = banks, setup.readout_s, mains
        self._windows: list[_Window] = []
        self._first_starts: dict[float, float] = {}
        self._exposed_until = 0.0
        self._lags = False
        """Whether a new exposure time comes a frame late: chunks show it, or slack has not helped."""
        self._slack_s = 0.0
        """Added to each wait, for a camera that is slower to obey a trigger than it says."""

    def forget(self) -> None:
        """Before other shots. Until then, a frame that comes late still counts."""
        self._windows, self._first_starts = [], {}

    def take(self, shots: dict[int, Shot], timeout_s: float, check: Callable[[], None]) -> dict[int, Frame]:
        """One try at as many of these numbered shots as there are buffers for. `check` may raise."""
        stream, first, frames = self._stream, len(self._windows), dict[int, Frame]()
        losses = stream.lost + stream.incomplete
        self._clock.synchronize()
        for number, shot in shots.items():
            if len(self._windows) - first >= stream.capacity:
                break
            check()
            if self._trigger(number, shot, may_be_spare=True):
                self._trigger(number, shot, may_be_spare=False)

        def keep(frame: Frame) -> bool:
            if (window := self._window_of(frame)) and window.shot not in frames:
                frames[window.shot] = replace(
                    frame,
                    pixels=frame.pixels.copy(),
                    lights=window.lights,
                    exposure_us=frame.exposure_us or window.setting.us,
                    exposed_at=frame.exposed_at + (0 if self._clock.stamps_end else window.setting.seconds),
                )
            return True

        while not self._windows[-1].answered and stream.fetch(timeout_s, keep):
            pass
        if all(window.shot in frames for window in self._windows[first:]):
            self._slack_s *= _SLACK_KEPT
        elif stream.lost + stream.incomplete == losses:
            self._lags |= not stream.reports_exposure and self._slack_s > _MOST_SLACK_S / 2
            self._slack_s = min(_MOST_SLACK_S, self._slack_s + _SLACK_STEP_S)
        return frames

    def _trigger(self, number: int, shot: Shot, may_be_spare: bool) -> bool:
        """Says whether the frame is a spare one, which only brings a new exposure time into force."""
        (lights, exposure_us), doubt_s = shot, 2 * self._clock.error_s + _GUARD_S
        _sleep_until(self._exposed_until + doubt_s + self._slack_s)
        if self._windows:
            self._windows[-1].closes = time.monotonic()
        setting = self._exposure.set(exposure_us)
        self._banks.light(lights, setting.seconds / max(setting.seconds, self._readout_s))
        opens = time.monotonic() + self._banks.settle_s

        is_new = not (setting.in_force or (self._windows and self._windows[-1].setting is setting))
        spare = may_be_spare and is_new and (self._lags or not self._stream.reports_exposure)
        lengths_s = (setting.seconds, setting.former_s) if spare and self._lags else (setting.seconds,)
        # The sensor holds one frame, so this exposure must not end before the last is read out.
        start = max(opens, self._exposed_until + self._readout_s - min(lengths_s) + self._slack_s) + doubt_s
        _sleep_until(start)
        if not spare and exposure_us in self._first_starts:
            self._wait_for_phase(self._first_starts[exposure_us], exposure_us)
        began, triggered = self._stream.trigger()
        if not spare:
            self._first_starts.setdefault(exposure_us, began)
        self._exposed_until = triggered + max(lengths_s)
        self._windows.append(_Window(number, lights if self._banks.all else None, setting, opens))
        return spare

    def _wait_for_phase(self, like: float, exposure_us: float) -> None:
        """A busy machine may wake us too late, and then the lamp's next pulse is worth waiting for."""
        for _ in range(_PHASE_TRIES):
            start = self._mains.next_in_phase(time.monotonic(), like, exposure_us)
            _sleep_until(start)
            if time.monotonic() - start < _IN_PHASE_S:
                return

    def _window_of(self, frame: Frame) -> _Window | None:
        """The window that held all of the frame's exposure, if that was as long as was asked."""
        stamp, error_s, at_end = frame.exposed_at, self._clock.error_s, self._clock.stamps_end
        if not (opened := [window for window in self._windows if window.opens <= stamp - error_s]):
            return None
        window, setting = opened[-1], opened[-1].setting
        length_s = frame.exposure_us / 1e6 if frame.exposure_us else setting.seconds
        if at_end:
            if not (frame.exposure_us or setting.in_force):
                # It has one of two lengths, and may be the last trigger's frame unless that has come.
                is_ours = len(opened) == 1 or opened[-2].answered
                length_s = (min if is_ours else max)(setting.seconds, setting.former_s)
            if stamp - length_s - error_s < window.opens:
                return None
        window.answered = True
        if not setting.admits(frame):
            self._lags |= bool(frame.exposure_us)
            return None
        return window if stamp + (0 if at_end else length_s) + error_s <= window.closes else None


def _sleep_until(moment: float) -> None:
    if (left_s := moment - time.monotonic()) > _SPIN_S:
        time.sleep(left_s)
    while time.monotonic() < moment:
        pass
