"""Finding and loading what `deglare clean` and `--replay` take."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import numpy as np

from deglare.errors import InputError
from deglare.files.capture_folder import MANIFEST, is_capture_folder, read_sequence
from deglare.files.images import IMAGE_SUFFIXES, bits_to_top, open_image, sustained_peak
from deglare.frames import Frame, FrameSequence, Photo, Raw
from deglare.sensor import SENSOR_SHAPE

log = logging.getLogger(__name__)

InputKind = Literal["mosaic", "photo"]

FULL_SIZES = (SENSOR_SHAPE, (3000, 4096))
"""Height and width of Sony's polarization sensors: IMX250MZR or IMX264MZR, and IMX253MZR."""
_STRAY = 0.001
"""The share of the pixels that may be defective."""


def _log_skipped(path: Path) -> None:
    log.warning("Skipping %s, which is neither an image nor a capture folder", path)


def find_inputs(path: Path, skipped: Callable[[Path], None] = _log_skipped) -> list[Path]:
    """The image or capture folder at `path`; or, for any other folder, those directly in it, by name.

    `skipped` is given everything else in that folder, except hidden files.
    """
    found = []
    try:
        if path.name == MANIFEST and path.is_file():
            return [path.parent]
        if path.is_file() or is_capture_folder(path):
            return [path]
        for child in sorted(path.iterdir()):
            if child.name.startswith("."):
                continue
            if is_capture_folder(child) or (child.suffix.lower() in IMAGE_SUFFIXES and child.is_file()):
                found.append(child)
            else:
                skipped(child)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not found:
        raise InputError(f"{path}: holds no images, and no folders with a {MANIFEST}")
    return found


def load_input(path: Path, kind: InputKind | None = None, bits: int | None = None) -> FrameSequence | Photo:
    """A capture folder, a mosaic as a sequence of one frame, or a photo.

    `kind` applies to lone images, and `bits` to lone mosaics of 16 bits: how many of the low ones they use.
    """
    if path.is_dir():
        return read_sequence(path)
    image = open_image(path)
    pixels = image.pixels
    if kind == "photo" or (kind is None and (image.lossy or pixels.ndim == 3)):
        return Photo.from_pixels(pixels, image.dpi)
    if pixels.ndim == 3:
        raise InputError(f"{path}: a colour image is not a mosaic; leave out --as mosaic")
    if kind is None and tuple(sorted(pixels.shape)) not in FULL_SIZES:
        raise InputError(
            f"{path}: a grey image of {pixels.shape[1]}×{pixels.shape[0]} could be a cropped mosaic or a "
            "photo; say which with --as mosaic or --as photo"
        )
    if pixels.dtype == np.uint16:
        pixels = bits_to_top(pixels, bits or _bits_used(pixels))
    return FrameSequence((Frame(pixels),), dpi=image.dpi)


def output_names(paths: Iterable[Path]) -> list[str]:
    """Each input's stem or folder name. Later namesakes get `-2`, `-3` and so on."""

    def key(name: str) -> str:  # the output may be on a disk that ignores case and accents' encoding
        return unicodedata.normalize("NFC", name).casefold()

    stems = [path.resolve().name if path.is_dir() else path.stem for path in paths]
    reserved = {key(stem) for stem in stems}

    def is_an_items(name: str) -> bool:
        other = re.fullmatch(r"(.*)\.item\d+", key(name))
        return bool(other and other[1] in reserved)

    taken: set[str] = set()
    names = []
    for stem in stems:
        name, number = stem, 1
        while key(name) in taken or (number > 1 and key(name) in reserved) or is_an_items(name):
            number += 1
            name = f"{stem}-{number}"
        taken.add(key(name))
        names.append(name)
    return names


def _bits_used(pixels: Raw) -> int:
    """Recorders store 10 or 12 bits at the bottom of 16. Bits at the top leave the lowest four unused."""
    if np.count_nonzero(pixels & 0xF) < _STRAY * pixels.size:
        return 16
    peak = sustained_peak(pixels)
    return next(bits for bits in (10, 12, 16) if peak < 2**bits)
