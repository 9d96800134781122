"""How strong the room's light was in each frame. A lamp on the mains differs from one frame to the next.

Only the lamp's reflection in the film has to be subtracted, and the reflection itself shows how much: it is
the shape that the dark frame has and the page lacks.
"""

import cv2
import numpy as np

from deglare.frames import Floats
from deglare.imaging.exposures import Exposure, Exposures
from deglare.imaging.light_sum import LightSum
from deglare.parallel import in_parallel

_STEP = 2
_SPANS = (2, 5, 12)
"""The sizes of reflection that are looked for, in steps."""
_LEAST_BULGE = 1.5
"""In grey levels of the dark frame. A fainter reflection does little harm at any strength."""
_FEWEST_PLACES = 30
_MOST_PLACES = 4000
_PRINT = np.ones((7, 7), np.uint8)
_LIKE_PRINT = 0.6
"""A bulge that the LEDs raise by this share of what they raise paper by is part of the page."""
_STEADY = 0.05
_UNKNOWN = 0.4
"""How far a strength may be from the others, as a share, before it is measured."""
_DOUBT = 1.0
"""The error of a strength, as a share of the spread of the middle half of the places that show it."""
_CAUTION = 0.4
"""To subtract too much would draw a mark, so each strength is lowered by this share of its error."""
_MOST_CAUTION = 0.3
_LED_GLARE = 0.6
"""The share of its error by which the reference frame's strength reads high: film that mirrors the room
often mirrors a bank too."""


def room_strengths(exposures: Exposures, reflection: Floats, share: Floats) -> list[float]:
    """For each lit frame, against the dark frame's.

    `reflection` has the reflection's shape, at any scale. `share` is the dark frame over the reference frame
    on plain paper.
    """
    lit, dark, light = exposures.lit, exposures.dark, LightSum.of(exposures)
    assert dark
    if light and abs(light.room_strength - 1) + abs(light.dimming - 1) < _STEADY / 2:
        return [1.0] * len(lit)  # Under a flickering lamp the frames add up so well only by rare chance.
    found, errors = np.transpose(_measure(lit, dark, reflection, share))
    adds_up = abs(light.room_strength - 1) <= 5 * _STEADY if light else errors.max() < _MOST_CAUTION
    if adds_up and (np.abs(found - 1) < errors + _STEADY).all():
        return [1.0] * len(lit)
    found[0] -= _LED_GLARE * min(errors[0], 1)
    # A frame that shows little is taken to be like the others.
    usual = np.average([1, *found], weights=1 / (np.square([0, *errors]) + _UNKNOWN**2))
    variances = 1 / (1 / errors**2 + 1 / (usual * _UNKNOWN) ** 2)
    strengths = usual + (found - usual) * variances / errors**2
    if light:  # That light adds up gives one exact equation, which mends the least certain strengths most.
        terms = np.array([(each is lit[0]) - light.dimming * (each in light.banks) for each in lit])
        missing = light.room_strength - 1 - terms @ (strengths - 1)
        strengths += missing * variances * terms / (variances @ terms**2)
    strengths -= _CAUTION * np.minimum(np.sqrt(variances), _MOST_CAUTION)
    # No frame can have had more of the room's light than it has light.
    room = dark.mean[::4, ::4] + 1e-3
    most = [np.percentile((e.mean[::4, ::4] + 1) / room + 1e3 * e.clipped[::4, ::4], 0.2) for e in lit]
    return np.clip(strengths, 0.01, most).tolist()


def _measure(
    lit: list[Exposure], dark: Exposure, reflection: Floats, share: Floats
) -> list[tuple[float, float]]:
    """Each frame's strength and its error."""
    room, shape = _bulges(_without_print(_unpolarized(dark))), _bulges(_without_print(reflection))
    places = np.flatnonzero((np.abs(room) * dark.sensitivity > _LEAST_BULGE) & (shape * room > 0.3 * room**2))
    places = places[:: len(places) // _MOST_PLACES + 1]

    def ratios(exposure: Exposure) -> np.ndarray:
        clipped = _without_print(exposure.clipped | dark.clipped) > 0
        return (
            _bulges(np.where(clipped, np.nan, _without_print(_unpolarized(exposure))))[places] / room[places]
        )

    measured = in_parallel(ratios, lit)
    # A picture or the page's edge bulges too, and so does the LEDs' glare, but far more under every bank.
    foreign = np.abs(measured[0]) * np.median(share[reflection >= reflection.max() / 2]) > _LIKE_PRINT

    def strength(ratios: np.ndarray) -> tuple[float, float]:
        usable = np.isfinite(ratios) & ~foreign
        if usable.sum() < _FEWEST_PLACES:
            return 1, 10
        low, middle, high = _weighted_quartiles(ratios[usable], np.abs(room[places[usable]]))
        return middle, _DOUBT * (high - low) + 0.01

    return list(map(strength, measured))


def _unpolarized(exposure: Exposure) -> np.ndarray:
    """Without most of the LEDs' glare."""
    return exposure.mean - 2**0.5 * cv2.magnitude(*cv2.split(exposure.polarized))


def _without_print(blocks: np.ndarray) -> np.ndarray:
    return cv2.dilate(blocks, _PRINT)[::_STEP, ::_STEP]


def _bulges(image: np.ndarray) -> np.ndarray:
    """How far each place stands above those on either side, for each span and direction, in one row."""
    return np.concatenate(
        [
            (lines[span:-span] - (lines[: -2 * span] + lines[2 * span :]) / 2).ravel()
            for lines in (image, image.T)
            for span in _SPANS
        ]
    )


def _weighted_quartiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    return values[order][
        np.searchsorted(np.cumsum(weights[order]), weights.sum() * np.array([0.25, 0.5, 0.75]))
    ]
