"""Documents of any design, pasted together from lines that were set beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats, Grey
from deglare_training.sim import pictures, text
from deglare_training.sim.fields import Shape, blurred, log_uniform, pick, resized, smooth_noise
from deglare_training.tabletop.scripts import EM, LINE_HEIGHT, MIDDLE

LONG_SIDE = 960
_BROAD_STROKE = 13
"""Ink that is wider than this, in the sheet's pixels, counts as a tone."""


@dataclass(frozen=True)
class Design:
    pixels: Grey
    """255 is white paper."""
    print: Grey
    """255 on lines of text and on codes."""
    tone: Grey
    """255 where no bare paper shows."""


class _Canvas:
    def __init__(self, rng: Generator, shape: Shape, specimens: Sequence[Grey]) -> None:
        self.rng, self.faces = rng, [pick(rng, specimens) for _ in range(2)]
        self.pixels = np.full(shape, 255, np.uint8)
        self.print, self.tone = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
        self.ink = pick(rng, (rng.uniform(0, 50), rng.uniform(0, 50), rng.uniform(40, 140)))

    def write(self, x: int, y: int, width: int, em: float) -> None:
        """One line whose top is at y, in whichever ink shows on what is there."""
        line, scale = pick(self.rng, list(pick(self.rng, self.faces[:1] * 3 + self.faces[1:]))), em / EM
        height = round(LINE_HEIGHT * scale)
        top = round(y + em / 2 - MIDDLE * scale)
        width = min(width, self.pixels.shape[1] - x, int(line.shape[1] * scale))
        if width < 4 or top < 0 or top + height > len(self.pixels):
            return
        length = min(max(round(width / scale), 1), line.shape[1])
        start = self.rng.integers(line.shape[1] - length + 1)
        filtering = cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR
        cover = resized(line[:, start : start + length], (height, width), filtering) / 255
        under = self.pixels[top : top + height, x : x + width]
        ink = self.ink * under.mean() / 255 if under.mean() > 125 else 250
        under[:] = under + (ink - under.astype(np.float32)) * cover
        self.print[y : y + round(em), x : x + width] = 255

    def paragraph(self, x: int, y: int, width: int, height: int, em: float) -> None:
        pitch, ragged = em * self.rng.uniform(1.15, 2.1), pick(self.rng, (0, 0.1, 0.25, 0.75))
        indent = pick(self.rng, (0, 0, 0, 0.5, 1))
        for top in np.arange(y, y + height - em + 1, pitch):
            short = round(width * ragged * self.rng.random())
            self.write(x + round(indent * short), round(top), width - short, em)

    def table(self, x: int, y: int, width: int, height: int, em: float) -> None:
        rng, columns = self.rng, int(self.rng.integers(1, 5))
        pitch, rule, boxed = round(em * rng.uniform(1.6, 3.5)), int(rng.integers(0, 4)), rng.random() < 0.6
        for top in range(y, y + height - pitch + 1, pitch):
            if rng.random() < 0.12:
                self.fill(x, top, width, pitch, rng.uniform(150, 235))
            for left in range(x, x + width - columns, max(width // columns, 1)):
                if rng.random() < 0.75:
                    self.write(left + 4, top + 3, round(width / columns * rng.uniform(0.2, 0.9)), em)
                if rule:
                    corner = (left, top if boxed else top + pitch)
                    cv2.rectangle(
                        self.pixels, corner, (left + width // columns, top + pitch), (self.ink,), rule
                    )

    def fill(self, x: int, y: int, width: int, height: int, level: float) -> None:
        self.pixels[y : y + height, x : x + width] = level
        self.tone[y : y + height, x : x + width] = 255

    def paste(self, x: int, y: int, picture: Floats, label: Grey | None) -> None:
        box = np.s_[y : y + len(picture), x : x + picture.shape[1]]
        rows, columns = self.pixels[box].shape
        self.pixels[box] = self.pixels[box] * picture[:rows, :columns].clip(0, 1)
        if label is not None:
            label[box] = 255


def _picture(rng: Generator, shape: Shape) -> Floats:
    """Crisp or soft, deep or pale. A pale one fades into the paper."""
    small = (max(shape[0] // 3, 12), max(shape[1] // 3, 12))
    picture = pick(rng, (pictures.portrait, pictures.scenery))(rng, small) ** rng.uniform(0.4, 1)
    if rng.random() < 0.4:
        picture = blurred(picture / np.percentile(picture, 90), min(small) * rng.uniform(0.005, 0.05))
    return 1 - (1 - resized(picture, shape)) * pick(rng, (1, 1, rng.uniform(0.35, 1)))


def _code(rng: Generator, shape: Shape) -> Floats:
    if shape[0] != shape[1] or rng.random() < 0.5:
        return pictures.barcode(text.digits(rng, int(rng.integers(6, 40))), shape)
    modules = rng.random((int(rng.integers(14, 60)),) * 2) < 0.5
    return resized(np.pad(modules, 1, constant_values=True) * 0.9 + 0.1, shape, cv2.INTER_NEAREST)


def _stamp(rng: Generator, canvas: _Canvas, shape: Shape) -> Floats:
    """A few bold, pale letters in a frame or a ring."""
    line = pick(rng, list(canvas.faces[1]))[6:38, 200 : 200 + int(rng.integers(40, 110))]
    ink = resized(cv2.dilate(line, np.ones((int(rng.integers(1, 4)),) * 2, np.uint8)), shape) / 255
    centre, stroke = (shape[1] / 2, shape[0] / 2), int(rng.integers(2, 22))
    if rng.random() < 0.4:
        cv2.ellipse(ink, (centre, (shape[1] * 0.9, shape[0] * 0.9), 0), (1,), stroke)
    elif rng.random() < 0.6:
        cv2.rectangle(ink, (0, 0), shape[::-1], (1,), 2 * stroke)
    turned = cv2.warpAffine(ink, cv2.getRotationMatrix2D(centre, rng.normal(0, 10), 0.85), shape[::-1])
    return np.asarray(1 - turned * rng.uniform(0.15, 0.7), np.float32)


def _block(rng: Generator, canvas: _Canvas, x: int, y: int, width: int, height: int, em: float) -> None:
    kinds = ("prose", "table", "heading", "picture", "code", "panel", "pen", "nothing")
    kind = rng.choice(kinds, p=(0.39, 0.15, 0.07, 0.11, 0.06, 0.1, 0.03, 0.09))
    if kind == "panel":
        canvas.fill(x, y, width, height, pick(rng, (rng.uniform(5, 110), rng.uniform(140, 235))))
    if kind == "prose" or (kind == "panel" and rng.random() < 0.7):
        canvas.paragraph(x + 3, y + 3, width - 6, height, em * rng.uniform(0.8, 1.2))
    elif kind == "table":
        canvas.table(x, y, width, height, em)
    elif kind == "heading":
        canvas.write(x, y, round(width * rng.uniform(0.4, 1)), min(height, em * rng.uniform(1.3, 4)))
    elif kind == "picture":
        canvas.paste(x, y, _picture(rng, (height, min(width, 2 * height))), canvas.tone)
    elif kind == "code":
        side = min(width, height)
        canvas.paste(x, y, _code(rng, pick(rng, ((side, side), (min(height, 130), width)))), canvas.print)
    elif kind == "pen":
        canvas.paste(x, y, pictures.handwriting(rng, (min(height, 70), min(width, 400))), canvas.print)


def _blocks(rng: Generator, canvas: _Canvas, top: int, em: float) -> None:
    height, width = canvas.pixels.shape
    margin = round(min(height, width) * rng.uniform(0.015, 0.13))
    y, end = top + margin, (height - margin) * pick(rng, (1, 1, 1, rng.uniform(0.4, 1)))
    while end - y > max(1.3 * em, 20):
        tall = round(min(max(height * log_uniform(rng, 0.08, 0.8), 2 * em), end - y))
        split = round(width * rng.uniform(0.3, 0.7))
        columns = [(margin, split - 8), (split + 8, width - margin)]
        for left, right in columns if rng.random() < 0.35 else [(margin, width - margin)]:
            if right - left > 30:
                _block(rng, canvas, left, y, right - left, tall, em)
        y += tall + round(em * rng.uniform(0.2, 2))


def random_design(rng: Generator, specimens: Sequence[Grey]) -> Design:
    """A page, card, receipt, label or cover."""
    short = round(LONG_SIDE * pick(rng, (0.707, 0.773, 0.63, rng.uniform(0.6, 1), rng.uniform(0.25, 0.6))))
    height, width = shape = (LONG_SIDE, short) if rng.random() < 0.6 else (short, LONG_SIDE)
    canvas, em, top = _Canvas(rng, shape, specimens), log_uniform(rng, 8, 44 if height > width else 62), 0
    kinds = ("prose", "plain", "banded", "dark", "picture", "patterned", "sparse", "blank", "code")
    kind = rng.choice(kinds, p=(0.17, 0.33, 0.18, 0.1, 0.04, 0.08, 0.04, 0.03, 0.03))
    if kind == "dark":
        canvas.fill(0, 0, width, height, log_uniform(rng, 8, 120))
    elif kind == "picture":
        canvas.paste(0, 0, _picture(rng, shape), canvas.tone)
    elif kind == "patterned":
        canvas.paste(0, 0, pictures.guilloche(rng, shape) ** rng.uniform(0.5, 2.5), None)
    elif kind == "banded":  # to the very edge, where it may be as dark as the platen
        band, level = (
            round(height * rng.uniform(0.07, 0.3)),
            pick(rng, (log_uniform(rng, 8, 60),) * 2 + (170,)),
        )
        y = pick(rng, (0, 0, 0, height - band, round(height * 0.1)))
        canvas.fill(0, y, width, band, level)
        if rng.random() < 0.85:
            size = min(band * 0.45, em * rng.uniform(1, 2))
            canvas.write(
                width // 16, y + round((band - size) / 2), round(width * rng.uniform(0.3, 0.85)), size
            )
        top = band + y if y < height / 2 else 0
    if kind == "sparse":
        for _ in range(rng.integers(1, 4)):
            x, y = (rng.uniform(0.05, 0.8, 2) * (width, height)).astype(int)
            canvas.write(x, y, round(em * rng.uniform(3, 14)), em)
    elif kind == "code":
        side = round(short * rng.uniform(0.5, 0.9))
        canvas.paste((width - side) // 2, (height - side) // 2, _code(rng, (side, side)), canvas.print)
    elif kind == "prose":
        x, y = (rng.uniform(0.03, 0.15, 2) * short).astype(int).tolist()
        canvas.paragraph(x, y, width - 2 * x, round((height - 2 * y) * min(rng.uniform(0.4, 1.6), 1)), em)
    elif kind != "blank":
        _blocks(rng, canvas, top, em)
        if rng.random() < 0.15:
            across = round(short * rng.uniform(0.25, 0.8))
            at = rng.integers(width - across), rng.integers(height - across // 2)
            canvas.paste(int(at[0]), int(at[1]), _stamp(rng, canvas, (across // 2, across)), None)
    broad = cv2.morphologyEx(canvas.pixels, cv2.MORPH_CLOSE, np.ones((_BROAD_STROKE,) * 2, np.uint8)) < 222
    if kind != "patterned":
        canvas.tone[cv2.dilate(broad.view(np.uint8), np.ones((7, 7), np.uint8)) > 0] = 255
    if rng.random() < 0.1:  # a photocopy's specks
        canvas.pixels[smooth_noise(rng, shape, rng.uniform(1.5, 4)) > rng.uniform(2.6, 3.4)] = 40
    return Design(canvas.pixels, canvas.print, canvas.tone)
