"""Cleaning captures and files: with the most exact graph, and in bounded memory whatever their size."""

import math

import cv2
import numpy as np

from deglare.frames import Grey
from deglare.inference.protocol import Backend

_OVERLAP = 64
"""Pixels that a tile takes in on each side, only to see its surroundings."""
_ALIGNMENT = 32
"""Tiles start on the whole image's blocks, and so on its pattern of polarizers."""


def clean_exactly(backend: Backend, image: Grey) -> Grey:
    """`backend` must have no frame in flight."""
    if image.shape[0] * image.shape[1] <= backend.most_pixels:
        return _whole(backend, image)
    return _in_tiles(backend, image) if backend.kind == "mosaic" else _from_smaller_copy(backend, image)


def _whole(backend: Backend, image: Grey) -> Grey:
    backend.submit(image, exact=True)
    return backend.collect()


def _in_tiles(backend: Backend, mosaic: Grey) -> Grey:
    """A mosaic cannot be reduced: its pattern is what tells glare from the page."""
    step = (math.isqrt(backend.most_pixels) - 2 * _OVERLAP) // _ALIGNMENT * _ALIGNMENT
    result = np.empty_like(mosaic)
    for top in range(0, mosaic.shape[0], step):
        for left in range(0, mosaic.shape[1], step):
            y, x = max(0, top - _OVERLAP), max(0, left - _OVERLAP)
            tile = _whole(backend, mosaic[y : top + step + _OVERLAP, x : left + step + _OVERLAP])
            result[top : top + step, left : left + step] = tile[top - y :, left - x :][:step, :step]
    return result


def _from_smaller_copy(backend: Backend, photo: Grey) -> Grey:
    """Takes from the photo what the network took from the copy, so all of its detail stays."""
    height, width = photo.shape[:2]
    scale = math.sqrt(backend.most_pixels / (height * width))
    size = max(1, int(width * scale)), max(1, int(height * scale))
    small = np.asarray(cv2.resize(photo, size, interpolation=cv2.INTER_AREA), np.uint8)
    cleaned = _whole(backend, small)
    lowered = cv2.subtract(photo, cv2.resize(cv2.subtract(small, cleaned), (width, height)))
    # Enlarged, a glint spills over its neighbours. They must not sink below the cleaned copy.
    return np.asarray(cv2.max(lowered, cv2.min(photo, cv2.resize(cleaned, (width, height)))))
