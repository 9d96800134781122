"""Copies of one document that differ in a single entry, and the ways in which people lay them down."""

import math
from dataclasses import replace

import cv2
import numpy as np

from deglare.frames import Frame, FrameSequence
from deglare_training.sim import text
from deglare_training.sim.fields import pick
from deglare_training.sim.film import FILMS
from deglare_training.sim.hands import random_hand, with_hand
from deglare_training.sim.pages import PAGE_KINDS
from deglare_training.sim.scene import stage
from deglare_training.sim.sheet import Sheet

DPI = 188
"""What the usual rig resolves. A smaller frame shows a smaller part of its platen."""
FILM_MAPS = ("slope_x", "slope_y", "gloss", "axis", "retardance")


class Form:
    """Fixed print with one number in it. It fills most of a frame of `shape`."""

    def __init__(self, rng, shape, dpi=DPI):
        self.shape, self.dpi = shape, dpi
        height, width = (side * rng.uniform(0.72, 0.84) / dpi * 25.4 for side in shape)
        self._face, self._points = text.random_face(rng, plain=True), rng.uniform(9, 12)
        self._ink = rng.uniform(0.03, 0.2)
        page = PAGE_KINDS[pick(rng, ("form", "letter"))](rng, 2 * dpi)
        sheet = Sheet(width, height, 2 * dpi)
        blank = sheet.page("form").pixels
        turned = page.pixels if blank.shape[1] < page.pixels.shape[1] else np.rot90(page.pixels)
        pixels = np.pad(turned[150:, 100:], ((0, blank.shape[0]), (0, blank.shape[1])), constant_values=255)
        self._fixed = pixels[: blank.shape[0], : blank.shape[1]].copy()
        self._size, self._at = (width, height), (rng.uniform(5, width - 25), rng.uniform(5, height - 11))
        left, top, across, down = sheet.box(self._at[0] - 2, self._at[1] - 1, 22, 7)
        self._fixed[top : top + down, left : left + across] = 255
        self.number = int(rng.integers(100_000, 900_000))

    def next_copy(self, rng):
        """The page with one digit of its number changed."""
        place = 10 ** int(rng.integers(5))
        digit = self.number // place % 10
        self.number += ((digit + int(rng.integers(1, 10))) % 10 - digit) * place
        sheet = Sheet(*self._size, 2 * self.dpi)
        sheet.write(str(self.number), *self._at, self._face, self._points, self._ink)
        page = sheet.page("form")
        return replace(page, pixels=np.minimum(page.pixels, self._fixed))


def pose(rng, page, shape, dpi=DPI, degrees=None):
    """A homography that lays the page near the middle, a little askew."""
    height, width = page.pixels.shape
    degrees = rng.normal(0, 2) if degrees is None else degrees
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, dpi / page.dpi)
    turn[:, 2] += np.multiply(shape[::-1], 0.5 + rng.uniform(-0.025, 0.025, 2)) - (width / 2, height / 2)
    return np.vstack([turn, (0, 0, 1)])


def lay(rng, page, homography, shape, film=None, banks=2, rig=None):
    """The page in a sleeve of its own. `rig` is an earlier scene, whose lights stay."""
    smooth = replace(page, pixels=cv2.GaussianBlur(page.pixels, (0, 0), 0.8))  # it is drawn at twice the size
    scene = stage(rng, smooth, homography, shape, film or pick(rng, FILMS), banks=banks)
    return replace(scene, banks=rig.banks, room=rig.room, level=rig.level) if rig else scene


def nudged(rng, scene, degrees=None):
    """The document and its film, shifted and turned. The lights stay, so the glare moves over the print."""
    height, width = scene.shape
    degrees = rng.normal(0, 1.5) if degrees is None else degrees
    move = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    move[:, 2] += rng.uniform(-0.02, 0.02, 2) * width
    homography = np.vstack([move, (0, 0, 1)]) @ scene.homography
    laid = stage(rng, scene.page, homography, scene.shape, "none", banks=1)
    maps = {
        name: cv2.warpAffine(getattr(scene.film, name), move * (1, 1, 0.5), (width // 2, height // 2))
        for name in FILM_MAPS
    }
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = maps["slope_x"], maps["slope_y"]
    maps |= {"slope_x": cos * x + sin * y, "slope_y": cos * y - sin * x}
    film = replace(scene.film, **maps)
    return replace(scene, seed=laid.seed, homography=homography, reflectance=laid.reflectance, film=film)


def held(rng, scene, reach_mm=8):
    """With fingers on its edge, but not on its number."""
    (_, box), *_ = scene.page.lines
    number = cv2.fillConvexPoly(np.zeros(scene.shape, np.uint8), scene.outline(box).astype(np.int32), 1)
    number = cv2.dilate(number, np.ones((round(32 * scene.cells_per_mm),) * 2, np.uint8))
    for tries in range(40):
        with_fingers = with_hand(scene, replace(random_hand(rng, scene, reach_mm - tries / 5), fingers=2))
        if not number[with_fingers.hand].any():
            break
    return with_fingers


def swept(rng, scene):
    """With a hand passing over it."""
    return with_hand(scene, replace(random_hand(rng, scene, 60), lift_mm=40))


def live(scene):
    return FrameSequence((Frame(scene.frame()),))
