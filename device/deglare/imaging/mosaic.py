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


def warp_mosaic(mosaic: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Move the scene under the polarizers. `sources` is a 2×3 transform from the result's pixels to these.

    Plain resampling would mix the angles, and so hide the glare from whatever comes next. Polarized light is
    what makes columns and rows alternate, so those two parts are taken out, moved, and put back in step.
    The mosaic is in whole cells.
    """

    def moved(image: np.ndarray, transform: np.ndarray, interpolation: int) -> np.ndarray:
        flags = cv2.WARP_INVERSE_MAP | interpolation
        return cv2.warpAffine(image, transform, image.shape[::-1], None, flags, cv2.BORDER_REPLICATE)

    height, width = mosaic.shape
    signs = [np.resize(np.array([1, -1], np.float32), shape) for shape in ((1, width), (height, 1))]
    light = mosaic.astype(np.float32)
    parts = [cv2.pyrDown(light * sign) for sign in signs]
    for part, sign in zip(parts, signs, strict=True):
        light -= cv2.pyrUp(part) * sign
    light = moved(light, sources, cv2.INTER_CUBIC)
    for part, sign in zip(parts, signs, strict=True):
        light += cv2.pyrUp(moved(part, sources * (1, 1, 0.5), cv2.INTER_LINEAR)) * sign
    # Beside a glint the filters ring. No pixel may come out darker than all those that it lies among.
    least = moved(cv2.erode(mosaic, np.ones((3, 3), np.uint8)), sources, cv2.INTER_NEAREST)
    light.clip(least, 255, out=light)
    return cv2.convertScaleAbs(light) if mosaic.dtype == np.uint8 else light


def _per_cell(pick: np.ufunc, mosaic: np.ndarray) -> np.ndarray:
    mosaic = whole_cells(mosaic)
    rows = pick(mosaic[0::2], mosaic[1::2])
    return np.asarray(pick(rows[:, 0::2], rows[:, 1::2]))
