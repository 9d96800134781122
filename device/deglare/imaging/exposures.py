"""A sequence's frames on one scale, measured in blocks of 4×4 pixels so that they can be compared."""

from dataclasses import dataclass

import cv2
import numpy as np

from deglare.frames import Floats, Frame, FrameSequence, Grey
from deglare.imaging.levels import CLIPPED, to_levels
from deglare.parallel import in_parallel

BLOCK = 4
"""Pixels along a block's side. Every map in fusion has one value for each block."""

_SHOT_NOISE = 0.03
"""A pixel's variance for each grey level, near that of an IMX250MZR at 0 dB."""
_READ_NOISE = 0.3


@dataclass(frozen=True, eq=False)
class Exposure:
    levels: np.ndarray
    """Full size, in whole blocks; 0 is no light and 255 is clipped."""
    lights: frozenset[int] | None
    sensitivity: float
    """Exposure time and gain, against the reference frame's. Levels divided by it are comparable."""
    gain: float
    """The sensor's own, where 0 dB is 1."""
    mean: Floats
    """Each block's intensity, divided by the sensitivity."""
    polarized: Floats
    """(rows, columns, 2), on the same scale: how the block's columns alternate, and how its rows do.

    They are the Stokes parameters S1 and S2, turned by 45°. Sharp print adds to them, alike in every frame.
    """
    clipped: Grey
    """1 for each block with a clipped pixel."""

    @classmethod
    def measure(
        cls, levels: np.ndarray, lights: frozenset[int] | None, sensitivity: float, gain: float
    ) -> "Exposure":
        rows = [levels[row::BLOCK] for row in range(BLOCK)]
        shape = (len(rows[0]), levels.shape[1] // BLOCK)
        even, odd = (cv2.add(rows[row], rows[row + 2], dtype=cv2.CV_32F) for row in (0, 1))
        weights = np.array([[1, 1], [1, -1], [1, 1], [1, -1]], np.float32) / np.float32(
            BLOCK**2 * sensitivity
        )
        even, odd = ((each.reshape(-1, BLOCK) @ weights).reshape(*shape, 2) for each in (even, odd))
        mean, polarized = np.add(even[..., 0], odd[..., 0]), np.empty(even.shape, np.float32)
        np.add(even[..., 1], odd[..., 1], out=polarized[..., 0])
        np.subtract(even[..., 0], odd[..., 0], out=polarized[..., 1])
        brightest = np.maximum(np.maximum(rows[0], rows[1]), np.maximum(rows[2], rows[3]))
        clipped = (brightest >= CLIPPED).view(np.uint32) != 0  # four columns at a time
        return cls(levels, lights, sensitivity, gain, mean, polarized, clipped.view(np.uint8))

    @property
    def grey(self) -> Grey:
        return np.asarray(cv2.convertScaleAbs(self.levels), np.uint8)

    def variance(self, mean: np.ndarray) -> np.ndarray:
        """The noise of one pixel in blocks of this `mean`, on the same scale."""
        return mean * (_SHOT_NOISE * self.gain / self.sensitivity) + _READ_NOISE / self.sensitivity**2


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
        dark = [f for f in sequence.frames if f.lights == () != reference.lights][:1]
        timed = all(f.exposure_us for f in sequence.frames)

        def measure(frame: Frame) -> Exposure:
            gain = 10 ** (frame.gain_db / 20)
            time = (frame.exposure_us or 1) / (reference.exposure_us or 1) if timed else 1
            levels = _whole_blocks(to_levels(frame.pixels, sequence.sensor, sequence.calibration))
            sensitivity = time * gain / 10 ** (reference.gain_db / 20)
            return Exposure.measure(levels, frozenset(frame.lights or ()) or None, sensitivity, gain)

        measured = in_parallel(measure, lit + dark)
        return cls(measured[: len(lit)], measured[-1] if dark else None, timed)

    def banks_of(self, exposure: Exposure) -> list[Exposure] | None:
        """The frames, one for each of its banks alone, whose light adds up to this frame's."""
        if not exposure.lights:
            return None
        alone = {e.lights: e for e in self.lit}
        parts = [alone.get(frozenset({bank})) for bank in sorted(exposure.lights)]
        found = [part for part in parts if part is not None and part is not exposure]
        return found if len(found) == len(parts) else None

    @property
    def sources(self) -> list[Exposure]:
        """The lit frames that are not the sum of others."""
        return [exposure for exposure in self.lit if self.banks_of(exposure) is None]


def _whole_blocks(levels: np.ndarray) -> np.ndarray:
    """Mirroring about the last pixel keeps the pattern of angles."""
    down, across = (-side % BLOCK for side in levels.shape)
    if not (down or across):
        return np.ascontiguousarray(levels)
    return cv2.copyMakeBorder(levels, 0, down, 0, across, cv2.BORDER_REFLECT_101)
