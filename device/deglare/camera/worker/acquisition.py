"""What an open camera does: the live view, and sequences in between."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deglare.camera import metering
from deglare.camera.ipc import Setup, Shot
from deglare.camera.worker.shutter import Shutter
from deglare.config.camera import CameraConfig
from deglare.frames import Frame
from deglare.lights.banks import FLICKER_FREE_HZ, Banks

SEQUENCE_DEADLINE_S = 5
_FIRST_EXPOSURE_US = 4000
_SHORTEST_EXPOSURE_US = 20
_METER_EVERY_S = 0.2


class Acquisition:
    def __init__(self, shutter: Shutter, banks: Banks, setup: Setup, config: CameraConfig, max_duty: float):
        self._shutter, self._banks, self._setup, self._config = shutter, banks, setup, config
        self._free_fps = setup.fps if config.trigger == "free" else None
        self.strobed = banks.can_strobe and (self._free_fps or 0) >= FLICKER_FREE_HZ
        self._longest_us = config.max_exposure_us
        if self.strobed and max_duty < 1:  # The rest of the allowance is for sequences.
            self._longest_us = min(self._longest_us, 0.8e6 * max_duty / setup.fps)
        self.exposure_us = config.exposure_us or min(_FIRST_EXPOSURE_US, self._longest_us)
        self.black_share = 0.0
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
                if time.monotonic() >= self._meter_at and self._shutter.is_current(frame):
                    self._meter_at = 0 if self._meter(frame) else time.monotonic() + _METER_EVERY_S
            return True

        return bool(self._shutter.next_frame(use))

    def darken(self) -> None:
        self._prepared = None
        self._banks.light(())

    def sequence(self) -> list[Frame]:
        """Every bank lit, LEDs off, then each bank alone."""
        every = self._banks.all
        with self._taking() as take:
            lit = take(every, self.exposure_us)
            for _ in range(4):  # A command may come before the live view has settled, or while paused.
                if not self._meter(lit):
                    break
                lit = take(every, self.exposure_us)
            frames = [lit, take((), self.exposure_us)] if every else [lit]
            if len(every) > 1:
                samples = [metering.sample(frame.pixels, self.black_share) for frame in frames]
                longer_us = self.exposure_us * metering.bank_factor(samples[0], samples[1], len(every))
                frames += [take((bank,), longer_us) for bank in every]
            return frames

    def expose(self, shots: list[Shot]) -> list[Frame]:
        with self._taking() as take:
            return [take(*shot) for shot in shots]

    @contextmanager
    def _taking(self) -> Iterator[Callable[[tuple[int, ...], float], Frame]]:
        deadline = time.monotonic() + SEQUENCE_DEADLINE_S
        try:
            yield lambda lights, exposure_us: self._shutter.take(lights, exposure_us, deadline)
        finally:
            self.darken()

    def _meter(self, frame: Frame) -> bool:
        """Says whether the exposure had to change."""
        if self._config.exposure_us or frame.exposure_us is None:
            return False
        level = metering.paper_level(metering.sample(frame.pixels, self.black_share))
        wanted_us = self.exposure_us * metering.correction(level, self._config.paper_level)
        before_us = self.exposure_us
        self.exposure_us = min(self._longest_us, max(_SHORTEST_EXPOSURE_US, wanted_us))
        return self.exposure_us != before_us
