"""A sequence's frames on one scale, ready to be compared."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from deglare.frames import Floats, Frame, FrameSequence, Grey
from deglare.imaging.levels import CLIPPED, to_levels
from deglare.imaging.mosaic import cell_max, cell_min, whole_cells
from deglare.imaging.resample import shrink


@dataclass(frozen=True, eq=False)
class Exposure:
    levels: np.ndarray
    """Full size, in whole cells; 0 is no light and 255 is clipped."""
    lights: frozenset[int] | None
    sensitivity: float
    """Exposure time and gain, against the reference frame's. Levels divided by it are comparable."""
    gain: float

    @cached_property
    def mean(self) -> Floats:
        """Each cell's intensity, divided by the sensitivity."""
        cells = cv2.resize(self.levels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return np.multiply(cells, 1 / self.sensitivity, dtype=np.float32)

    @property
    def grey(self) -> Grey:
        return np.asarray(cv2.convertScaleAbs(self.levels), np.uint8)

    @cached_property
    def darkest(self) -> np.ndarray:
        return cell_min(self.levels)

    @cached_property
    def clipped(self) -> Grey:
        """1 for each cell with a clipped pixel."""
        return (cell_max(self.levels) >= CLIPPED).view(np.uint8)


@dataclass(frozen=True)
class Exposures:
    lit: list[Exposure]
    """The first is the sequence's reference frame."""
    dark: Exposure | None
    timed: bool
    """Whether every frame states its exposure time."""

    @classmethod
    def of(cls, sequence: FrameSequence) -> "Exposures":
        reference = sequence.reference
        lit = [reference, *(f for f in sequence.frames if f.lights != () and f is not reference)]
        # A reference without lights means that the room alone lit every frame.
        dark = next((f for f in sequence.frames if f.lights == () != reference.lights), None)
        timed = all(f.exposure_us for f in sequence.frames)

        def expose(frame: Frame) -> Exposure:
            gain = 10 ** ((frame.gain_db - lit[0].gain_db) / 20)
            time = (frame.exposure_us or 1) / (lit[0].exposure_us or 1) if timed else 1
            levels = whole_cells(to_levels(frame.pixels, sequence.sensor, sequence.calibration))
            return Exposure(levels, frozenset(frame.lights) if frame.lights else None, time * gain, gain)

        return cls([expose(frame) for frame in lit], expose(dark) if dark else None, timed)

    def banks_of(self, exposure: Exposure) -> list[Exposure] | None:
        """The frames, one for each of its banks alone, whose light adds up to this frame's."""
        if not exposure.lights:
            return None
        alone = {e.lights: e for e in self.lit}
        parts = [alone.get(frozenset({bank})) for bank in sorted(exposure.lights)]
        found = [part for part in parts if part is not None and part is not exposure]
        return found if len(found) == len(parts) else None

    def light_sum(self, factor: int) -> "LightSum | None":
        """The reference beside the sum of its banks' frames, shrunk by `factor`. None without them."""
        if not (banks := self.banks_of(self.lit[0])):
            return None
        frames = [self.lit[0], *banks, *filter(None, [self.dark])]
        level = shrink(self.lit[0].mean, factor)
        room = shrink(self.dark.mean, factor) if self.dark else np.zeros_like(level)
        summed = shrink(np.add.reduce([bank.mean for bank in banks]), factor) - len(banks) * room
        clipped = shrink(np.maximum.reduce([frame.clipped for frame in frames]), factor)
        return LightSum(level, summed, room, clipped, banks)


@dataclass(frozen=True)
class LightSum:
    """Light adds up: if nothing changed meanwhile, `level` is `banks` plus `room`, glare included."""

    level: Floats
    banks: Floats
    room: Floats
    clipped: Floats
    parts: list[Exposure]
