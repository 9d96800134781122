"""Patches of upright print, as a camera, a photocopier or a fax might pass them on."""

import cv2
import numpy as np
from numpy.random import Generator

from deglare.document.upright import PATCH
from deglare.frames import Grey
from deglare_training.sim.fields import log_uniform, pick
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.tabletop.scripts import EM, LINE_HEIGHT, MIDDLE, SCRIPTS, TRAINING_FONTS, specimen
from deglare_training.tabletop.sheets import random_design

_SCRIPTS = (*SCRIPTS, "latin", "latin", "latin", "chinese", "chinese", "cyrillic")
"""Latin has the most styles, and Chinese the fewest clues."""
_WIDTH = 40 * EM
_DOCUMENT_SHARE = 0.08
_LEAST_PRINT = 9
"""The deviation, in grey levels, of a patch that is not blank."""


def set_text(rng: Generator, lines: Grey) -> Grey:
    """Dark lines on white, close together or far apart, and sometimes ruled."""
    pitch = round(EM * pick(rng, (rng.uniform(1.1, 1.7), rng.uniform(1.1, 2.6))))
    ink = np.zeros((pitch * (len(lines) - 1) + LINE_HEIGHT, lines.shape[2]), np.uint8)
    ruled = rng.random() < 0.15
    for top, line in zip(range(0, len(ink), pitch), lines, strict=False):
        ink[top : top + LINE_HEIGHT] |= line
        if ruled:
            ink[top + pick(rng, (3, 33, 36, 41))] = 255
    return ~ink


def _in_columns(rng: Generator, lines: Grey) -> Grey:
    """Chinese and Japanese are also written from top to bottom."""
    characters = lines[:, MIDDLE - EM // 2 - 1 : MIDDLE + EM // 2 - 1].reshape(len(lines), EM, -1, EM)
    spaced = np.pad(characters, ((0, 0), (0, 0), (0, 0), (0, int(rng.integers(4, 20)))))
    return ~spaced.transpose(2, 1, 0, 3).reshape(lines.shape[2], -1)


def worn(rng: Generator, page: Grey, scale: float) -> Grey:
    turn = cv2.getRotationMatrix2D((page.shape[1] / 2, len(page) / 2), rng.normal(0, 1.5), 1)
    turn[0, 0] *= log_uniform(rng, 0.8, 1.2)
    image: np.ndarray = cv2.warpAffine(page, turn, page.shape[::-1], borderValue=(255,)).astype(np.float32)
    if rng.random() < 0.35:
        image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 50)
        image = np.clip((cv2.GaussianBlur(image, (0, 0), 0.8) - rng.uniform(120, 215)) * 8 + 128, 0, 255)
    image = cv2.GaussianBlur(image, (0, 0), log_uniform(rng, 0.25, 0.8) / min(scale, 0.7))
    image = cv2.resize(image, None, fx=scale, fy=scale)
    image = (255 - image if rng.random() < 0.08 else image) * rng.uniform(0.3, 1)
    image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0, 4)
    return image.clip(0, 255).astype(np.uint8)


def _of_a_document(rng: Generator) -> list[Grey]:
    """Its print is mixed with rules, tints, handwriting and codes."""
    kind = pick(rng, ("form", "form", "letter", "label", "card"))
    page, patches = PAGE_KINDS[kind](rng, 300 if kind == "card" else 170).pixels, []
    for _ in range(2):
        image = worn(rng, page, log_uniform(rng, 0.4, 1))
        places = rng.integers(np.subtract(image.shape, PATCH), size=(400, 2))
        cut = (image[top : top + PATCH, left : left + PATCH] for top, left in places)
        patches += [each.copy() for each in cut if each.std() > _LEAST_PRINT]
    return patches


class Patches:
    def __init__(self, rng: Generator) -> None:
        self._rng, self._waiting = rng, list[Grey]()

    def draw(self) -> Grey:
        while not self._waiting:
            self._waiting = self._cut()
        return self._waiting.pop()

    def _cut(self) -> list[Grey]:
        rng, script = self._rng, pick(self._rng, _SCRIPTS)
        if rng.random() < _DOCUMENT_SHARE:
            return _of_a_document(rng)
        lines, patches = specimen(rng, script, TRAINING_FONTS, 6, _WIDTH), []
        for _ in range(4):
            page = set_text(rng, rng.permutation(lines))
            if script in ("chinese", "japanese") and rng.random() < 0.1:
                page = _in_columns(rng, lines)
            em = log_uniform(rng, 10, 26) if rng.random() < 0.85 else log_uniform(rng, 5, 60)
            if rng.random() < 0.03:  # pictures, codes and rules, of which it must learn to say nothing
                page, em = np.rot90(random_design(rng, [lines * 0]).pixels, int(rng.integers(4))).copy(), 10
            image = worn(rng, np.pad(page, 16, constant_values=255), em / EM)
            if min(image.shape) > PATCH:
                places = rng.integers(np.subtract(image.shape, PATCH), size=(40, 2))
                patches += [image[top : top + PATCH, left : left + PATCH].copy() for top, left in places]
        return patches
