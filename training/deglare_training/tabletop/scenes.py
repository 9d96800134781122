"""An endless supply of labelled scenes: photos, scans, and the kiosk's own frames."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from deglare.document.geometry import frame_corners
from deglare.document.layout import BLOCK
from deglare.frames import Floats, Grey
from deglare_training.sim.fields import Shape, log_uniform, pick, resized
from deglare_training.sim.film import FILMS
from deglare_training.sim.scene import stage
from deglare_training.sim.sheet import Page, box_outline
from deglare_training.sim.troubles import troubled
from deglare_training.tabletop import lights
from deglare_training.tabletop.covers import random_cover
from deglare_training.tabletop.examples import Example, Labels, developed, example, reduced, with_glare
from deglare_training.tabletop.grounds import random_ground, random_texture
from deglare_training.tabletop.scripts import SCRIPTS, TRAINING_FONTS, specimen
from deglare_training.tabletop.sheets import Design, random_design

SHAPE = (896, 1152)
_BLOCKS = (SHAPE[0] // BLOCK, SHAPE[1] // BLOCK)
_KEPT = 200
"""Designs and textures are used again until newer ones have taken their place."""
_DARK_CARDS = 0.25
_KIOSK_TROUBLES = {"folds": 0.15, "crumples": 0.15, "thick": 0.15, "hologram": 0.1, "scratches": 0.1}
_KIOSK_TROUBLES |= {"shadow": 0.15, "fingers": 0.35, "hand": 0.3, "flicker": 0.2, "vignetting": 0.3}


def _placed(rng: Generator, design: Design, box: np.ndarray, fill: float, slant: float) -> np.ndarray:
    """Corners that span `fill` of a box, which is x, y, width and height."""
    height, width = design.pixels.shape
    lengthwise = 0 if (width > height) == (box[2] > box[3]) or rng.random() < 0.25 else 90
    degrees = lengthwise + pick(rng, (0, 180)) + pick(rng, (1, 3, 3, 8, 30)) * rng.normal()
    c, s = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = box_outline((0, 0, width, height), np.eye(3)) @ np.array([[c, s], [-s, c]])
    corners += rng.normal(0, slant * min(height, width), (4, 2)).clip(
        -0.15 * min(height, width), 0.15 * min(height, width)
    )
    corners *= fill * (box[2:] / np.ptp(corners, axis=0)).min()
    return (
        corners - corners.min(0) + box[:2] + (box[2:] - np.ptp(corners, axis=0)) * rng.uniform(0.05, 0.95, 2)
    )


def _arrangement(rng: Generator, designs: list[Design], kind: str) -> list[np.ndarray]:
    frame = np.array([0, 0, *SHAPE[::-1]], float)
    slant = pick(rng, (0, 0.004, 0.02, 0.05))
    if kind == "scan":
        corners = box_outline((0, 0, *SHAPE[::-1]), np.eye(3))
        zoom = pick(rng, (0.025, 0.025, rng.uniform(0, 0.6), rng.uniform(0, 2)))
        corners += (corners - corners.mean(0)) * zoom
        height, width = designs[0].pixels.shape
        turn = cv2.getRotationMatrix2D(tuple(corners.mean(0)), pick(rng, (0, 0, 1, 6)) * rng.normal(), 1)
        return [np.roll(cv2.transform(corners[None], turn)[0], int(height > width), axis=0)]
    if kind == "several":
        across = len(designs) if len(designs) < 4 else 2
        size = frame[2:] / (across, len(designs) // across)
        boxes = [np.r_[size * divmod(index, across)[::-1], size] for index in range(len(designs))]
        if len(designs) == 2 and rng.random() < 0.5:
            boxes = [np.r_[frame[2:] * index * (0.35, 0.5), frame[2:] * (0.65, 0.5)] for index in range(2)]
        fills = rng.uniform(0.7, pick(rng, (0.98, 0.98, 1.3)), len(boxes))
        return [_placed(rng, *each, slant / 2) for each in zip(designs, boxes, fills, strict=True)]
    fill = pick(rng, (rng.uniform(0.75, 1),) * 3 + (rng.uniform(0.3, 0.8),) * 2 + (rng.uniform(0.95, 1.2),))
    shift = rng.normal(0, 200, 2) * (rng.random() < 0.1)
    return [_placed(rng, design, frame, fill, slant) + shift for design in designs]


def _outline(rng: Generator, shape: Shape) -> np.ndarray:
    """Square or round corners, and sides that may bow inwards as curled paper's do."""
    height, width = shape
    radius, bow = pick(rng, (0, 0, rng.uniform(10, 55))), pick(rng, (0, 0, 0, 10)) * rng.random(4)
    centres = np.array([[0, 0], [width, 0], [width, height], [0, height]]) + radius * np.array(
        [[1, 1], [-1, 1], [-1, -1], [1, -1]]
    )
    points = []
    for side, centre in enumerate(centres):
        angles = np.pi * (1 + side / 2 + np.linspace(0, 0.5, 5))
        arc = np.c_[np.cos(angles), np.sin(angles)]
        along = np.linspace(0, 1, 8)[1:-1, None]
        inset = radius - bow[side] * np.sin(np.pi * along)
        points += [
            centre + radius * arc,
            centre + along * (centres[(side + 1) % 4] - centre) + inset * arc[-1],
        ]
    return np.concatenate(points) - 0.5


