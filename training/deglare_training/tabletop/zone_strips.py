"""Strips of a machine-readable zone as real print and a camera leave them, with what each place holds."""

import string
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from deglare.document.mrz.characters import ALPHABET, BETWEEN, NOTHING, STRIDE
from deglare.document.mrz.lines import HEIGHT, PITCH
from deglare.errors import MissingDependencyError
from deglare.frames import Floats, Grey
from deglare_training.sim.fields import blurred, log_uniform, pick, smooth_noise
from deglare_training.sim.text import load_font

IGNORED = -100
"""The label of a place that is neither clearly on a character nor clearly between two."""

_FINE = 2
"""Strips are drawn this much larger."""
_CELL, _TALL = _FINE * PITCH, _FINE * HEIGHT
_CHARACTERS = 10
_ZONE_FACES = (
    ("OCRB",) * 10 + ("OCRBS",) * 6 + ("DejaVuSansMono", "LiberationMono-Regular", "DejaVuSansMono-Bold")
)
"""Specimens and older passports are often set in another face than OCR-B."""
_OTHER_FACES = ("DejaVuSans", "LiberationSerif-Regular", "LiberationSans-Bold", "NimbusMonoPS-Regular")
_OTHER_TEXT = string.ascii_lowercase.translate(str.maketrans("", "", "cosuvwxzl")) + "   .,:-/()"
_WEIGHTS = np.array([3 if each in "0O" else 6 if each == "<" else 1.0 for each in ALPHABET])
_HIDDEN = 0.15
"""A character that has lost this share of its ink to something opaque cannot be read."""


@dataclass(frozen=True)
class Strip:
    pixels: Grey
    labels: np.ndarray


@cache
def _glyph(face: str, character: str) -> Floats:
    """Ink from 0 to 1, in the middle of one cell."""
    font = load_font(face, 100)
    if not isinstance(getattr(font, "path", None), str):  # Pillow's own face stood in for it
        raise MissingDependencyError(f"the font {face} is missing; docs/page-models.md names the packages")
    font = load_font(face, round(100 * _CELL / font.getlength("0" if face in _ZONE_FACES else "H")))
    _, top, _, bottom = font.getbbox("H", anchor="ms")
    image = Image.new("L", (_CELL, _TALL))
    ImageDraw.Draw(image).text((_CELL / 2, (_TALL - top - bottom) / 2), character, 255, font, anchor="ms")
    return np.divide(np.asarray(image), 255, dtype=np.float32)


def _set_line(rng: Generator, face: str) -> tuple[Floats, np.ndarray]:
    """The ink of a row of cells, and each cell's class."""
    classes = rng.choice(len(ALPHABET), _CHARACTERS + 2, p=_WEIGHTS / _WEIGHTS.sum())
    cells = [_glyph(face, ALPHABET[each]) for each in classes]
    if rng.random() < 0.25:  # the zone's end, or other print
        cut, other = int(rng.integers(len(cells))), pick(rng, _OTHER_FACES)
        text = pick(rng, (" ", " ", _OTHER_TEXT))
        for place in pick(rng, (range(cut), range(cut, len(cells)))):
            cells[place], classes[place] = _glyph(other, pick(rng, text)), NOTHING
    return np.hstack(cells), classes


def _printed(rng: Generator, ink: Floats) -> Floats:
    """Heavier or lighter, out of shape as another foundry's cut is, and worn."""
    shape = (ink.shape[0], ink.shape[1])
    y, x = np.indices(shape, np.float32)
    bend = rng.uniform(0, 0.9)
    x, y = (axis + smooth_noise(rng, shape, 18) * bend for axis in (x, y))
    spread = blurred(np.asarray(cv2.remap(ink, x, y, cv2.INTER_LINEAR), np.float32), 1.5)
    if rng.random() < 0.3:
        spread = spread + smooth_noise(rng, shape, rng.uniform(2, 4)) * rng.uniform(0, 0.12)
    ink = np.clip((spread - rng.uniform(0.22, 0.62)) * 5 + 0.5, 0, 1)
    if rng.random() < 0.35:
        wear = smooth_noise(rng, shape, log_uniform(rng, 3, 40)) * rng.uniform(0.1, 0.35)
        ink = ink * np.clip(0.9 + wear, 0.15, 1)
    return np.asarray(ink, np.float32)


