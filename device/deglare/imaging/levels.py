"""From the sensor's numbers to grey levels, where 0 is no light and 255 is clipped."""

import cv2
import numpy as np

from deglare.calibration import Calibration
from deglare.frames import Floats, Frame, Grey, Raw
from deglare.imaging.mosaic import whole_cells
from deglare.sensor import SONY_LAYOUT, Sensor

CLIPPED = 250
"""From this level up a pixel says nothing about the page: sensors flatten a little before they saturate."""


def to_grey(pixels: Raw, sensor: Sensor, calibration: Calibration | None = None) -> Grey:
    """The frame that a back end takes. It is `pixels` itself where there is nothing to correct."""
    return np.asarray(_to_levels(pixels, sensor, calibration, cv2.CV_8U))


def to_levels(pixels: Raw, sensor: Sensor, calibration: Calibration | None = None) -> np.ndarray:
    """As `to_grey`, but 16-bit data keeps its precision, as float32."""
    return _to_levels(pixels, sensor, calibration, cv2.CV_8U if pixels.dtype == np.uint8 else cv2.CV_32F)


def platen_levels(frame: Frame, calibration: Calibration | None) -> Floats | None:
    """A coarse picture of the empty platen at this frame's exposure, if the rig is calibrated."""
    if calibration is None or calibration.platen is None or not frame.exposure_us:
        return None
    exposure_ms = frame.exposure_us / 1000 * 10 ** (frame.gain_db / 20)
    return np.minimum(np.array(calibration.platen, np.float32) * (255 * exposure_ms), 255)


def _to_levels(pixels: Raw, sensor: Sensor, calibration: Calibration | None, depth: int) -> np.ndarray:
    full_scale = np.iinfo(pixels.dtype).max
    black = sensor.black_level
    if calibration and calibration.black_level is not None:
        black = calibration.black_level * full_scale
    levels: np.ndarray = pixels
    if calibration and calibration.defects and calibration.shape == pixels.shape:
        levels = _repair(levels, calibration.defects, step=2 if sensor.kind == "polarized" else 1)
    if black or pixels.dtype != np.uint8:
        gain = 255 / (full_scale - black)
        levels = cv2.addWeighted(levels, gain, levels, 0, -black * gain, dtype=depth)
    return _to_sony_layout(levels, sensor.layout) if sensor.kind == "polarized" else levels


def _repair(pixels: np.ndarray, defects: list[tuple[int, int]], step: int) -> np.ndarray:
    """Give each defect the median of its four nearest neighbours behind the same polarizer."""
    height, width = pixels.shape
    x, y = np.array(defects).T
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    x, y = x[inside], y[inside]

    def beside(at: np.ndarray, by: int, size: int) -> np.ndarray:
        return np.where((at + by >= 0) & (at + by < size), at + by, at - by)

    neighbours = [pixels[y, beside(x, by, width)] for by in (-step, step)]
    neighbours += [pixels[beside(y, by, height), x] for by in (-step, step)]
    repaired = pixels.copy()
    repaired[y, x] = np.median(neighbours, axis=0)
    return repaired


def _to_sony_layout(mosaic: np.ndarray, layout: tuple[int, int, int, int]) -> np.ndarray:
    # Any layout with crossed polarizers on its diagonals is Sony's, seen with the light's polarization
    # turned or mirrored. Nothing depends on that angle, and moving pixels would fray every letter.
    if abs(layout[0] - layout[3]) == 90:
        return mosaic
    cells = whole_cells(mosaic)
    ordered = np.empty_like(cells)
    for place, angle in enumerate(SONY_LAYOUT):
        source = layout.index(angle)
        ordered[place // 2 :: 2, place % 2 :: 2] = cells[source // 2 :: 2, source % 2 :: 2]
    return np.ascontiguousarray(ordered[: mosaic.shape[0], : mosaic.shape[1]])
