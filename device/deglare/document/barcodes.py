"""Decoding a page's barcodes."""

import base64

import cv2
import numpy as np
import zxingcpp

from deglare.document.lighting import PAPER
from deglare.frames import Grey
from deglare.imaging.resample import shrink
from deglare.mqtt.readings import Barcode

_SMALL_PAGE = 1_000_000
"""Pixels. Up to this size the whole page is searched."""
_CELLS = 400
"""Along the longer side of the map in which codes are looked for."""
_DENSE = 0.8
"""A code is about half ink, so it averages less than this share of the paper's level. Text averages more."""
_INK_SHARE, _FAINTEST = 0.36, 16
"""A faint code is known by that share of its own ink's contrast, if that is at least so many grey levels."""
_WINDOW = np.ones((5, 5), np.uint8)
_QUIET_ZONE = np.ones((17, 17), np.uint8)
"""A region that is larger than this may be a code with broad bars, and gets three times as much."""


def read_barcodes(page: Grey, everywhere: bool = False) -> list[Barcode]:
    """From an evenly lit page. Unless `everywhere`, only its dense parts are searched."""
    boxes = [(0, 0, *page.shape[::-1])] if everywhere or page.size <= _SMALL_PAGE else _dense_boxes(page)
    found = []
    for left, top, width, height in boxes:
        part = np.ascontiguousarray(page[top : top + height, left : left + width])
        for code in zxingcpp.read_barcodes(part, text_mode=zxingcpp.TextMode.Plain):
            at = code.position
            corners = [
                (p.x + left, p.y + top) for p in (at.top_left, at.top_right, at.bottom_right, at.bottom_left)
            ]
            found.append(
                Barcode(
                    format=code.format.name,
                    text=code.text,
                    base64=base64.b64encode(code.bytes).decode(),
                    corners=corners,
                )
            )
    return found


def _dense(page: Grey, step: int) -> np.ndarray:
    """A mask with one value for each cell of `step` pixels a side."""
    means = cv2.blur(shrink(page, step), _WINDOW.shape)
    darkest = cv2.erode(page, np.ones((step, step), np.uint8), anchor=(0, 0))[::step, ::step]
    ink = cv2.erode(darkest[: len(means), : means.shape[1]], _WINDOW).astype(np.float32)
    inky = PAPER - means > np.clip(_INK_SHARE * (PAPER - ink), _FAINTEST, (1 - _DENSE) * PAPER)
    return cv2.morphologyEx(inky.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))


def _dense_boxes(page: Grey) -> list[tuple[int, ...]]:
    """x, y, width and height of each dense region and its quiet zone. No two overlap."""
    step = max(max(page.shape) // _CELLS, 1)
    dense = _dense(page, step)
    large = cv2.morphologyEx(cv2.morphologyEx(dense, cv2.MORPH_CLOSE, _WINDOW), cv2.MORPH_OPEN, _QUIET_ZONE)
    mask, boxes = cv2.dilate(dense | cv2.dilate(large, _QUIET_ZONE, iterations=2), _QUIET_ZONE), None
    while True:
        regions, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if boxes is not None and len(regions) == len(boxes):
            return [tuple(step * each for each in box) for box in boxes]
        boxes = [cv2.boundingRect(region) for region in regions]
        for box in boxes:
            cv2.rectangle(mask, box, (1,), cv2.FILLED)
