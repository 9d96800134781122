"""What lies where in a frame, as a small network sees it in a reduced view."""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path

import cv2
import numpy as np

from deglare.document.small_models import load_model
from deglare.frames import Floats, Grey
from deglare.imaging.mosaic import cell_max, cell_min

WORKING_PIXELS = 1280 * 1024
"""Every frame is judged at about this size, so that the answer does not depend on its resolution."""
BLOCK = 4
"""The network sees the mean, darkest and lightest of each block of this many working pixels a side."""
CELL = 8
"""Its maps have one value for this many working pixels a side."""
_CLEAR_STROKE, _LIGHTER, _WHITE = 0.6, 1.1, 220
_MULTIPLE = 128
_LONGEST = 24 * _MULTIPLE


@dataclass(frozen=True)
class Layout:
    """Maps from 0 to 1 that span the frame."""

    document: Floats
    """It goes on beneath a hand."""
    rim: Floats
    """The edge of each document, which parts two that touch."""
    cover: Floats
    """A hand, or another thing that stands above the documents."""
    print: Floats
    """Lines of text and codes, seen or not."""
    tone: Floats
    """Pictures, tints and broad strokes: where no bare paper shows how the light falls."""
    glare: Floats
    washed_out: Floats
    """Print that glare has made unreadable."""
    hidden: Floats
    """Print that something lies on."""


MAPS = tuple(field.name for field in fields(Layout))


def working_image(frame: Grey) -> Grey:
    """The frame at the size at which it is judged. Its proportions are a little changed."""
    height, width = frame.shape
    scale = math.sqrt(WORKING_PIXELS / frame.size)
    size = [min(max(round(side * scale / _MULTIPLE), 1) * _MULTIPLE, _LONGEST) for side in (width, height)]
    return resized(frame, size[0], size[1])


def resized(image: np.ndarray, width: int, height: int) -> Grey:
    """Without aliasing, and by way of a whole factor, for which OpenCV is several times faster."""
    down, across = max(round(image.shape[0] / height), 1), max(round(image.shape[1] / width), 1)
    if down > 1 or across > 1:
        rows, columns = image.shape[0] // down, image.shape[1] // across
        image = cv2.resize(
            image[: rows * down, : columns * across], (columns, rows), interpolation=cv2.INTER_AREA
        )
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR))


def pooled(working: Grey) -> Grey:
    """(3, rows, columns): each block's mean, darkest and lightest level."""
    mean = cv2.resize(working, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
    return np.stack([mean, *block_extremes(working)])


def block_extremes(image: Grey) -> list[np.ndarray]:
    """Each block's darkest and lightest level."""
    square = np.ones((BLOCK, BLOCK), np.uint8)
    return [spread(image, square, anchor=(0, 0))[::BLOCK, ::BLOCK] for spread in (cv2.erode, cv2.dilate)]


def features(view: Grey) -> Floats:
    """The network's input. Contrasts are relative, so that a dark card shows as well as a white page."""
    mean, darkest, lightest = view.astype(np.float32)
    logs = np.log(mean + 6)
    return np.stack(
        [
            logs - 4,
            np.tanh(8 * (logs - cv2.blur(logs, (7, 7), borderType=cv2.BORDER_REPLICATE))),
            np.tanh(3 * (mean - darkest) / (mean + 12)),
            np.tanh(3 * (lightest - mean) / (lightest + 12)),
            np.square(np.square(lightest / 255)),
            np.square(darkest / 255),
        ]
    )


def find_layout(working: Grey, model: Path | None = None) -> Layout:
    view = pooled(working)
    layout = Layout(*load_model("layout", model).run(features(view)[None])[0])
    return replace(layout, washed_out=layout.washed_out * _may_be_washed_out(view, layout.document > 0.5))


def _may_be_washed_out(view: Grey, on_document: np.ndarray) -> np.ndarray:
    """The pixels must agree: such print shows no clear stroke, and is lighter than the page elsewhere."""
    darkest, lightest = cell_min(view[1]), cell_max(view[2])
    paper = cv2.dilate(cell_max(view[0]), np.ones((7, 7), np.uint8))[on_document]
    least = min(_LIGHTER * float(np.percentile(paper, 10)), _WHITE) if paper.size else 0
    return np.asarray((darkest > _CLEAR_STROKE * lightest) & (lightest > least))
