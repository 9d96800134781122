"""From the frame's geometry to the upright page's."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from deglare.calibration import Lens
from deglare.frames import Grey


@dataclass(frozen=True)
class Crop:
    """A page's corners, clockwise from the one that becomes the top left, and how much it is enlarged."""

    corners: np.ndarray
    scale: float

    @property
    def size(self) -> tuple[int, int]:
        top, right, bottom, left = np.hypot(*(np.roll(self.corners, -1, axis=0) - self.corners).T)
        return max(round(self.scale * (top + bottom) / 2), 1), max(round(self.scale * (left + right) / 2), 1)

    @property
    def transform(self) -> np.ndarray:
        target = frame_corners(self.size[::-1])
        return cv2.getPerspectiveTransform(self.corners.astype(np.float32), target.astype(np.float32))

    def apply(self, frame: Grey, interpolation: int = cv2.INTER_LINEAR, outside: int | None = None) -> Grey:
        """`outside` is the level of what lies beyond the frame; by default the frame's rim goes on."""
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        return np.asarray(
            cv2.warpPerspective(
                frame, self.transform, self.size, None, interpolation, border, (outside or 0,)
            )
        )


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


def undistort(frame: Grey, lens: Lens | None, interpolation: int = cv2.INTER_CUBIC) -> Grey:
    if lens is None:
        return frame
    return np.asarray(cv2.remap(frame, *_maps(lens, frame.shape), interpolation, None, cv2.BORDER_REPLICATE))


def distort(points: np.ndarray, lens: Lens | None) -> np.ndarray:
    """Where points of the undistorted frame lie in the camera's."""
    if lens is None:
        return points
    offsets = points - lens.centre
    radius2 = (offsets**2).sum(axis=1, keepdims=True) / lens.focal_px**2
    return np.asarray(offsets * (1 + lens.k1 * radius2 + lens.k2 * radius2**2) + lens.centre)


@lru_cache(maxsize=1)
def _maps(lens: Lens, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    camera = np.array([[lens.focal_px, 0, lens.centre[0]], [0, lens.focal_px, lens.centre[1]], [0, 0, 1]])
    distortion = np.array([lens.k1, lens.k2, 0, 0])
    return cv2.initUndistortRectifyMap(camera, distortion, np.eye(3), camera, shape[::-1], cv2.CV_16SC2)
