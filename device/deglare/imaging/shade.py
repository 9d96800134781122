"""Telling shade from glare. Both make one bank's frame differ: shade subtracts, and glare adds.

Each frame gives an interval for the page's own light. Its top is what the camera saw. Its bottom is lower by
as much glare as the polarization allows. Where the intervals overlap, the page is flat and the rest is glare.
Where they do not, the page is bent or in shadow, and each frame keeps its own light.
"""

from functools import reduce

import cv2
import numpy as np

NEIGHBOURS = (11, 11)
"""The blocks from which one that glare hides takes its slope."""
FLAT_PAGE_GLARE = 3.0
"""On a page that shows no shade anywhere, polarized light is taken for so many times more glare."""
LIKELY_GLARE = 0.45
"""The share of the possible glare that film usually gives."""

_GLARE_PER_POLARIZED = 6.0
"""The most glare that one grey level of polarized light stands for. Film and scratches keep only a part."""
_FAINT_POLARIZATION = 0.01
"""Lens flare gives this degree of polarization without any glare."""
_POLARIZED_NOISE = 0.12
"""In grey levels."""
_SHADOW = 0.2
"""A frame that is this share darker than the others is in shadow. Then most of them may be."""
_CERTAIN_SHADOW = 0.5
"""A frame is in shadow if it has less than this share of what another has without all its glare."""
_DEEP_SHADOW = 0.2
"""A frame with less than this share of the page's light shows little but noise."""
_WIDE = np.ones((7, 7), np.uint8)
_SHADOWED_AREA = 0.05
"""A block is beside a shadow if this share of its neighbours is in one."""
_USUAL_PAPER = 0.8
"""As a share of the page's lightest parts."""
_TOWARDS_BRIGHTER = 0.55
"""Where between the two middle frames the page is taken to lie. To err on the dark side would draw marks."""
_BRIGHTENING = 2.0
"""How much more a slope can brighten one bank than it darkens another."""
_EDGE = np.ones((5, 5), np.uint8)
"""Shade is taken to reach this much further than it is seen to."""
_UNSURE = 0.1
"""A block is half believed if this share of its light may be glare."""


def possible_glare(means: list[np.ndarray], polarized: list[np.ndarray]) -> list[np.ndarray]:
    """For each frame, how much more glare than the others each block may have.

    Print, paper and the sensor's own unevenness look alike in every frame, whatever the shade. So only what
    differs from the least polarized frame counts.
    """
    scales = [1 / (mean + 1) for mean in means]
    degrees = [
        (pair[..., 0] * scale, pair[..., 1] * scale) for pair, scale in zip(polarized, scales, strict=True)
    ]
    least = [np.full_like(means[0], np.inf) for _ in range(4)]
    for (x, y), scale in zip(degrees, scales, strict=True):
        noise = scale * _POLARIZED_NOISE  # so that a frame in shadow is not the one to compare with
        size = cv2.magnitude(x, y) + 3 * noise
        smaller = (size < least[0]).view(np.uint8)
        for source, target in zip((size, x, y, noise), least, strict=True):
            cv2.copyTo(source, smaller, target)
    _, least_x, least_y, noise = least
    extra = [cv2.magnitude(x - least_x, y - least_y) - (noise + _FAINT_POLARIZATION) for x, y in degrees]
    return [
        np.maximum(each, 0) * mean * _GLARE_PER_POLARIZED for each, mean in zip(extra, means, strict=True)
    ]


def most_even(lows: list[np.ndarray], highs: list[np.ndarray]) -> np.ndarray:
    """The level that is nearest to all the intervals together, which is the median of their ends."""
    first, second = ranked(lows), ranked(highs)[::-1]
    # Of two sorted lists, one reversed, the smaller of each pair make up the lower half of all values.
    below = reduce(np.maximum, map(np.minimum, first, second), second[-1])
    above = reduce(np.minimum, map(np.maximum, first, second))
    return np.asarray(below + (above - below) * _TOWARDS_BRIGHTER)


