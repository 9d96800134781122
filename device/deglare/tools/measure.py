"""What frames of a covered lens, a blank sheet, a glossy sheet and the empty platen say about a rig.

Light is in shares of full scale. Angles are those of the sensor's layout, from 0 to 180°.
"""

import math

import cv2
import numpy as np

from deglare.calibration import Grid
from deglare.errors import CameraError
from deglare.frames import Floats, Frame
from deglare.imaging.levels import CLIPPED
from deglare.imaging.surfaces import polynomial_terms
from deglare.sensor import Sensor

MAX_DEFECTS = 5000
_GRID_ROWS = 32
_CLIPPED = CLIPPED / 255


def shares(frame: Frame) -> Floats:
    return np.divide(frame.pixels, np.iinfo(frame.pixels.dtype).max, dtype=np.float32)


def own_light(frame: Frame, dark: Frame, black: float) -> Floats:
    """What the frame's banks added to the room's light."""
    longer = (frame.exposure_us or 1) / (dark.exposure_us or 1)
    return shares(frame) - black - (shares(dark) - black) * longer


def black_level(short: Frame, long: Frame) -> float:
    """From two frames with the lens covered."""
    black = float(np.mean(np.minimum(shares(short), np.median(shares(short)) + 0.02)))
    if black > 0.15 or np.percentile(shares(long)[::3, ::3], 99) > black + 0.03:
        raise CameraError("light still reaches the sensor: put the cap on the lens")
    return black


def hot_pixels(long_frames: list[Frame], black: float) -> list[tuple[int, int]]:
    """Bright in every one of several frames with the lens covered, and so not noise."""
    return _positions(np.minimum.reduce([shares(frame) for frame in long_frames]) > black + 0.04)


def dead_pixels(blank: Frame, black: float) -> list[tuple[int, int]]:
    """Pixels that are far off on a blank sheet while their neighbours are not, unlike under a speck."""
    light = shares(blank) - np.float32(black)
    expected = np.empty_like(light)
    for y, x in np.ndindex(2, 2):
        expected[y::2, x::2] = cv2.medianBlur(np.ascontiguousarray(light[y::2, x::2]), 3)
    error = np.abs(light / np.maximum(expected, 0.01) - 1)
    beside = cv2.dilate(error, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8))
    return _positions((error > 0.4) & (beside < 0.2) & (expected > 0.2))


def sheet_mask(blank: Frame, black: float) -> np.ndarray:
    """Which cells of a coarse grid lie wholly on the blank sheet."""
    light = coarse(shares(blank)) - black
    paper = float(np.percentile(light, 80))
    on_sheet = cv2.erode((light > 0.4 * paper).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    if paper < 0.15 or on_sheet.mean() < 0.35:
        raise CameraError("no bright sheet fills the view: uncover the lens, and lay down a larger sheet")
    if paper + black > _CLIPPED:
        raise CameraError("the sheet is overexposed: close the aperture, or shorten camera.exposure_us")
    return on_sheet


def shading(light: Floats, on_sheet: np.ndarray, bank: int) -> Grid:
    """With a mean of 1. Beyond the sheet's edges a smooth fit stands in."""
    grid = coarse(light)
    if grid[on_sheet].mean() < 0.02:
        raise CameraError(f"bank {bank} gives no light: run `deglare doctor`")
    grid = np.maximum(grid, 0.002)
    terms, _ = polynomial_terms(grid.shape, 2)
    weights = np.linalg.lstsq(terms[on_sheet.ravel()], np.log(grid[on_sheet]), rcond=None)[0]
    grid = np.where(on_sheet, grid, np.exp(terms @ weights).reshape(grid.shape))
    return _stored(grid / grid.mean())


def platen(frame: Frame, black: float) -> Grid:
    exposure_ms = (frame.exposure_us or 1000) / 1000 * 10 ** (frame.gain_db / 20)
    return _stored(np.maximum(coarse(shares(frame)) - black, 0) / exposure_ms)


def polarizer_angle(pairs: list[tuple[Frame, Frame]], sensor: Sensor) -> float | None:
    """From one bank's glare: a lit and a dark frame at each of several exposures. None without glare.

    A mirror-like reflection keeps the lamp's polarization, and the light from the sheet itself has next to
    none. So the strongest polarization that is not clipped gives the angle.
    """
    best, angle = 0.02, None
    for lit, dark in pairs:
        light = shares(lit) - shares(dark)
        planes = {deg: _blocks(light[i // 2 :: 2, i % 2 :: 2]) for i, deg in enumerate(sensor.layout)}
        polarized = (planes[0] - planes[90]) + 1j * (planes[45] - planes[135])
        clipped = cv2.dilate((shares(lit) >= _CLIPPED).astype(np.float32), np.ones((9, 9), np.uint8))
        polarized[_blocks(clipped[::2, ::2]) > 0] = 0
        strength = np.abs(polarized)
        mean = polarized[strength >= np.percentile(strength, 99)].mean()
        if abs(mean) > best:
            best, angle = abs(mean), math.degrees(np.angle(mean)) / 2 % 180
    return angle


def turn_to_align(angle_deg: float) -> float:
    """To the nearest multiple of 45°, where one pixel of each cell is exactly crossed with the glare."""
    return (22.5 - angle_deg) % 45 - 22.5


def coarse(image: Floats) -> Floats:
    columns = round(_GRID_ROWS * image.shape[1] / image.shape[0])
    return np.asarray(cv2.resize(image, (columns, _GRID_ROWS), interpolation=cv2.INTER_AREA))


def _blocks(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, (plane.shape[1] // 4, plane.shape[0] // 4), interpolation=cv2.INTER_AREA)


def _stored(grid: np.ndarray) -> Grid:
    return grid.astype(float).round(5).tolist()


def _positions(mask: np.ndarray) -> list[tuple[int, int]]:
    if (count := int(mask.sum())) > MAX_DEFECTS:
        raise CameraError(f"{count} pixels look defective, too many to be true: lower camera.gain_db")
    return [(int(x), int(y)) for y, x in np.argwhere(mask)]
