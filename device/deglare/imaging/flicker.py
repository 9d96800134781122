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
_IN_DARK_FRAME, _IN_FRAME = 0.2, 0.3
"""How far flicker usually moves all the strengths together, and that of a frame as short as the reference."""
_DOUBT, _DOUBT_POWER, _LEAST_DOUBT = 0.8, 1.3, 0.01
"""A measured strength's error, from the spread of the middle half of the places that show it."""
_LED_GLARE = 0.3
"""The share of that spread by which the reference frame's strength reads high: film that mirrors the room
often mirrors a bank too."""
_STEADY_ODDS = 2.5
"""A lamp is taken to be steady if that is so many times likelier than flicker."""
_STEADY = 0.97
"""A frame that cannot have had this share of the dark frame's room light proves that the lamp flickers."""
_MOST_BOUNDS, _STRAYS = 20000, 3
"""So many blocks bound a strength from above, apart from the few that noise or a page's edge has lowered."""
_CAUTION = (0, 0.05, 0.1, 0.3), (0, 0.025, 0.08, 0.27)
"""To subtract too much would draw a mark. Strengths with these errors are lowered by these amounts."""


def room_strengths(exposures: Exposures, reflection: Floats, share: Floats) -> list[float]:
    """For each lit frame, against the dark frame's.

    `reflection` has the reflection's shape, at any scale. `share` is the dark frame over the reference frame
    on plain paper.
    """
    lit, dark, light = exposures.lit, exposures.dark, LightSum.of(exposures)
    assert dark
    found, spreads = np.transpose(_measure(lit, dark, reflection, share))
    found[0] -= _LED_GLARE * min(spreads[0], 2)
    terms, sums, errors = np.eye(len(lit)), found - 1, _DOUBT * spreads**_DOUBT_POWER
    if light:  # That light adds up gives one more equation.
        terms = np.vstack([terms, [(e is lit[0]) - light.dimming * (e in light.banks) for e in lit]])
        sums, errors = np.append(sums, light.room_strength - 1), np.append(errors, light.room_doubt)
    # Longer exposures average more of the flicker away.
    usual = _IN_DARK_FRAME**2 + np.diag([_IN_FRAME**2 / each.sensitivity for each in lit])
    errors, most = errors + _LEAST_DOUBT, _most_possible(lit, dark)
    if most.min() > _STEADY and _seems_steady(terms, sums, errors, usual):
        return [1.0] * len(lit)
    ripple, doubts = _ripple(terms, sums, errors, usual)
    return np.maximum(np.minimum(1 + ripple, most) - np.interp(doubts, *_CAUTION), 0.01).tolist()


def _most_possible(lit: list[Exposure], dark: Exposure) -> np.ndarray:
    """No frame can have had more of the room's light than it has light."""
    places = np.flatnonzero(dark.mean * dark.sensitivity > _LEAST_BULGE)
    places = places[:: len(places) // _MOST_BOUNDS + 1]
    if len(places) < _FEWEST_PLACES:
        return np.full(len(lit), np.inf)
    ratios = [(e.mean.take(places) + 1) / dark.mean.take(places) + 1e3 * e.clipped.take(places) for e in lit]
    return np.partition(ratios, _STRAYS)[:, _STRAYS]


def _seems_steady(terms: np.ndarray, sums: np.ndarray, errors: np.ndarray, usual: np.ndarray) -> bool:
    """Whether x = 0 fits better than what `_ripple` finds."""
    expected = terms @ usual @ terms.T + np.diag(errors**2)
    misfit = sums @ np.linalg.solve(expected, sums) + np.linalg.slogdet(expected)[1]
    return bool(np.sum(np.square(sums / errors) + 2 * np.log(errors)) < misfit - 2 * np.log(_STEADY_ODDS))


def _ripple(
    terms: np.ndarray, sums: np.ndarray, errors: np.ndarray, usual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest x for which `terms @ x` was measured as `sums`, and its errors.

    `usual` is the covariance of x under a flickering lamp.
    """
    gain = np.linalg.solve(terms @ usual @ terms.T + np.diag(errors**2), terms @ usual).T
    return gain @ sums, np.sqrt(np.diag(usual - gain @ terms @ usual))


def _measure(
    lit: list[Exposure], dark: Exposure, reflection: Floats, share: Floats
) -> list[tuple[float, float]]:
    """Each frame's strength, and its spread among the places that show it."""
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
        return middle, high - low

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
