"""Reading image files as people have them."""

import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from deglare.errors import InputError
from deglare.frames import Raw

LOSSY_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".webp", ".avif"})
IMAGE_SUFFIXES = LOSSY_SUFFIXES | {".png", ".tif", ".tiff", ".bmp", ".pgm", ".ppm"}
MAX_PIXELS = 100_000_000
MIN_SIDE = 16
MAX_SIDE = 32_000  # OpenCV's warps address pixels with 16 bits

_LOSSLESS = ("PNG", "TIFF", "BMP", "PPM")
_FORMATS = (*_LOSSLESS, "JPEG", "WEBP", "AVIF", "HEIF")
_MOST_STRETCH = 4
_SIDEWAYS = (5, 6, 7, 8)
"""The EXIF orientations that swap an image's sides."""
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels or {MAX_SIDE} pixels a side; scale it down"

register_heif_opener(thumbnails=False)
warnings.filterwarnings("ignore", module="PIL")  # its remarks on size and on damaged metadata


@dataclass(frozen=True)
class ImageFile:
    pixels: Raw
    """(height, width) of 8 or 16 bits where the file holds grey, else (height, width, 3) of 8-bit RGB."""
    lossy: bool
    """It cannot be a sensor's raw frame: it was compressed, thresholded or stretched."""
    dpi: float | None


def open_image(path: Path) -> ImageFile:
    """The right way up by EXIF. Three equal channels count as grey."""
    try:
        # Given a name, Pillow maps a plain TIFF into memory, and then scrambles it if it is to be turned.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            _check_header(path, image)
            lossy, dpi = image.format not in _LOSSLESS or image.mode == "1", _stated_dpi(image)
            ImageOps.exif_transpose(image, in_place=True)
            pixels = _pixels(path, image)
        if dpi and abs(dpi[0] - dpi[1]) >= 0.5:
            return ImageFile(_with_square_pixels(path, pixels, *dpi), True, max(dpi))
        return ImageFile(pixels, lossy, dpi[0] if dpi else None)
    except Image.DecompressionBombError:
        raise InputError(f"{path}: {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a PNG, TIFF, BMP, PGM, JPEG, HEIC, WebP or AVIF image") from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        TypeError,
        LookupError,
        EOFError,
        RuntimeError,
        struct.error,
    ) as error:
        cause = getattr(error, "strerror", None) or f"damaged image ({error})"
        raise InputError(f"{path}: {cause}") from None


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise InputError(f"{path}: {width}×{height} is {_TOO_LARGE}")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{path}: {width}×{height} is too small; each side needs {MIN_SIDE} pixels")


def _check_header(path: Path, image: Image.Image) -> None:
    _check_size(path, *image.size)
    if image.format in ("TIFF", "WEBP", "AVIF") and getattr(image, "n_frames", 1) > 1:
        raise InputError(f"{path}: holds several pages; save each as a file of its own")


def _stated_dpi(image: Image.Image) -> tuple[float, float] | None:
    """Across and down the upright image."""
    across, down = (round(float(value), 1) for value in image.info.get("dpi", (0, 0)))
    # Cameras and editors write 72 or 96 whatever the picture shows.
    if not 96.5 < max(across, down) < min(10_000, _MOST_STRETCH * min(across, down) + 1):
        return None
    return (down, across) if image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS else (across, down)


def _with_square_pixels(path: Path, pixels: Raw, across: float, down: float) -> Raw:
    """A fax has half as many rows to the inch as columns."""
    width, height = (
        round(side * max(across, down) / dpi)
        for side, dpi in zip(pixels.shape[1::-1], (across, down), strict=True)
    )
    _check_size(path, width, height)
    return cast(Raw, cv2.resize(pixels, (width, height)))


def _pixels(path: Path, image: Image.Image) -> Raw:
    if image.mode.startswith(("I", "F")):
        pixels = np.asarray(image)
        if image.mode == "F" or pixels.min() < 0 or pixels.max() > 0xFFFF:
            raise InputError(f"{path}: holds signed or 32-bit values; save it with 8 or 16 bits")
        return pixels.astype(np.uint16)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode == "L":
        return np.array(image)
    rgb = np.array(image if image.mode == "RGB" else image.convert("RGB"))
    is_grey = np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])
    return np.ascontiguousarray(rgb[..., 0]) if is_grey else rgb


def sustained_peak(mosaic: np.ndarray) -> int:
    """The highest level that neighbours behind the same polarizer reach too, so that no hot pixel counts."""
    planes = (np.ascontiguousarray(mosaic[row::2, column::2]) for row, column in np.ndindex(2, 2))
    return max(int(cv2.medianBlur(plane, 3).max()) for plane in planes)


def bits_to_top(pixels: Raw, bits: int) -> Raw:
    """16-bit pixels that use their low `bits`, scaled to the full range. A hot pixel is clipped."""
    return np.left_shift(np.minimum(pixels, 2**bits - 1), 16 - bits, dtype=np.uint16)