def _ground(rng: Generator, shape: tuple[int, int]) -> Floats:
    """Paper with security printing, scratches and the edge of the page."""
    ground = 1 + smooth_noise(rng, shape, log_uniform(rng, 10, 200)) * rng.uniform(0, 0.08)
    y, x = np.indices(shape, np.float32)
    for _ in range(rng.integers(3)):
        turn, period = rng.uniform(0, np.pi), log_uniform(rng, 4, 30)
        phase = (x * np.cos(turn) + y * np.sin(turn)) / period + smooth_noise(rng, shape, 60) * rng.uniform(
            0, 2
        )
        ground *= 1 - rng.uniform(0, 0.35) * np.cos(2 * np.pi * phase.astype(np.float32)).clip(0) ** 2
    for _ in range(rng.poisson(0.6)):
        start, end = (rng.random((2, 2)) * shape[::-1]).astype(int).tolist()
        cv2.line(ground, start, end, (rng.uniform(0.5, 1.1),), int(rng.integers(1, 3)))
    if rng.random() < 0.1:
        ground[pick(rng, (np.s_[:8], np.s_[-8:]))] *= rng.uniform(0.05, 0.7)
    return np.asarray(ground, np.float32)


def _cover(rng: Generator, shape: tuple[int, int]) -> Floats:
    """1 under a finger or a glint."""
    cover = np.zeros(shape, np.float32)
    middle = (rng.uniform(0, shape[1]), rng.uniform(-0.2, 1.2) * shape[0])
    sides = (log_uniform(rng, 12, 220), log_uniform(rng, 12, 120))
    cv2.ellipse(cover, (middle, sides, rng.uniform(0, 180)), (1,), cv2.FILLED)
    return blurred(cover, log_uniform(rng, 0.7, 4))


def _photographed(rng: Generator, image: Floats) -> Grey:
    """At 85 dpi or more, where a pitch is a tenth of an inch."""
    pitch = log_uniform(rng, 8.5, 30)
    size = (round(image.shape[1] * pitch / _CELL), round(image.shape[0] * pitch / _CELL))
    image = blurred(image, _CELL / pitch * rng.uniform(0.35, 1 if pitch > 13 else 0.75))
    small = cv2.resize(image.clip(0) ** rng.uniform(0.5, 1.1), size) * rng.uniform(150, 255)
    small += rng.standard_normal(small.shape, np.float32) * log_uniform(rng, 0.5, 7)
    if rng.random() < 0.3:
        small = 2 * small - cv2.GaussianBlur(small, (0, 0), 1.2)
    pixels = small.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.25:
        jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        pixels = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return np.asarray(cv2.resize(pixels, (_CHARACTERS * PITCH, HEIGHT)))


class ZoneStrips:
    def __init__(self, rng: Generator) -> None:
        self._rng = rng

    def draw(self) -> Strip:
        rng, face = self._rng, pick(self._rng, _ZONE_FACES)
        line, classes = _set_line(rng, face)
        shape = (_TALL, _CHARACTERS * _CELL)
        wide, tall = log_uniform(rng, 0.92, 1.09), log_uniform(rng, 0.82, 1.2)
        left, up, slant = rng.uniform(0, _CELL), rng.normal(0, 2), rng.normal(0, 0.035)
        # From the strip's pixels to the line's.
        back = np.array([[wide, slant, left - slant * _TALL / 2], [0, tall, (1 - tall) * _TALL / 2 + up]])
        own = ink = cv2.warpAffine(line, back, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        for way in (-1, 1):
            if rng.random() < 0.5:
                shift = np.array([[1, 0, 0], [0, 1, way * _CELL * rng.uniform(1.4, 1.9)]])
                ink = np.maximum(ink, cv2.warpAffine(np.roll(own, 3 * _CELL, axis=1), shift, shape[::-1]))
        image = _ground(rng, shape) * (
            1 - _printed(rng, np.asarray(ink, np.float32)) * rng.uniform(0.55, 0.97)
        )

        cells = np.minimum((np.arange(shape[1]) * wide + left) // _CELL, len(classes) - 1).astype(int)
        if rng.random() < 0.25:
            cover = _cover(rng, shape)
            image += (pick(rng, (rng.uniform(0.1, 0.7), rng.uniform(0.95, 1.3))) - image) * cover
            lost, all_ink = (
                np.bincount(cells, each.sum(axis=0), len(classes)) for each in (own * cover**2, own)
            )
            classes = np.where(lost > _HIDDEN * all_ink, NOTHING, classes)

        places = ((np.arange(shape[1] // (_FINE * STRIDE)) + 0.5) * _FINE * STRIDE * wide + left) / _CELL
        labels, off = classes[np.minimum(places.astype(int), len(classes) - 1)], np.abs(places % 1 - 0.5)
        labels = np.where(labels == NOTHING, NOTHING, np.where(off > 0.27, BETWEEN, labels))
        labels[(off > 0.23) & (off <= 0.31)] = labels[:2] = labels[-2:] = IGNORED
        return Strip(_photographed(rng, image), labels)