def lit_beside_shadows(lows: list[np.ndarray], highs: list[np.ndarray], paper: float) -> np.ndarray | None:
    """Up to what level a frame is believed to show the page lit, though most frames are darker.

    Beside a certain shadow, as between two fingers, the dark frames are more likely in it than the bright
    ones are in glare. None if there is no such shadow.
    """
    darkest = reduce(np.minimum, highs)
    certain = darkest < _CERTAIN_SHADOW * np.minimum(reduce(np.maximum, lows), paper)
    broad = cv2.erode(certain.view(np.uint8), np.ones((2, 2), np.uint8))
    if not cv2.hasNonZero(broad):
        return None
    # A wide shadow goes on wherever the other frames glare too much to show it.
    if cv2.hasNonZero(wide := cv2.erode(broad, _WIDE)):
        possible = darkest < _CERTAIN_SHADOW * np.minimum(reduce(np.maximum, highs), paper)
        broad[_joined(cv2.morphologyEx(possible.view(np.uint8), cv2.MORPH_OPEN, _EDGE), wide)] = 1
    near = np.minimum(cv2.boxFilter(broad, cv2.CV_32F, NEIGHBOURS) / _SHADOWED_AREA, 1)
    return np.asarray(near * (_USUAL_PAPER * paper))


def in_deep_shadow(own: np.ndarray, page: np.ndarray) -> np.ndarray:
    """Where a frame's pixels are mostly noise. `own` is what it shows, and `page` is from `own_light`."""
    deep = cv2.erode((own < _DEEP_SHADOW * page).view(np.uint8), np.ones((3, 3), np.uint8))
    return np.asarray(cv2.dilate(deep, _WIDE) > 0)


def own_light(
    lows: list[np.ndarray],
    highs: list[np.ndarray],
    shares: list[np.ndarray],
    doubtful: np.ndarray | float,
    lit: np.ndarray | None,
) -> tuple[list[np.ndarray], np.ndarray]:
    """The page without glare under each frame's light, and under all of them.

    `shares` add up to 1. `doubtful` is 1 where a frame may be too dark for another reason than shade.
    `lit` is from `lit_beside_shadows`.
    """

    def together(ends: list[np.ndarray]) -> np.ndarray:
        return reduce(np.add, map(np.multiply, ends, shares))

    even, darkest, seen = most_even(lows, highs), reduce(np.minimum, highs), together(highs)
    least = together(lows)
    sure = 1 / (1 + np.square((seen - least) / (_UNSURE * darkest)))
    # A slope that faces one bank turns away from another. What is brighter than that allows is glare.
    most = even + _BRIGHTENING * (even - darkest)
    shadow = cv2.blur(1 - darkest / even, (5, 5)) / _SHADOW - 1
    most += np.clip(shadow, 0, 1) * 255
    most = most if lit is None else np.maximum(most, lit)
    tops = highs
    lows, highs = ([np.minimum(end, most) for end in ends] for ends in (lows, highs))
    pages = [np.minimum(np.maximum(even, low), high) for low, high in zip(lows, highs, strict=True)]
    # Slopes cancel between opposite banks, so a bank that glare hides is taken to make up for the others.
    page = np.minimum(np.maximum(even, together(lows)), together(highs))
    page = np.maximum(page, least * doubtful)
    # Where glare leaves only frames that are in shade, the blocks around say how deep that shade is.
    around = cv2.blur(sure * page, NEIGHBOURS)
    shades = [cv2.erode(cv2.blur(sure * each, NEIGHBOURS) / around, _EDGE) for each in pages]
    lift = np.maximum(reduce(np.minimum, map(np.divide, tops, shades)) - page, 0) * (1 - sure)
    lift = np.minimum(lift, seen - page)
    lifted = [
        np.minimum(each + lift * shade, top) for each, shade, top in zip(pages, shades, tops, strict=True)
    ]
    return lifted, page + lift


def _joined(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The patches of a mask that hold a seed."""
    count, labels = cv2.connectedComponents(mask)
    seeded = np.bincount(labels[(seeds & mask) > 0], minlength=count) > 0
    return np.asarray(seeded[np.asarray(labels, np.int32)])


def ranked(maps: list[np.ndarray]) -> list[np.ndarray]:
    """Place by place. For so few maps, this is far quicker than numpy's sort."""
    ordered: list[np.ndarray] = []
    for rising in maps:
        for index, other in enumerate(ordered):
            ordered[index], rising = np.minimum(other, rising), np.maximum(other, rising)
        ordered.append(rising)
    return ordered