def _homography(design: Design, corners: np.ndarray) -> np.ndarray:
    outline = frame_corners(design.pixels.shape)
    return cv2.getPerspectiveTransform(outline.astype(np.float32), corners.astype(np.float32))


def _lit(image: np.ndarray, light: Floats) -> Grey:
    gain = cv2.resize(cv2.convertScaleAbs(light, alpha=160), image.shape[::-1])
    return np.asarray(cv2.multiply(image, gain, scale=1 / 160), np.uint8)


class Tabletop:
    def __init__(self, rng: Generator, specimens: int = 100) -> None:
        self._rng = rng
        scripts = (pick(rng, ("latin", pick(rng, SCRIPTS))) for _ in range(specimens))
        self._specimens = [specimen(rng, script, TRAINING_FONTS, 4, 1800) for script in scripts]
        self._designs = [random_design(rng, self._specimens) for _ in range(4)]
        self._textures = [random_texture(rng)]
        self._noise = rng.normal(128, 32, (1400, 1400)).clip(0, 255).astype(np.uint8)

    def draw(self) -> Example:
        rng = self._rng
        self._renew()
        kind = rng.choice(("one", "several", "scan", "empty", "kiosk"), p=(0.49, 0.14, 0.13, 0.04, 0.2))
        labels = Labels(SHAPE)
        diffuse, glare = self._kiosk(labels) if kind == "kiosk" else self._desk(labels, kind)
        return example(rng, diffuse, glare, labels, self._noise)

    def photos(self) -> tuple[Grey, Grey]:
        """A photo or scan of one document with no hand on it, and the same without any glare that it has."""
        rng = self._rng
        self._renew()
        diffuse, glare = self._desk(Labels(SHAPE), pick(rng, ("one", "scan")), covers=False)
        image: np.ndarray = diffuse
        if glare is not None:
            image = with_glare(
                diffuse, cv2.resize(cv2.convertScaleAbs(glare), SHAPE[::-1]), rng.random() < 0.5
            )
        seed = rng.integers(2**32)
        seen, true = (developed(np.random.default_rng(seed), each, self._noise) for each in (image, diffuse))
        return seen, true

    def _renew(self) -> None:
        if self._rng.random() < 0.4:
            self._designs = [*self._designs[-_KEPT:], random_design(self._rng, self._specimens)]
        if self._rng.random() < 0.08:
            self._textures = [*self._textures[-_KEPT:], random_texture(self._rng)]

    def _desk(self, labels: Labels, kind: str, covers: bool = True) -> tuple[Grey, Floats | None]:
        rng = self._rng
        count = {"empty": 0, "several": pick(rng, (2, 2, 2, 3, 3, 4))}.get(kind, 1)
        designs = [pick(rng, self._designs) for _ in range(count)]
        scanned = kind == "scan" and rng.random() < 0.5
        paper = pick(
            rng,
            (rng.uniform(90, 180), rng.uniform(150, 250), rng.uniform(150, 250), log_uniform(rng, 20, 290)),
        )
        paper = pick(rng, (255, rng.uniform(235, 275))) if scanned else paper
        image = random_ground(rng, SHAPE, min(paper, 255), pick(rng, self._textures))
        corners = box_outline((100, 100, 900, 700), np.eye(3))
        for design, corners in zip(designs, _arrangement(rng, designs, kind), strict=True):
            level = paper * (rng.uniform(0.7, 1) if count > 1 else 1)
            image = self._lay(image, design, corners, level, labels)
        if scanned:
            return image, None
        light = lights.random_light(rng, _BLOCKS)
        on_documents = labels.masks["document"] / np.float32(255)
        if rng.random() < 0.15:
            light *= 1 + (lights.creases(rng, _BLOCKS, corners / BLOCK) - 1) * on_documents
        for _ in range(pick(rng, (0, 0, 0, 0, 1, 1, 2)) if covers else 0):
            image = self._cover(image, corners, min(paper, 255), labels)
        glare = None
        if rng.random() < 0.62:
            glare = lights.random_glare(rng, _BLOCKS, corners / BLOCK) * (
                1 - labels.masks["cover"] / np.float32(255)
            )
            glare *= np.maximum(on_documents, pick(rng, (0, 0, 0.3, 1)))
        return _lit(image, light), glare

    def _lay(self, image: Grey, design: Design, corners: np.ndarray, paper: float, labels: Labels) -> Grey:
        rng, homography = self._rng, _homography(design, corners)
        outline = cv2.perspectiveTransform(_outline(rng, design.pixels.shape)[None], homography)[0]
        body = labels.add_document(design, homography, outline)
        if rng.random() < 0.5:
            image = _lit(image, lights.cast_shadow(rng, body, log_uniform(rng, 0.3, 4), 1))
        black = pick(rng, (0, 0, rng.uniform(0, 0.25))) * paper
        pixels = cv2.convertScaleAbs(design.pixels, alpha=(paper - black) / 255, beta=black)
        if cv2.contourArea(corners.astype(np.float32)) < 0.4 * pixels.size:
            pixels = cv2.GaussianBlur(pixels, (3, 3), 0)
        mask = cv2.fillPoly(np.zeros_like(image), [np.rint(outline).astype(np.int32)], (1,))
        warped = cv2.warpPerspective(pixels, homography, SHAPE[::-1], borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.copyTo(warped, mask, image), np.uint8)

    def _cover(self, image: Grey, corners: np.ndarray, paper: float, labels: Labels) -> Grey:
        rng = self._rng
        mask, shade = random_cover(rng, _BLOCKS, corners / BLOCK)
        labels.add_cover(mask)
        if rng.random() < 0.7:
            image = _lit(image, lights.cast_shadow(rng, mask, log_uniform(rng, 1, 12), pick(rng, (1, 1, 4))))
        skin = cv2.resize(cv2.convertScaleAbs(shade, alpha=paper * rng.uniform(0.08, 0.9)), SHAPE[::-1])
        inside = cv2.resize(
            cv2.blur(mask, (2, 2), anchor=(0, 0)) if rng.random() < 0.3 else mask, SHAPE[::-1]
        )
        if rng.random() < 0.6:
            inside = cv2.addWeighted(inside, 3, inside, 0, -255)
        over, under = (cv2.multiply(a, b, scale=1 / 255) for a, b in ((skin, inside), (image, 255 - inside)))
        return np.asarray(cv2.add(over, under), np.uint8)

    def _kiosk(self, labels: Labels) -> tuple[Grey, Floats]:
        """The kiosk's simulator gives the light, hands and glare, at half the size of the print."""
        rng, design, half = self._rng, pick(self._rng, self._designs), (SHAPE[0] // 2, SHAPE[1] // 2)
        if rng.random() < _DARK_CARDS:  # on which a hand hardly shows, except by the print that it hides
            ground, ink = log_uniform(rng, 0.03, 0.2), rng.uniform(0.6, 0.95)
            pixels = (255 * ink - design.pixels * (ink - ground)).astype(np.uint8)
            design = Design(pixels, design.print, np.full_like(pixels, 255))
        corners = _placed(rng, design, np.array([0, 0, *SHAPE[::-1]], float), rng.uniform(0.5, 0.96), 0.004)
        homography, platen = _homography(design, corners), rng.uniform(0.03, 0.1)
        page = Page("letter", np.full_like(design.pixels, 255), rng.uniform(80, 220), ())
        halved = np.diag([0.5, 0.5, 1]) @ homography
        scene = stage(
            rng, page, halved, half, pick(rng, FILMS), ceiling_lamp=rng.random() < 0.4, platen=platen
        )
        scene = troubled(scene, [name for name, share in _KIOSK_TROUBLES.items() if rng.random() < share])
        labels.add_document(design, homography, corners)
        printed = cv2.warpPerspective(design.pixels, homography, SHAPE[::-1], borderValue=(255,))
        if scene.hand is not None:
            hand = scene.hand * np.uint8(255)
            labels.add_cover(reduced(hand, BLOCK // 2))
            printed = np.maximum(printed, cv2.resize(hand, SHAPE[::-1]))
        total, *polarized = scene.glare()
        left = (total - np.hypot(*polarized) * 0.95) * pick(rng, (0.1, 0.5, 1))
        light = cv2.convertScaleAbs(resized(scene.diffuse(), SHAPE))
        return np.asarray(cv2.multiply(printed, light, scale=1 / 255), np.uint8), left
