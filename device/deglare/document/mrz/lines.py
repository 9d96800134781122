"""Finding rows of evenly spaced print without spaces, and cutting each out straight and at one size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from deglare.frames import Grey

PITCH = 16
"""Pixels from one character to the next in a strip."""
HEIGHT = 32

_WIDTH = 800
"""A page is searched at this width. A zone's pitch is then 10 pixels on A4, and 24 on a card."""
_TALLEST = 4000
_STROKES = np.ones((11, 11), np.uint8)
_ALONG = (49, 7)
"""Ink is averaged over this, which joins characters and evens out security printing."""
_ACROSS, _NEAR = np.ones((37, 1), np.uint8), np.ones((19, 1), np.uint8)
_BAND = 0.4
"""A row reaches as far as its ink is above this share of its middle's."""
_FAINTEST = 4
"""In grey levels, averaged along the row."""
_LINE_SPACINGS = np.arange(0.65, 3.7, 0.1)
"""In pitches. The standard has 1.67 on cards and 2.5 elsewhere."""
_LEAST_BUSY = 0.25
"""A line that is worth reading has at least this share of its neighbour's edges."""
_HEIGHTS = (5, 48)
_PITCHES = (0.55, 1.9)
"""As shares of a row's height."""
_FEWEST_CHARACTERS = 7
_MOST_CHARACTERS = 66
"""Half as many again as a zone has, since a row may run on into other marks."""
_REGULAR = 0.1
"""The least share of a row's ink that must repeat at one pitch."""
_CURVED_FROM = 20
"""Characters. A shorter row is taken to be straight."""
_LONGEST = 47
_SPECTRUM = 4096


@dataclass(frozen=True)
class Row:
    """In the page's pixels."""

    left: float
    right: float
    pitch: float
    curve: np.ndarray
    """The polynomial that gives y from x."""

    def y(self, x: np.ndarray | float) -> np.ndarray:
        """Beyond its ends the row goes on straight."""
        within = np.clip(x, self.left, self.right)
        return np.polyval(self.curve, within) + self.slope(within) * (x - within)

    def slope(self, x: np.ndarray | float) -> np.ndarray:
        return np.polyval(np.polyder(self.curve), x)

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2

    def upside_down(self, shape: tuple[int, ...]) -> "Row":
        """The same row, on the page turned by half a turn."""
        bottom, right = shape[0] - 1, shape[1] - 1
        curve = bottom - np.poly1d(self.curve)(np.poly1d([-1, right]))
        return replace(self, left=right - self.right, right=right - self.left, curve=curve.coeffs)


@dataclass(frozen=True)
class _Band:
    """Where a row's ink lies in the reduced page."""

    left: int
    top: int
    mask: np.ndarray
    pitch: float
    regularity: float

    @property
    def promise(self) -> float:
        return float(self.regularity * (self.mask.shape[1] / self.pitch) ** 0.5)


