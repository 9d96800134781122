"""A frame's print, apart from its paper, with as little glare as can be had in a few milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from deglare.frames import Floats, Grey
from deglare.placement.masks import exceeds, grown, square

INKED = 64
"""Of 255, the contrast from which a pixel is print."""

_LARGEST_WIDTH = 1600
"""A wider frame is halved."""
_STROKE = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
"""Wider than any stroke of an entry, and round, so that a turned page has the same ink."""
_VEILED = 0.2
"""The polarized light, over the paper's, from which only a cell's darkest pixel is trusted."""
_HEAVIER = 0.2
_SCREEN = 0.4
"""Where the darkest pixels of a broad area hold less than this share of the light, it is a screen."""
_DARKEST_PAPER = 0.3
"""As a share of white. Contrast is measured against at least this much, so that noise is no ink."""
_NOISY_LEVEL = 24
_GLINT_PX = 31
_GLARE = 1.12
"""How much lighter than the paper around it."""
_PAPER_AROUND = (0.9, 1.15)
"""As shares of white. Light print on a dark ground stands out as a glint does, but is only white."""
_FEWEST_MARKS = 12
_MARK_AREA = (4, 600)


@dataclass(frozen=True)
class Marks:
    """Maps at about 100 dpi. A mask is 255 where it holds."""

    ink: Grey
    """How much darker than the paper each pixel is, out of 255."""
    possible_ink: Grey
    """The most that it may be, where glare leaves a doubt."""
    paper: Grey
    """The image without its print."""
    white: float
    """The paper's usual level."""
    glare: Grey
    """Where the print is seen through any glare, or between glints."""

    def warped(self, places: Floats) -> "Marks":
        whole, fraction = cv2.convertMaps(places, None, cv2.CV_16SC2)  # type: ignore[call-overload]
        inks = cv2.remap(cv2.merge([self.ink, self.possible_ink]), whole, fraction, cv2.INTER_CUBIC)
        rest = cv2.remap(cv2.merge([self.paper, self.glare]), whole, fraction, cv2.INTER_NEAREST)
        maps: list[Grey] = [np.asarray(each) for each in (*cv2.split(inks), *cv2.split(rest))]
        return Marks(maps[0], maps[1], maps[2], self.white, maps[3])

    def has_print(self, within: Grey | None = None) -> bool:
        """Print is many small marks. A hand shows a few long ones, between its fingers."""
        inked = self.ink > INKED
        if within is not None:
            inked &= cv2.resize(within, inked.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        areas = cv2.connectedComponentsWithStats(inked.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        return bool(np.count_nonzero((areas >= _MARK_AREA[0]) & (areas <= _MARK_AREA[1])) >= _FEWEST_MARKS)


def frame_marks(frame: Grey) -> Marks:
    image, veiled = _without_polarized(frame)
    paper: Grey = np.asarray(cv2.morphologyEx(image, cv2.MORPH_CLOSE, _STROKE))
    samples = paper[::4, ::4]
    white = max(float(np.median(samples[samples >= _top(paper) / 3])), 1.0)
    floor = np.uint8(max(round(_DARKEST_PAPER * white), _NOISY_LEVEL))
    ink: Grey = np.asarray(cv2.divide(cv2.subtract(paper, image), np.maximum(paper, floor), scale=255))
    dimmest, lightest = (min(round(share * white), 255) for share in _PAPER_AROUND)
    around = cv2.morphologyEx(paper, cv2.MORPH_OPEN, square(_GLINT_PX)).clip(dimmest, lightest)
    glare = veiled | exceeds(paper, cv2.convertScaleAbs(around, alpha=_GLARE))
    # The darkest pixel of each cell misses some thin strokes, and makes others heavier than they are.
    veiled = grown(veiled, 2)
    sure_ink = cv2.subtract(ink, cv2.convertScaleAbs(ink & veiled, alpha=_HEAVIER))
    return Marks(np.asarray(sure_ink), np.maximum(ink, grown(ink, 1) & veiled), paper, white, glare)


def bank_marks(frames: Sequence[Grey], all_lit: Marks) -> Marks:
    """Each place as the banks without glare or shadow there show it."""
    banks = [frame_marks(frame) for frame in frames]
    flaws = [  # a shadow is worse than glare
        grown((bank.glare & 1) | (~exceeds(bank.paper, _DARKEST_PAPER * bank.white) & 2), 3) for bank in banks
    ]
    least = np.minimum.reduce(flaws)
    # A glint fades ink, and the paper between two glints looks like ink. Print shows under every bank.
    ink = np.minimum.reduce(
        [bank.ink | exceeds(flaw, least) for bank, flaw in zip(banks, flaws, strict=True)]
    )
    possible_ink = np.maximum.reduce([bank.ink for bank in banks])
    glare = all_lit.glare & ((least & 1) * np.uint8(255))
    paper = np.minimum(all_lit.paper, glare | np.uint8(all_lit.white))
    return Marks(ink, possible_ink, paper, all_lit.white, glare)


def _without_polarized(frame: Grey) -> tuple[Grey, Grey]:
    """The frame less its polarized light, and where there was much of it."""
    # Every 2×2 window holds all four angles, so neither image depends on where the cells begin.
    mean, darkest = _smoothed(cv2.blur(frame, (2, 2))), _smoothed(cv2.erode(frame, square(2)))
    paper, lit_paper = (cv2.morphologyEx(each, cv2.MORPH_CLOSE, square(11)) for each in (darkest, mean))
    polarized = cv2.subtract(lit_paper, paper)
    # At an edge the darkest pixel is darker than the mean without any polarization.
    veil = cv2.addWeighted(polarized, 1, cv2.morphologyEx(paper, cv2.MORPH_GRADIENT, square(3)), -0.5, -4)
    veiled = exceeds(veil, cv2.convertScaleAbs(paper, alpha=_VEILED))
    # The darkest pixel thickens strokes, but only where there is no glare. The mean does not.
    image = cv2.max(darkest, cv2.subtract(cv2.subtract(mean, polarized), veiled))
    # A screen's print is in its polarized light, and its darkest pixels may show nothing.
    screen = exceeds(cv2.convertScaleAbs(lit_paper, alpha=_SCREEN), paper)
    screen = np.asarray(cv2.morphologyEx(screen, cv2.MORPH_OPEN, square(_GLINT_PX)))
    return np.asarray(cv2.copyTo(mean, screen, image)), veiled & ~grown(screen, _GLINT_PX // 4)


def _smoothed(image: np.ndarray) -> Grey:
    if image.shape[1] > _LARGEST_WIDTH:
        return np.asarray(cv2.pyrDown(image))
    return np.asarray(cv2.GaussianBlur(image, (3, 3), 0.5))


def _top(image: Grey) -> float:
    return float(np.percentile(image[::4, ::4], 99))
