"""A hand over the document: it hides print, has a shape of its own, and shades each bank differently."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import blurred, log_uniform, resized, smooth_noise, softened
from deglare_training.sim.relief import Obstacle, Relief, from_heights
from deglare_training.sim.rendering import Scene

# In millimetres, from the middle fingertip: back along the arm, and to its side.
_KNUCKLES = ((92, 0), (95, 21), (95, -20), (102, -38), (150, 36))
_TIPS = ((8, 0), (18, 27), (16, -24), (40, -52), (92, 76))
_FINGER_WIDTHS = (18, 18, 17, 15, 21)
_PALM = ((98, 28), (104, -42), (175, -32), (195, -24), (195, 24), (160, 42))
_ARM = ((190, 0), (900, 0))
_ARM_WIDTH = 62
_FINGER_MM, _PALM_MM = 12.0, 32.0
"""How high the fingers and the palm stand when the hand rests on the page."""


@dataclass(frozen=True)
class Hand:
    tip: tuple[float, float]
    """Where the middle finger ends, in the frame's pixels. It may lie outside the frame."""
    arm_deg: float = 90.0
    """Which way the arm lies from there: 0 is to the right, and 90 down."""
    fingers: int = 5
    """How many are stretched out. The others are curled under."""
    lift_mm: float = 0.0
    skin: float = 0.4
    """Its reflectance, where white paper's is 1."""
    size: float = 1.0
    left: bool = False


def random_hand(rng: Generator, scene: Scene, reach_mm: float) -> Hand:
    """One that comes in over any edge of the page, and whose fingers end `reach_mm` inside it."""
    corners, side = scene.corners, int(rng.integers(4))
    start, along = corners[side], corners[(side + 1) % 4] - corners[side]
    outwards = math.atan2(-along[0], along[1]) + rng.normal(0, 0.25)
    reach = min(2 * scene.cells_per_mm * reach_mm, 0.6 * math.dist(start, corners[side - 1]))
    x, y = (
        start + along * rng.uniform(0.25, 0.75) - reach * np.array([math.cos(outwards), math.sin(outwards)])
    )
    return Hand(
        tip=(float(x), float(y)),
        arm_deg=math.degrees(outwards),
        fingers=int(rng.integers(1, 6)),
        skin=log_uniform(rng, 0.1, 0.65),
        size=rng.uniform(0.85, 1.1),
        left=bool(rng.integers(2)),
    )


def _drawn(scene: Scene, hand: Hand) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks, with a value for each cell, of the fingers, of the palm and arm, and of the nails."""
    unit, turn = scene.cells_per_mm * hand.size, math.radians(hand.arm_deg)
    side = -1 if hand.left else 1
    axes = unit * np.array(
        [[math.cos(turn), math.sin(turn)], [-side * math.sin(turn), side * math.cos(turn)]]
    )
    fingers, palm, nails = (np.zeros(scene.cells, np.uint8) for _ in range(3))

    def placed(points: object) -> list[np.ndarray]:
        return [np.round(16 * (np.asarray(points) @ axes + np.divide(hand.tip, 2))).astype(np.int32)]

    def stroke(mask: np.ndarray, points: object, width_mm: float, closed: bool = False) -> None:
        cv2.polylines(mask, placed(points), closed, (255,), max(1, round(width_mm * unit)), cv2.LINE_AA, 4)

    for number, width in enumerate(_FINGER_WIDTHS):
        knuckle, tip = np.array(_KNUCKLES[number]), np.array(_TIPS[number])
        stretched = number < hand.fingers
        stroke(fingers, [knuckle, tip if stretched else knuckle + 0.25 * (tip - knuckle)], width)
        if stretched:
            stroke(nails, [tip, tip + 0.06 * (knuckle - tip)], 0.6 * width)
    cv2.fillPoly(palm, placed(_PALM), (255,), cv2.LINE_AA, 4)
    stroke(palm, _PALM, 10, closed=True)
    stroke(palm, _ARM, _ARM_WIDTH)
    return fingers, palm, nails


def _rounded(mask: np.ndarray, radius: float) -> Floats:
    """The heights of a shape whose edges curve down as a cylinder's do."""
    inset = np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, 5), radius)
    return blurred(np.sqrt(inset * (2 * radius - inset)), 1 + radius / 12)


def with_hand(scene: Scene, hand: Hand) -> Scene:
    """The scene with a hand in it. `Scene.hand` then masks this one, and any that it had."""
    per_mm, rng = scene.cells_per_mm, np.random.default_rng(scene.seed)
    fingers, palm, nails = _drawn(scene, hand)
    whole = np.maximum(fingers, palm)
    cover = softened(whole / np.float32(255), per_mm * (0.15 + hand.lift_mm / 100))  # it is out of focus
    clear = 1 - cover
    texture = sum(smooth_noise(rng, scene.cells, max(1, per_mm * mm)) * 0.03 for mm in (0.8, 14))
    skin = hand.skin * (1 + texture + nails * np.float32(0.25 / 255))
    shape = from_heights(_rounded(whole, 9 * per_mm) * 0.6)
    under = scene.relief or Relief(clear * 0, clear * 0)
    in_pixels = resized(cover, scene.shape)
    shadows = (
        Obstacle(mask / np.float32(255), per_mm * (mm + hand.lift_mm), cover)
        for mask, mm in ((whole, _FINGER_MM), (palm, _PALM_MM))
    )
    return replace(
        scene,
        reflectance=scene.reflectance * (1 - in_pixels) + resized(skin * cover, scene.shape),
        film=replace(scene.film, gloss=scene.film.gloss * clear),
        emission=None if scene.emission is None else scene.emission * clear,
        relief=Relief(
            under.slope_x * clear + shape.slope_x * cover, under.slope_y * clear + shape.slope_y * cover
        ),
        obstacles=(
            *(
                replace(each, lit=cover if each.lit is None else np.maximum(each.lit, cover))
                for each in scene.obstacles
            ),
            *shadows,
        ),
        sheens=tuple(replace(sheen, strength=sheen.strength * clear) for sheen in scene.sheens),
        hand=(in_pixels > 0.5) if scene.hand is None else (in_pixels > 0.5) | scene.hand,
    )
