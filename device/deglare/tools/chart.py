"""The printed chart, and the lens distortion and dpi that one view of it gives."""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from deglare.calibration import Lens
from deglare.errors import CameraError, InputError
from deglare.frames import Grey
from deglare.imaging.mosaic import intensity

SQUARE_MM = 10
_SQUARES = (25, 18)
"""Rows and columns; it fits both A4 and Letter."""
_PX_PER_MM = 10
_A4_MM = (297, 210)
_FEWEST_CORNERS = 30
_WORST_FIT_PX = 1.0


def draw_chart() -> Grey:
    """An A4 page at 10 pixels a millimetre."""
    page = np.full((_A4_MM[0] * _PX_PER_MM, _A4_MM[1] * _PX_PER_MM), 255, np.uint8)
    board = _board().generateImage([count * SQUARE_MM * _PX_PER_MM for count in _SQUARES[::-1]])
    top, left = ((outer - inner) // 2 for outer, inner in zip(page.shape, board.shape, strict=True))
    page[top : top + board.shape[0], left : left + board.shape[1]] = board
    return page


def write_chart(path: Path) -> None:
    try:
        Image.fromarray(draw_chart() > 0).save(path, "PDF", resolution=25.4 * _PX_PER_MM)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def measure_chart(image: Grey, square_mm: float) -> tuple[Lens, float]:
    """The lens, and the dpi at the middle of the frame. The chart may reach beyond the view."""
    seen, printed = _find_corners(image)
    height, width = image.shape
    # One flat view cannot tell the focal length, and radial distortion does not need it: any scale will do.
    focal, centre = float(width), ((width - 1) / 2, (height - 1) / 2)
    matrix = np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]])

    def misfit(k1: float) -> tuple[np.ndarray, np.ndarray]:
        straight = cv2.undistortPoints(seen, matrix, np.array([k1, 0, 0, 0]), P=matrix)
        homography = cv2.findHomography(printed, straight)[0]
        return (cv2.perspectiveTransform(printed, homography) - straight).ravel(), homography

    k1, step = 0.0, 1e-3
    for _ in range(6):  # Gauss-Newton
        error = misfit(k1)[0]
        slope = (misfit(k1 + step)[0] - error) / step
        k1 -= float(slope @ error / (slope @ slope))
    error, homography = misfit(k1)
    if not (misfit_px := math.sqrt(2 * np.mean(error**2))) <= _WORST_FIT_PX:
        raise CameraError(f"the chart's corners are {misfit_px:.1f} pixels off a flat grid: lay it flat")
    pixel = np.array([[[0, 0]], [[1, 0]], [[1, 1]], [[0, 1]]], np.float64) + centre
    (a, b, _, d), inches = cv2.perspectiveTransform(pixel, np.linalg.inv(homography))[:, 0], square_mm / 25.4
    dpi = 1 / (inches * math.sqrt(abs(np.linalg.det([b - a, d - a]))))
    return Lens(focal_px=focal, centre=centre, k1=round(k1, 5)), round(dpi, 1)


def _board() -> cv2.aruco.CharucoBoard:
    """In units of one square. Its markers name each corner, so any part of the board will do."""
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_250)
    return cv2.aruco.CharucoBoard(_SQUARES[::-1], 1.0, 0.6, markers)


def _find_corners(image: Grey) -> tuple[np.ndarray, np.ndarray]:
    """In pixels and in squares, each (count, 1, 2)."""
    corners, numbers, *_ = cv2.aruco.CharucoDetector(_board()).detectBoard(intensity(image))
    if corners is None or len(corners) < _FEWEST_CORNERS:
        raise CameraError("no chart is in view: lay it flat in the middle, and check the focus")
    printed = np.asarray(_board().getChessboardCorners(), np.float64)[numbers.ravel().astype(int), :2]
    return corners.reshape(-1, 1, 2).astype(np.float64), printed[:, None]
