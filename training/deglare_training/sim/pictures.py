"""Everything on a page that is not type. Each is a reflectance image, 0 to 1."""

import cv2
import numpy as np
import zxingcpp
from numpy.random import Generator

from deglare.frames import Floats
from deglare_training.sim.fields import Shape, blurred, log_uniform, resized, smooth_noise


def scenery(rng: Generator, shape: Shape) -> Floats:
    """Shaded, textured shapes of every size that hide each other, as in a photograph."""
    span = max(shape)
    labels = np.zeros(shape, np.uint8)
    for size in sorted(
        (log_uniform(rng, 3, span / 2 + 4) for _ in range(rng.integers(20, 400))), reverse=True
    ):
        centre, label = rng.random(2) * shape[::-1], int(rng.integers(256))
        if rng.random() < 0.5:
            axes = (size * 2, size * log_uniform(rng, 0.05, 2))
            cv2.ellipse(labels, (tuple(centre), axes, rng.uniform(0, 180)), (label,), -1)
        else:
            corners = centre + rng.normal(0, size / 2, (rng.integers(3, 6), 2))
            cv2.fillPoly(labels, [corners.astype(np.int32)], (label,))
    tones = rng.random(256, np.float32) ** rng.uniform(0.7, 2.5)
    light = smooth_noise(rng, shape, span / rng.uniform(2, 10)) * 0.25
    for _ in range(3):
        roughness = (rng.random(256, np.float32) ** 3 * rng.uniform(0, 0.7))[labels]
        light += roughness * smooth_noise(rng, shape, log_uniform(rng, 2, 40))
    return blurred(tones[labels] * np.exp(light), log_uniform(rng, 0.5, 3)).clip(0.004, 1)


def portrait(rng: Generator, shape: Shape) -> Floats:
    """A drawn head and shoulders with smooth tones."""
    height, width = shape
    picture = np.full(shape, rng.uniform(0.6, 0.9), np.float32)

    def blob(x: float, y: float, across: float, down: float, tone: float) -> None:
        cv2.ellipse(picture, ((x * width, y * height), (across * width, down * height), 0), (tone,), -1)

    skin, hair = rng.uniform(0.2, 0.65), rng.uniform(0.04, 0.25)
    blob(0.5, 1.05, 1.1, 0.55, rng.uniform(0.05, 0.45))
    blob(0.5, 0.72, 0.24, 0.25, skin * 0.8)
    blob(0.5, 0.37, rng.uniform(0.58, 0.7), 0.56, hair)
    blob(0.5, 0.46, 0.5, 0.54, skin)
    for x in (0.4, 0.6):
        blob(x, 0.37, 0.13, 0.02, hair)
        blob(x, 0.42, 0.11, 0.035, 0.75)
        blob(x, 0.42, 0.045, 0.035, 0.05)
    blob(0.5, 0.53, 0.09, 0.04, skin * 0.7)
    blob(0.5, 0.62, 0.18, 0.03, skin * 0.5)
    shade = 1 + 0.1 * smooth_noise(rng, shape, width / 2)
    return (blurred(picture, width / 120) * shade).clip(0.02, 1)


def handwriting(rng: Generator, shape: Shape) -> Floats:
    """One line of looping pen strokes on white."""
    height, width = shape
    ink = np.full(shape, 255, np.uint8)
    t = np.linspace(0, width / height * rng.uniform(1.5, 3), max(width, 8))
    turn = 2 * np.pi * t + 1.5 * smooth_noise(rng, (1, t.size), height)[0]
    reach = height * (0.17 + 0.09 * smooth_noise(rng, (1, t.size), height / 2)[0])
    x = np.linspace(0, width, t.size) + 0.6 * reach * np.cos(turn)
    points = np.stack([x, height / 2 + reach * np.sin(turn)], axis=1)
    words = np.array_split((points * 16).astype(np.int32), rng.integers(1, 4))
    strokes = [word[: len(word) * 9 // 10] for word in words]
    cv2.polylines(ink, strokes, False, (rng.uniform(20, 130),), max(1, height // 30), cv2.LINE_AA, 4)
    return np.divide(ink, 255, dtype=np.float32)


def guilloche(rng: Generator, shape: Shape) -> Floats:
    """The faint, fine waves of security printing."""
    rows = np.arange(shape[0], dtype=np.float32)[:, None]
    waves = np.cos(rows * rng.uniform(0.4, 0.9) + 14 * smooth_noise(rng, shape, shape[1] / 6))
    tint = 0.05 * smooth_noise(rng, shape, shape[1] / 3)
    return (0.93 + tint - rng.uniform(0.03, 0.12) * waves.clip(0)).clip(0, 1)


def stamp(rng: Generator, side: int) -> Floats:
    ink = np.zeros((side, side), np.uint8)
    for radius in (0.47, 0.34):
        cv2.circle(ink, (side // 2, side // 2), int(side * radius), (255,), max(1, side // 50), cv2.LINE_AA)
    cv2.drawMarker(ink, (side // 2, side // 2), (255,), cv2.MARKER_STAR, side // 3, max(1, side // 50))
    pressure = (0.45 + 0.15 * smooth_noise(rng, (side, side), side / 8)).clip(0, 1)
    return 1 - pressure * ink / np.float32(255)


def barcode(text: str, shape: Shape) -> Floats:
    """A QR code if `shape` is square, or else Code 128; with its quiet zone."""
    square = shape[0] == shape[1]
    kind = zxingcpp.BarcodeFormat.QRCode if square else zxingcpp.BarcodeFormat.Code128
    modules = np.asarray(zxingcpp.write_barcode_to_image(zxingcpp.create_barcode(text, kind)))
    return 0.05 + resized(modules, shape, cv2.INTER_AREA) * (0.95 / 255)
