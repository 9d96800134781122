"""A page, and a sheet to draw one on in millimetres."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from deglare.frames import Floats, Grey
from deglare_training.sim.fields import Shape
from deglare_training.sim.text import load_font

MM_PER_INCH = 25.4
Box = tuple[int, int, int, int]
"""x, y, width and height in the page's pixels."""


def box_outline(box: Box, homography: np.ndarray) -> np.ndarray:
    """(4, 2): where `homography` takes the corners of `box`, clockwise from its top left."""
    x, y, width, height = box
    corners = np.array([[[x, y], [x + width, y], [x + width, y + height], [x, y + height]]], np.float64)
    return cv2.perspectiveTransform(corners - 0.5, homography)[0]


@dataclass(frozen=True)
class Page:
    """An upright document, and what is written on it."""

    kind: str
    pixels: Grey
    """Linear reflectance; 255 is white paper."""
    dpi: float
    lines: tuple[tuple[str, Box], ...]
    mrz: tuple[str, ...] = ()
    barcodes: tuple[str, ...] = ()
    portrait: Box | None = None
    hologram: Box | None = None

    @property
    def words(self) -> list[str]:
        return [word for text, _ in self.lines for word in text.split()]


class Sheet:
    def __init__(self, width: float, height: float, dpi: float, paper: float = 1.0) -> None:
        self.width, self.height, self.dpi = width, height, dpi
        self._image = Image.new("L", (self._px(width), self._px(height)), round(255 * paper))
        self._draw = ImageDraw.Draw(self._image)
        self._lines: list[tuple[str, Box]] = []

    def _px(self, mm: float) -> int:
        return max(1, round(mm * self.dpi / MM_PER_INCH))

    def box(self, x: float, y: float, width: float, height: float) -> Box:
        return self._px(x), self._px(y), self._px(width), self._px(height)

    def write(
        self, text: str, x: float, y: float, face: str, points: float, ink: float, right: float | None = None
    ) -> None:
        """Set one line with its top left at x, y, leaving off the words that would pass `right`."""
        font = load_font(face, max(4, round(points * self.dpi / 72)))
        room = self._px((right or self.width - 2) - x)
        while text and font.getlength(text) > room:
            text = text.rpartition(" ")[0]
        if text:
            at = (self._px(x), self._px(y))
            self._draw.text(at, text, round(255 * ink), font)
            left, top, end, bottom = (round(edge) for edge in self._draw.textbbox(at, text, font))
            self._lines.append((text, (left, top, end - left, bottom - top)))

    def fill(self, x: float, y: float, width: float, height: float, ink: float) -> None:
        left, top, across, down = self.box(x, y, width, height)
        self._draw.rectangle((left, top, left + across - 1, top + down - 1), round(255 * ink))

    def overprint(
        self, picture: Callable[[Shape], Floats], x: float, y: float, width: float, height: float
    ) -> Box:
        """Multiply in a picture, which is drawn at the shape that it is given."""
        left, top, across, down = box = self.box(x, y, width, height)
        under = np.asarray(self._image.crop((left, top, left + across, top + down)))
        self._image.paste(Image.fromarray((under * picture((down, across))).astype(np.uint8)), (left, top))
        return box

    def page(self, kind: str) -> Page:
        return Page(kind, np.asarray(self._image), self.dpi, tuple(self._lines))
