"""Simulated documents, and the measures that the document tests share."""

import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from deglare.config.inference import ModelConfig
from deglare.files.encoding import encode_png
from deglare.inference.backends import open_backend
from deglare.inference.protocol import clean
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
        yield partial(clean, backend)


def unchanged(image):
    return image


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
