"""Simulated documents, and the measures that the document tests share."""

import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from deglare.config.document import DocumentConfig
from deglare.config.inference import ModelConfig
from deglare.document.pipeline import process, process_photo
from deglare.files.encoding import encode_png
from deglare.frames import Frame, FrameSequence, Photo
from deglare.inference.backends import open_backend
from deglare.inference.exact import clean_exactly
from deglare.sensor import Sensor
from deglare_training.sim import text
from deglare_training.sim.scene import random_scene
from tests.support import require

HALF = (1024, 1224)
SMALL = (512, 612)


@cache
def scene(seed, shape=SMALL, **choices):
    return random_scene(seed, shape, **choices)


@cache
def sequence(seed, shape=SMALL, polarized=True, **choices):
    return scene(seed, shape, **choices).capture(polarized)


@contextmanager
def shipped_network(kind):
    with closing(open_backend(ModelConfig(threads=1), kind, Path("/nonexistent"))) as backend:
        yield partial(clean_exactly, backend)


def unchanged(image):
    return image


def kiosk(pixels, config=None, **details):
    """A capture by a camera without polarizers, which needs no network to show what the other steps do."""
    frame = Frame(np.ascontiguousarray(pixels), None, 4000)
    return process(FrameSequence((frame,), Sensor("mono"), **details), unchanged, config or DocumentConfig())


def photographed(pixels):
    return process_photo(Photo(pixels), unchanged)


def printed(shape, paper, top=70, pitch=34, size=0.7, bottom=30):
    """Lines of words in OpenCV's own lettering, which no training has seen."""
    rng, pixels = np.random.default_rng(1), np.full(shape, paper, np.uint8)
    for y in range(top, shape[0] - bottom, pitch):
        line = text.phrase(rng, 30)
        while cv2.getTextSize(line, cv2.FONT_HERSHEY_SIMPLEX, size, 2)[0][0] > shape[1] - 120:
            line = line.rpartition(" ")[0]
        ink = paper // 8 if paper > 100 else 200
        cv2.putText(pixels, line, (60, y), cv2.FONT_HERSHEY_SIMPLEX, size, ink, 2, cv2.LINE_AA)
    return pixels


def laid_on(ground, pixels, corners):
    height, width = pixels.shape
    outline = np.float32([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
    move = cv2.getPerspectiveTransform(outline, np.float32(corners))
    frame = np.broadcast_to(ground, HALF).astype(np.uint8, order="C")
    return cv2.warpPerspective(pixels, move, HALF[::-1], frame, borderMode=cv2.BORDER_TRANSPARENT)


def corner_error(corners, truth):
    """The worst corner's distance, as a share of the page's diagonal. Wrong way up is a large error."""
    return np.hypot(*(np.array(corners) - truth).T).max() / np.hypot(*(truth[2] - truth[0]))


def on_page(shape, corners, margin=9):
    page = cv2.fillConvexPoly(np.zeros(shape, np.uint8), np.int32(corners), 1)
    return cv2.erode(page, np.ones((margin, margin), np.uint8)) > 0


def psnr(image, truth, where=...):
    """After one gain, since exposure is not an error."""
    image, truth = image[where].astype(float), truth[where].astype(float)
    error = image * np.median(truth / image.clip(1)) - truth
    return 10 * np.log10(255**2 / max(np.mean(error**2), 1e-6))


def tesseract(image, *options):
    require(shutil.which("tesseract"), "tesseract")
    return subprocess.run(
        ["tesseract", "-", "-", *options],
        input=encode_png(image),
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        capture_output=True,
        check=True,
    ).stdout.decode()
