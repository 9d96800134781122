"""Simulated cards, passports and visas with a machine-readable zone."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from deglare_training.sim import pictures, text
from deglare_training.sim.scene import lay_down, stage
from deglare_training.sim.sheet import MM_PER_INCH, Sheet
from deglare_training.sim.zones import random_zone

SIZES_MM = {"TD1": (85.6, 54), "TD2": (105, 74), "TD3": (125, 88), "MRVA": (120, 80), "MRVB": (105, 74)}
KINDS = tuple(SIZES_MM)


def identity_page(rng, kind, dpi):
    """Its `lines` end with the zone's."""
    (width, height), zone = SIZES_MM[kind], random_zone(rng, kind)
    sheet, face = Sheet(width, height, dpi), text.random_face(rng, plain=True)
    spacing = 4.23 if kind == "TD1" else 6.35
    top = height - 2.5 - spacing * len(zone)
    sheet.overprint(partial(pictures.guilloche, rng), 0, 0, width, height)
    sheet.overprint(partial(pictures.portrait, rng), 4, 9, 0.75 * (top - 12), top - 12)
    sheet.write("UTOPIA " + text.phrase(rng, 2, 0).upper(), 4, 2.5, face, 10, 0.08)
    for y in np.arange(10, top - 6, 5.5):
        sheet.write(text.phrase(rng, 2, 0.3).upper(), 0.75 * top, y, face, 9, 0.08)
    for row, line in enumerate(zone):
        left = (width - 2.5 * len(line)) / 2
        sheet.write(line, left, top + spacing * row, "OCRB", 9.8, rng.uniform(0.03, 0.2), width)
    return replace(sheet.page("card"), mrz=tuple(zone), hologram=sheet.box(17, 12, 22, 20))


def flat(seed, kind, dpi):
    """An evenly lit image of one, and its page."""
    page = identity_page(np.random.default_rng(seed), kind, 450)
    image = cv2.resize(page.pixels, None, fx=dpi / 450, fy=dpi / 450, interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(image, (0, 0), 0.6), page


def laminated(seed, dpi):
    """One of any kind in a kiosk, either way up."""
    rng, kind = np.random.default_rng([19, seed]), KINDS[seed % len(KINDS)]
    page = identity_page(rng, kind, 450)
    shape = tuple(round(side / MM_PER_INCH * dpi * 1.3 / 16) * 16 for side in SIZES_MM[kind][::-1])
    placed = lay_down(rng, page, shape, 180 * rng.integers(2) + rng.normal(0, 2), 0.8)
    return stage(rng, page, placed, shape, ("flat", "wavy")[seed % 2])