def find_rows(page: Grey, count: int) -> list[Row]:
    """The `count` most likely, in that order."""
    scale = min(_WIDTH / page.shape[1], _TALLEST / len(page))
    if min(page.shape) * scale < HEIGHT:
        return []
    small = cv2.resize(
        page, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 0.4 else cv2.INTER_LINEAR
    )
    darkness = cv2.morphologyEx(cv2.GaussianBlur(small, (3, 3), 0), cv2.MORPH_BLACKHAT, _STROKES)
    ridges = cv2.morphologyEx(cv2.blur(darkness, _ALONG), cv2.MORPH_TOPHAT, _ACROSS)
    above = ridges > np.maximum(cv2.convertScaleAbs(cv2.dilate(ridges, _NEAR), alpha=_BAND), _FAINTEST)
    long = cv2.morphologyEx(above.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 41), np.uint8))
    contours, _ = cv2.findContours(long, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    bands = [band for contour in contours if (band := _band(contour, darkness))]
    return [_row(band, scale) for band in sorted(bands, key=lambda band: -band.promise)[:count]]


def _band(contour: np.ndarray, darkness: np.ndarray) -> _Band | None:
    left, top, width, across = cv2.boundingRect(contour)
    height = cv2.contourArea(contour) / width + 1
    if not _HEIGHTS[0] <= height <= _HEIGHTS[1] or width < _FEWEST_CHARACTERS * height:
        return None
    mask = cv2.drawContours(
        np.zeros((across, width), np.uint8), [contour], 0, (1,), cv2.FILLED, offset=(-left, -top)
    )
    profile = (darkness[top : top + across, left : left + width] * mask).sum(axis=0, dtype=np.float32)
    spectrum = np.abs(np.fft.rfft(profile - profile.mean(), _SPECTRUM)) / (profile.sum() + 1)
    lowest, highest = (round(_SPECTRUM / (height * share)) for share in _PITCHES[::-1])
    peak = lowest + int(spectrum[lowest:highest].argmax())
    pitch = _SPECTRUM / peak
    if spectrum[peak] < _REGULAR or width > _MOST_CHARACTERS * pitch:
        return None
    return _Band(left, top, mask, pitch, float(spectrum[peak]))


def _row(band: _Band, scale: float) -> Row:
    across, width = band.mask.shape
    x, counts = np.arange(width), band.mask.sum(axis=0) + 1e-3
    middles = np.arange(across) @ band.mask / counts
    # Where something touches the row it is taller, and its middle is elsewhere.
    weights = 1 / (1 + np.square(np.maximum(counts / np.median(counts) - 1.25, 0) * 20))
    xs, ys = (x + band.left + 0.5) / scale - 0.5, (middles + band.top + 0.5) / scale - 0.5
    curve = np.polyfit(xs, ys, 2 if width > _CURVED_FROM * band.pitch else 1, w=weights)
    return Row(xs[0], xs[-1], band.pitch / scale, curve)


def row_beside(page: Grey, row: Row, way: int) -> Row | None:
    """The darkest parallel row below (`way` 1) or above (-1), at the spacing of a zone's lines."""
    x = np.linspace(row.left, row.right, 300)

    def busyness(offsets: np.ndarray) -> np.ndarray:
        """Print varies along its row, which neither paper nor the page's edge does."""
        samples = _sample(page, x, row.y(x) + way * row.pitch * offsets[:, None]).astype(np.float32)
        return np.convolve(np.abs(np.diff(samples)).mean(axis=1), np.hanning(13), "valid")

    busy = busyness(_LINE_SPACINGS)
    best = int(busy.argmax())
    if best == len(busy) - 1 or busy[best] < _LEAST_BUSY * busyness(np.linspace(-0.6, 0.6, 13))[0]:
        return None
    curve = np.polyadd(row.curve, [way * row.pitch * _LINE_SPACINGS[best + 6]])
    return replace(row, curve=curve)


def cut_strip(page: Grey, row: Row, characters: int | None = None) -> tuple[Grey, np.ndarray]:
    """The row and all that may continue it, or so many characters from its middle; and each column's x."""
    step = row.pitch / PITCH
    start = max(min(row.right - _LONGEST * row.pitch, row.left - row.pitch), -row.pitch)
    end = min(max(row.left + _LONGEST * row.pitch, row.right + row.pitch), page.shape[1] + row.pitch)
    if characters:
        start, end = (row.middle + way * characters / 2 * row.pitch for way in (-1, 1))
    xs = start + step * np.arange(round((end - start) / row.pitch) * PITCH)
    finer = max(round(step), 1)  # so that no stroke falls between the samples
    x = np.interp((np.arange(len(xs) * finer) + 0.5) / finer - 0.5, np.arange(len(xs)), xs)
    down = ((np.arange(HEIGHT * finer) + 0.5) / finer - HEIGHT / 2)[:, None] * step
    strip = _sample(page, x - down * row.slope(row.middle), row.y(x) + down)
    return np.asarray(cv2.resize(strip, (len(xs), HEIGHT), interpolation=cv2.INTER_AREA)), xs


def _sample(page: Grey, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    across, down = (each.astype(np.float32) for each in np.broadcast_arrays(x, y))
    return cv2.remap(page, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
