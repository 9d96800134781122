"""Telling shade from glare. Both make one bank's frame differ: shade subtracts, and glare adds.

Each frame gives an interval for the page's own light. Its top is what the camera saw. Its bottom is lower by
as much glare as the polarization allows. Where the intervals overlap, the page is flat and the rest is glare.
Where they do not, the page is bent or in shadow, and each frame keeps its own light.
"""

from functools import reduce

import cv2
import numpy as np

NEIGHBOURS = (7, 7)
"""The blocks from which one that glare hides takes its slope."""

_GLARE_PER_POLARIZED = 6.0
"""The most glare that one grey level of polarized light stands for. Film and scratches keep only a part."""
_FAINT_POLARIZATION = 0.01
"""Noise and lens flare give this degree of polarization without any glare."""
_TOWARDS_BRIGHTER = 0.65
"""Where between the two middle frames the page is taken to lie. To err on the dark side would draw marks."""
_BRIGHTENING = 2.0
"""How much more a slope can brighten one bank than it darkens another."""
_UNSURE = 0.1
"""A block is half believed if this share of its light may be glare."""
_MOST_LIFT = 1.5
"""The most that a block is taken to be brighter than its darkest frame, on its neighbours' word."""


def possible_glare(means: list[np.ndarray], polarized: list[np.ndarray]) -> list[np.ndarray]:
    """For each frame, how much more glare than the others each block may have.

    Print, paper and the sensor's own unevenness look alike in every frame, whatever the shade. So only what
    differs from the least polarized frame counts.
    """
    degrees = [
        [pair[..., axis] / (mean + 1) for axis in (0, 1)] for mean, pair in zip(means, polarized, strict=True)
    ]
    least = [each.copy() for each in degrees[0]]
    smallest = cv2.magnitude(*least)
    for pair in degrees[1:]:
        size = cv2.magnitude(*pair)
        smaller = (size < smallest).view(np.uint8)
        for source, target in zip((*pair, size), (*least, smallest), strict=True):
            cv2.copyTo(source, smaller, target)
    extra = [
        np.maximum(cv2.magnitude(x - least[0], y - least[1]) - _FAINT_POLARIZATION, 0) for x, y in degrees
    ]
    return [degree * mean * _GLARE_PER_POLARIZED for degree, mean in zip(extra, means, strict=True)]


def most_even(lows: list[np.ndarray], highs: list[np.ndarray]) -> np.ndarray:
    """The level that is nearest to all the intervals together, which is the median of their ends."""
    first, second = _sorted(lows), _sorted(highs)[::-1]
    # Of two sorted lists, one reversed, the smaller of each pair make up the lower half of all values.
    below = reduce(np.maximum, map(np.minimum, first, second), second[-1])
    above = reduce(np.minimum, map(np.maximum, first, second))
    return np.asarray(below + (above - below) * _TOWARDS_BRIGHTER)


def own_light(
    lows: list[np.ndarray], highs: list[np.ndarray], shares: list[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """The page without glare under each frame's light, and under all of them. `shares` add up to 1."""

    def together(ends: list[np.ndarray]) -> np.ndarray:
        return reduce(np.add, map(np.multiply, ends, shares))

    even, darkest, seen = most_even(lows, highs), reduce(np.minimum, highs), together(highs)
    sure = 1 / (1 + np.square((seen - together(lows)) / (_UNSURE * darkest)))
    # A slope that faces one bank turns away from another. What is brighter than that allows is glare.
    most = even + _BRIGHTENING * (even - darkest)
    lows, highs = ([np.minimum(end, most) for end in ends] for ends in (lows, highs))
    pages = [np.minimum(np.maximum(even, low), high) for low, high in zip(lows, highs, strict=True)]
    # Slopes cancel between opposite banks, so a bank that glare hides is taken to make up for the others.
    page = np.minimum(np.maximum(even, together(lows)), together(highs))
    # Where glare leaves only the frames that a slope darkens, the blocks around say by how much.
    lift = cv2.blur(sure * page, NEIGHBOURS) / cv2.blur(sure * darkest, NEIGHBOURS)
    lifted = np.minimum(darkest * np.minimum(lift, _MOST_LIFT), seen)
    return pages, page + np.maximum(lifted - page, 0) * (1 - sure)


def _sorted(maps: list[np.ndarray]) -> list[np.ndarray]:
    """Place by place. For so few maps, this is far quicker than numpy's sort."""
    ordered: list[np.ndarray] = []
    for rising in maps:
        for index, other in enumerate(ordered):
            ordered[index], rising = np.minimum(other, rising), np.maximum(other, rising)
        ordered.append(rising)
    return ordered
