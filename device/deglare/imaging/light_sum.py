"""Light adds up: the banks' frames together are the frame that has them all, glare and shade included.

What is left over shows that the document moved, or that the light changed.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np

from deglare.imaging.exposures import BLOCK, Exposure, Exposures
from deglare.imaging.resample import shrink

_UNEXPLAINED_AREA = 0.001
"""The share of the frame, about two words, whose detail may differ between the frames."""
_DETAIL_TOLERANCE = 0.03
_LIGHT_TOLERANCE = 0.08
_DEEPEST_DIMMING = 0.7
_CHANGED_AREA = 0.1
_BRIGHT = 30
"""The grey level from which a change of light can be measured."""
_NOISIEST = 2
"""A sensor is taken to have at most so many times the variance of an IMX250."""
_COARSE = 8
_ROUNDING = 0.05
"""Grey levels by which even a coarse mean may be off."""
_SAMPLES = np.s_[::3, ::3]


@dataclass(frozen=True)
class LightSum:
    reference: Exposure
    banks: list[Exposure]
    dark: Exposure | None

    @classmethod
    def of(cls, exposures: Exposures) -> "LightSum | None":
        """None unless the sequence has a timed frame for each of the reference's banks."""
        banks = exposures.banks_of(exposures.lit[0]) if exposures.timed else None
        return cls(exposures.lit[0], banks, exposures.dark) if banks else None

    @property
    def dimming(self) -> float:
        """How much of the banks' light the reference frame has. LEDs on one supply dim when all are lit."""
        return self._factors[0]

    @property
    def room_strength(self) -> float:
        """How much of the dark frame it takes to make up the rest. It is 1 unless the room flickers."""
        return self._factors[1]

    @property
    def room_doubt(self) -> float:
        """The error of `room_strength`. Where the room is faint, the fit can take dimming for its light."""
        banks, room = (abs(float(np.mean(each * self._usable))) for each in self._parts)
        return abs(1 - self.dimming) * banks / (room + _ROUNDING)

    @cached_property
    def shift(self) -> float:
        """In pixels: how far one frame would have to slide to leave as much detail unexplained."""
        slopes = [cv2.Sobel(self.reference.mean, -1, x, 1 - x, ksize=1)[_SAMPLES] for x in (0, 1)]
        steepness = np.square(slopes[0]) + np.square(slopes[1])
        edges = self._usable[_SAMPLES] & (steepness > 100 * self._noise)
        if not edges.any():
            return 0.0
        unexplained = max(float(np.square(self._detail[_SAMPLES][edges]).mean()) - 2 * self._noise, 0)
        return len(self.banks) * BLOCK * 2 * (unexplained / float(steepness[edges].mean())) ** 0.5

    def details_agree(self, slack_px: float = 0) -> bool:
        """False if a hand came in, the page bent or the frames are further out of line than `slack_px`."""
        frames = [self.reference, *self.banks, *filter(None, [self.dark])]
        rounding = 0.4 * sum(1 / frame.sensitivity for frame in frames)
        level = cv2.dilate(self.reference.mean, np.ones((5, 5), np.uint8))
        contrast = level - cv2.erode(self.reference.mean, np.ones((5, 5), np.uint8))
        allowed = np.maximum(_DETAIL_TOLERANCE * (level + contrast) + rounding, 5 * self._noise**0.5)
        allowed += contrast * (slack_px / BLOCK)
        return bool(np.mean(self._usable & (np.abs(self._detail) > allowed)) < _UNEXPLAINED_AREA)

    def brightness_agrees(self) -> bool:
        """False if a shadow passed, or a bank changed."""
        if not _DEEPEST_DIMMING <= self.dimming <= 1 + _LIGHT_TOLERANCE:
            return False  # No supply makes the banks brighter together than apart.
        level = self.reference.mean
        bright = self._usable & (level > _BRIGHT)
        differs = np.abs(cv2.blur(self._left_over, (7, 7))) > _LIGHT_TOLERANCE * level + len(self.banks) / 2
        return bool((differs & bright).sum() <= _CHANGED_AREA * bright.sum())

    @cached_property
    def _usable(self) -> np.ndarray:
        clipped = reduce(np.bitwise_or, (frame.clipped for frame in (self.reference, *self.banks)))
        return cv2.dilate(clipped, np.ones((9, 9), np.uint8)) == 0

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray]:
        """The banks' light and the room's, if that is steady."""
        room = self.dark.mean if self.dark else np.zeros_like(self.reference.mean)
        return reduce(np.add, (bank.mean for bank in self.banks)) - len(self.banks) * room, room

    @cached_property
    def _factors(self) -> list[float]:
        """Fitted to coarse means, since both parts have the dark frame's noise."""
        level, *coarse = (
            shrink(each * self._usable, _COARSE).ravel() for each in (self.reference.mean, *self._parts)
        )
        parts = np.array(coarse, np.float64)
        stiffness = np.eye(2) * level.size * _ROUNDING**2
        return (1 + np.linalg.solve(parts @ parts.T + stiffness, parts @ (level - sum(coarse)))).tolist()

    @cached_property
    def _left_over(self) -> np.ndarray:
        banks, room = self._parts
        return self.reference.mean - cv2.addWeighted(banks, self.dimming, room, self.room_strength, 0)

    @cached_property
    def _detail(self) -> np.ndarray:
        return self._left_over - cv2.blur(self._left_over, (7, 7))

    @cached_property
    def _noise(self) -> float:
        """The variance of `_detail` on paper."""
        level, usable = self.reference.mean[_SAMPLES], self._usable[_SAMPLES]
        paper = usable & (level >= level[usable].mean() - 1) if usable.any() else ~usable
        measured = float(np.median(np.abs(self._detail[_SAMPLES][paper])) / 0.675) ** 2
        # What moved must not pass for noise, so the sensor's own figures set a limit.
        variances = [
            each.variance(each.mean[_SAMPLES][paper]).mean() for each in (self.reference, *self.banks)
        ]
        if self.dark:
            variances.append(
                self.dark.variance(self.dark.mean[_SAMPLES][paper]).mean() * (len(self.banks) - 1) ** 2
            )
        return min(measured, _NOISIEST * float(sum(variances)) / BLOCK**2) + 1e-3
