"""From a scene's light to what the layout network sees, and the maps that it should give."""

from dataclasses import dataclass, field

import cv2
import numpy as np
import simplejpeg
from numpy.random import Generator

from deglare.document.layout import BLOCK, CELL, MAPS, pooled
from deglare.frames import Floats, Grey
from deglare_training.sim.fields import Shape, log_uniform, pick
from deglare_training.tabletop.sheets import Design

_LEGIBLE = 0.25
"""Print is washed out where glare halves its contrast, to under this share of the paper's level."""
_GLARING = 40
"""Grey levels that glare must add to be marked."""
_LINE_GAP = np.ones((5, 5), np.uint8)
"""In blocks. Close lines are marked as one patch, since nobody can tell just where a hidden one runs."""


@dataclass(frozen=True)
class Example:
    view: Grey
    """As `pooled` gives it."""
    maps: Grey
    """One for each of `MAPS`, where 255 is yes."""


def reduced(image: np.ndarray, factor: int) -> np.ndarray:
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


@dataclass
class Labels:
    """Masks with one value for each block of a frame of this shape."""

    shape: Shape
    masks: dict[str, np.ndarray] = field(init=False)

    def __post_init__(self) -> None:
        self.masks = {
            name: np.zeros((self.shape[0] // BLOCK, self.shape[1] // BLOCK), np.uint8) for name in MAPS
        }

    def add_document(self, design: Design, homography: np.ndarray, outline: np.ndarray) -> Grey:
        """It lies on top of those before it. Returns its own mask."""
        masks, body = self.masks, np.zeros_like(self.masks["document"])
        points = [np.rint(((outline + 0.5) / BLOCK - 0.5) * 16).astype(np.int32)]
        cv2.fillPoly(body, points, (255,), cv2.LINE_8, 4)
        self.hide(body)
        masks["document"] |= body
        masks["rim"] &= ~body
        cv2.polylines(masks["rim"], points, True, (255,), 3, cv2.LINE_8, 4)
        move = np.diag([1 / BLOCK, 1 / BLOCK, 1]) @ homography @ np.diag([2, 2, 1])
        for name, plane in (("print", design.print), ("tone", design.tone)):
            seen = cv2.warpPerspective(reduced(plane, 2), move, body.shape[::-1])
            masks[name] = masks[name] & ~body | cv2.morphologyEx(seen, cv2.MORPH_CLOSE, _LINE_GAP)
        return body

    def add_cover(self, mask: Grey) -> None:
        self.hide(mask)
        self.masks["cover"] |= mask

    def hide(self, mask: Grey) -> None:
        self.masks["hidden"] = np.maximum(self.masks["hidden"], np.minimum(self.masks["print"], mask))


def with_glare(diffuse: np.ndarray, glare: np.ndarray, soft: bool) -> np.ndarray:
    """A sensor clips. A phone's tone curve comes up to white softly instead."""
    if soft:
        share = cv2.LUT(glare, (255 * np.tanh(np.arange(256) / 100) / np.tanh(2.55)).astype(np.uint8))
        glare = cv2.multiply(255 - diffuse, share, scale=1 / 255)
    return cv2.add(diffuse, glare)


def developed(rng: Generator, image: np.ndarray, noise: np.ndarray) -> Grey:
    """As some camera, at some resolution, would pass it on."""
    if rng.random() < 0.5:
        image = cv2.GaussianBlur(image, (0, 0), pick(rng, (0.5, 0.7, 1, log_uniform(rng, 0.7, 3))))
    elif rng.random() < 0.4:  # the darkest pixel of each cell of a mosaic, which makes print bolder
        image = cv2.addWeighted(image, 0.5, cv2.erode(image, np.ones((2, 2), np.uint8)), 0.5, 0)
    if rng.random() < 0.85:
        top, left = rng.integers(np.subtract(noise.shape, image.shape))
        grain, strength = (
            noise[top : top + len(image), left : left + image.shape[1]],
            log_uniform(rng, 0.4, 5) / 32,
        )
        image = np.maximum(
            cv2.addWeighted(image, 1, grain, strength, -128 * strength),
            image & (image == 255) * np.uint8(255),
        )
    if rng.random() < 0.2:
        packed = simplejpeg.encode_jpeg(image[..., None], int(rng.integers(40, 95)), colorspace="GRAY")
        image = simplejpeg.decode_jpeg(packed, "GRAY")[..., 0]
    return image


def example(rng: Generator, diffuse: Grey, glare: Floats | None, labels: Labels, noise: Grey) -> Example:
    """`glare` is at any size. `noise` is larger than the frame, about 128, and has a deviation of 32."""
    masks = labels.masks
    image: np.ndarray = diffuse
    if glare is not None:
        soft = rng.random() < 0.35
        added = cv2.resize(cv2.convertScaleAbs(glare), diffuse.shape[::-1])
        if rng.random() < 0.15:  # as where the kiosk marks what no frame saw
            added[cv2.add(diffuse, added) == 255] = 255
        image = with_glare(diffuse, added, soft)
        _, ink, paper = pooled(diffuse)
        ink, paper, veil = cv2.erode(ink, _LINE_GAP), cv2.dilate(paper, _LINE_GAP), reduced(added, BLOCK)
        veiled_ink, veiled_paper = (
            with_glare(level, veil, soft).astype(np.float32) for level in (ink, paper)
        )
        before, after = 1 - ink / (paper + 1.0), 1 - veiled_ink / (veiled_paper + 1)
        masks["washed_out"] = masks["print"] * ((after < _LEGIBLE) & (after < before / 2)) & ~masks["hidden"]
        masks["glare"] = (
            veiled_paper - paper > np.minimum(_GLARING, (260 - paper.astype(int)) / 2)
        ) * np.uint8(255)
    if rng.random() < 0.4:  # white need not be 255
        image = cv2.convertScaleAbs(image, alpha=rng.uniform(0.88, 1))
    masks["tone"] = masks["tone"] & ~masks["cover"]
    maps = np.stack([reduced(masks[name], CELL // BLOCK) for name in MAPS])
    return Example(pooled(developed(rng, image, noise)), maps)
