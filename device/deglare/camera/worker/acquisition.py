"""What an open camera does: the live view, and sequences in between."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deglare.camera import metering
from deglare.camera.ipc import Setup, Shot
from deglare.camera.mains import Mains
from deglare.camera.worker.shutter import Shutter
from deglare.config.camera import CameraConfig
from deglare.frames import Frame
from deglare.lights.banks import FLICKER_FREE_HZ, Banks
from deglare.lights.protocol import LightsError

SEQUENCE_DEADLINE_S = 5
_FIRST_EXPOSURE_US = 4000
_SHORTEST_EXPOSURE_US = 20
_METER_EVERY_S = 0.2
_METERING_ROUNDS = 3
_BANK_TOLERANCE = 1.25


class Acquisition:
    def __init__(self, shutter: Shutter, banks: Banks, setup: Setup, config: CameraConfig, mains: Mains):
        if config.exposure_us and (problem := banks.too_long(config.exposure_us)):
            raise LightsError(f"camera.exposure_us: {problem}")
        self.mains, max_duty = mains, banks.max_duty
        self._shutter, self._banks, self._setup, self._config = shutter, banks, setup, config
        self._free_fps = setup.fps if config.trigger == "free" else None
        self.strobed = banks.can_strobe and (self._free_fps or 0) >= FLICKER_FREE_HZ
        self._longest_us = min(config.max_exposure_us, banks.longest_pulse_us)
        if self.strobed and max_duty < 1:  # The rest of the allowance is for sequences.
            self._longest_us = min(self._longest_us, 0.8e6 * max_duty / setup.fps)
        self.exposure_us = config.exposure_us or min(_FIRST_EXPOSURE_US, self._longest_us)
        self.black_share = 0.0
        self._bank_factor = metering.bank_factor(0, len(banks.all))
        """How much longer than all together a bank was found to need, at the last sequence."""
        self._prepared: Shot | None = None
        self._meter_at = self._trigger_at = 0.0

    @property
    def frame_period_s(self) -> float:
        return max(1 / self._setup.fps, self.exposure_us / 1e6)

    def live_turn(self, lit: bool, publish: Callable[[Frame], None]) -> bool:
        """Take one frame; says whether one came. Unless `lit` it only shows that the stream works."""
        shot = (self._banks.all if lit else (), self.exposure_us)
        if shot != self._prepared:
            self._shutter.prepare(*shot, self._free_fps, self.strobed)
            self._prepared = shot
        if not self._free_fps:
            if (wait_s := self._trigger_at - time.monotonic()) > 0:
                time.sleep(wait_s)
            self._trigger_at = time.monotonic() + 1 / self._setup.fps

        def use(frame: Frame) -> bool:
            if lit:
                publish(frame)
                self.mains.watch(frame)
                if time.monotonic() >= self._meter_at and self._shutter.is_current(frame):
                    self._meter_at = 0 if self._meter(frame) else time.monotonic() + _METER_EVERY_S
            return True

        return bool(self._shutter.next_frame(use))

    def darken(self) -> None:
        self._prepared = None
        self._banks.light(())

    def sequence(self) -> list[Frame]:
        """Every bank lit, LEDs off, then each bank alone.

        Exposures are planned from what is known, so that no frame waits for another to be measured. They are
        wrong if the room's light has changed, or a command came while paused; the frames are then retaken.
        """
        with self._taking() as take:
            frames = take(self._plan())
            if not self._replan(frames):
                return frames
            for _ in range(_METERING_ROUNDS):
                if not self._replan(take(self._plan()[:2])):
                    break
            return take(self._plan())

    def expose(self, shots: list[Shot]) -> list[Frame]:
        with self._taking() as take:
            return take(shots)

    @contextmanager
    def _taking(self) -> Iterator[Callable[[list[Shot]], list[Frame]]]:
        deadline = time.monotonic() + SEQUENCE_DEADLINE_S
        try:
            yield lambda shots: self._shutter.take(shots, deadline)
        finally:
            self.darken()

    def _plan(self) -> list[Shot]:
        every, longest_us = self._banks.all, self._banks.longest_pulse_us
        if len(every) < 2:
            return [(every, self.exposure_us)] + [((), self.exposure_us)] * len(every)
        bank_us = self.mains.whole_pulses(min(self.exposure_us * self._bank_factor, longest_us), longest_us)
        # Under a flickering lamp, only a dark frame that is exposed like the banks' holds the same light.
        dark_us = bank_us if self.mains.hz else self.exposure_us
        return [(every, self.exposure_us), ((), dark_us), *(((bank,), bank_us) for bank in every)]

    def _replan(self, frames: list[Frame]) -> bool:
        """From the lit and the dark frame. Says whether the plan was too far off."""
        planned = self._bank_factor
        if len(self._banks.all) > 1:
            lit, dark = (
                float(metering.sample(frame.pixels, self.black_share).mean()) / (frame.exposure_us or 1)
                for frame in frames[:2]
            )
            self._bank_factor = metering.bank_factor(dark / lit if lit else 0, len(self._banks.all))
        fits = 1 / _BANK_TOLERANCE < self._bank_factor / planned < _BANK_TOLERANCE
        return self._meter(frames[0]) or not fits

    def _meter(self, frame: Frame) -> bool:
        """Says whether the exposure had to change."""
        if self._config.exposure_us or frame.exposure_us is None:
            return False
        level = metering.paper_level(metering.sample(frame.pixels, self.black_share))
        wanted_us = self.exposure_us * metering.correction(level, self._config.paper_level)
        before_us = self.exposure_us
        self.exposure_us = min(self._longest_us, max(_SHORTEST_EXPOSURE_US, wanted_us))
        return self.exposure_us != before_us
