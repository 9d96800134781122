"""From the frame's geometry to the upright page's."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from deglare.calibration import Lens
from deglare.frames import Floats, Grey
from deglare.parallel import in_parallel

_MAP_STEP = 16
"""A lens bends lines so slowly that its map is computed at every so many pixels, and interpolated."""
_BAND = 256
"""Rows of the page that one thread warps at a time."""


@dataclass(frozen=True)
class Crop:
    """A page's corners in the undistorted frame, clockwise from the one that becomes the top left."""

    corners: np.ndarray
    scale: float = 1.0

    @property
    def size(self) -> tuple[int, int]:
        top, right, bottom, left = np.hypot(*(np.roll(self.corners, -1, axis=0) - self.corners).T)
        return max(round(self.scale * (top + bottom) / 2), 1), max(round(self.scale * (left + right) / 2), 1)

    @property
    def transform(self) -> np.ndarray:
        target = frame_corners(self.size[::-1])
        return cv2.getPerspectiveTransform(self.corners.astype(np.float32), target.astype(np.float32))

    def apply(
        self,
        frame: Grey,
        interpolation: int = cv2.INTER_LINEAR,
        outside: int | None = None,
        lens: Lens | None = None,
    ) -> Grey:
        """`outside` is the level of what lies beyond the frame; by default the frame's rim goes on."""
        border = (cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT), (outside or 0,)
        if lens is None and self.scale == 1 and np.array_equal(self.corners, frame_corners(frame.shape)):
            return frame
        page, transform = np.empty(self.size[::-1], frame.dtype), self.transform
        sources = None if lens is None else self._sources(lens)

        def warp(top: int) -> None:
            band = page[top : top + _BAND]
            if sources is None:
                raised = np.array([[1, 0, 0], [0, 1, -top], [0, 0, 1]]) @ transform
                cv2.warpPerspective(frame, raised, band.shape[::-1], band, interpolation, *border)
            else:
                cv2.remap(frame, sources[top : top + _BAND], None, interpolation, band, *border)  # type: ignore[call-overload]

        in_parallel(warp, range(0, len(page), _BAND))
        return page

    def coarse(self, values: Floats, frame_shape: tuple[int, ...], shape: tuple[int, ...]) -> Floats:
        """The page's part of a map that spans the frame, as a map of this shape that spans the page."""
        corners = rescaled(self.corners, frame_shape, values.shape).astype(np.float32)
        move = cv2.getPerspectiveTransform(corners, frame_corners(shape).astype(np.float32))
        return np.asarray(cv2.warpPerspective(values, move, shape[::-1], borderMode=cv2.BORDER_REPLICATE))

    def _sources(self, lens: Lens) -> Floats:
        width, height = self.size
        across, down = (np.arange(-1, side // _MAP_STEP + 2) + 0.5 for side in (width, height))
        grid = np.dstack(np.meshgrid(across, down)) * _MAP_STEP - 0.5
        sources = distort(cv2.perspectiveTransform(grid, np.linalg.inv(self.transform)), lens)
        fine = cv2.resize(sources.astype(np.float32), None, fx=_MAP_STEP, fy=_MAP_STEP)
        return np.asarray(fine[_MAP_STEP : _MAP_STEP + height, _MAP_STEP : _MAP_STEP + width])


def rescaled(points: np.ndarray, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> np.ndarray:
    """The same places in a resized copy of an image."""
    return np.asarray((points + 0.5) * np.divide(new_shape[1::-1], shape[1::-1]) - 0.5)


def frame_corners(shape: tuple[int, ...]) -> np.ndarray:
    """Whole coordinates are pixels' centres, so a frame's rim is half a pixel further out."""
    height, width = shape[:2]
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5


def inside(shape: tuple[int, ...], corners: np.ndarray) -> Grey:
    """1 within the corners."""
    mask = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(mask, np.rint(corners).astype(np.int32), (1,))
    return mask


def from_top_left(corners: np.ndarray) -> np.ndarray:
    """The same corners, begun so that the page is turned as little as possible."""
    sides = np.roll(corners, -1, axis=0) - corners
    return np.roll(corners, -int((sides[:, 0] / np.hypot(*sides.T)).argmax()), axis=0)


def undistort(image: Grey, lens: Lens | None, frame_shape: tuple[int, ...]) -> Grey:
    """`image` is the camera's frame at any size."""
    if lens is None:
        return image
    maps = _maps(lens, frame_shape, image.shape)
    return np.asarray(cv2.remap(image, *maps, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))


def distort(points: np.ndarray, lens: Lens | None) -> np.ndarray:
    """Where points of the undistorted frame lie in the camera's."""
    if lens is None:
        return points
    offsets = points - lens.centre
    radius2 = (offsets**2).sum(axis=-1, keepdims=True) / lens.focal_px**2
    return np.asarray(offsets * (1 + lens.k1 * radius2 + lens.k2 * radius2**2) + lens.centre)


@lru_cache(maxsize=1)
def _maps(lens: Lens, frame_shape: tuple[int, ...], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    across, down = lens.focal_px * np.divide(shape[::-1], frame_shape[::-1])
    x, y = rescaled(np.array(lens.centre), frame_shape, shape)
    camera = np.array([[across, 0, x], [0, down, y], [0, 0, 1]])
    distortion = np.array([lens.k1, lens.k2, 0, 0])
    return cv2.initUndistortRectifyMap(camera, distortion, np.eye(3), camera, shape[::-1], cv2.CV_16SC2)
