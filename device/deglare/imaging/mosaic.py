"""The polarization mosaic: 2×2 cells, each of four pixels behind polarizers at different angles."""

import cv2
import numpy as np

from deglare.frames import Grey


def whole_cells(image: np.ndarray) -> np.ndarray:
    """Mirror an odd last row or column into a whole cell, which keeps the pattern of angles."""
    height, width = image.shape
    if height % 2 == width % 2 == 0:
        return image
    return cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REFLECT_101)


def cell_min(mosaic: np.ndarray) -> np.ndarray:
    """Each cell's darkest pixel, at half size."""
    return _per_cell(np.minimum, mosaic)


def cell_max(mosaic: np.ndarray) -> np.ndarray:
    """Each cell's brightest pixel, at half size."""
    return _per_cell(np.maximum, mosaic)


def darkest_pixel(mosaic: Grey) -> Grey:
    """The usual glare removal, and the baseline: each cell's darkest pixel, enlarged to full size."""
    height, width = mosaic.shape
    enlarged = cv2.resize(cell_min(mosaic), None, fx=2, fy=2, interpolation=cv2.INTER_LINEAR)
    return np.ascontiguousarray(enlarged[:height, :width], np.uint8)


def intensity(mosaic: Grey) -> Grey:
    """What a camera without polarizers would see, at full size: every angle weighs the same everywhere."""
    return np.asarray(cv2.GaussianBlur(mosaic, (3, 3), 0))


def _per_cell(pick: np.ufunc, mosaic: np.ndarray) -> np.ndarray:
    mosaic = whole_cells(mosaic)
    rows = pick(mosaic[0::2], mosaic[1::2])
    return np.asarray(pick(rows[:, 0::2], rows[:, 1::2]))
