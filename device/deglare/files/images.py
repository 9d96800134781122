"""Reading image files as people have them."""

import struct
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from deglare.errors import InputError
from deglare.frames import Raw

IMAGE_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".jpg", ".jpeg"})
MAX_PIXELS = 100_000_000
MIN_SIDE = 16
MAX_SIDE = 32_000  # OpenCV's warps address pixels with 16 bits

_FORMATS = ("PNG", "TIFF", "BMP", "PPM", "JPEG")
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels or {MAX_SIDE} pixels a side; scale it down"


@dataclass(frozen=True)
class ImageFile:
    pixels: Raw
    """(height, width) of 8 or 16 bits where the file holds grey, else (height, width, 3) of 8-bit RGB."""
    lossy: bool
    dpi: float | None


def open_image(path: Path) -> ImageFile:
    """The right way up by EXIF. Three equal channels count as grey."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's remarks on size and on damaged metadata
            # Given a name, Pillow maps a plain TIFF into memory, and then scrambles it if it is to be turned.
            with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
                _check_header(path, image)
                lossy, dpi = image.format in ("JPEG", "MPO"), _stated_dpi(image)
                ImageOps.exif_transpose(image, in_place=True)
                return ImageFile(_pixels(path, image), lossy, dpi)
    except Image.DecompressionBombError:
        raise InputError(f"{path}: {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not a PNG, TIFF, BMP, PGM or JPEG image") from None
    except (OSError, ValueError, SyntaxError, TypeError, LookupError, struct.error) as error:
        cause = getattr(error, "strerror", None) or f"damaged image ({error})"
        raise InputError(f"{path}: {cause}") from None


def _check_header(path: Path, image: Image.Image) -> None:
    size = f"{image.width}×{image.height}"
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise InputError(f"{path}: {size} is {_TOO_LARGE}")
    if min(image.size) < MIN_SIDE:
        raise InputError(f"{path}: {size} is too small; each side needs {MIN_SIDE} pixels")
    if image.format == "TIFF" and getattr(image, "n_frames", 1) > 1:
        raise InputError(f"{path}: holds several pages; save each as a file of its own")


def _stated_dpi(image: Image.Image) -> float | None:
    across, down = (float(value) for value in image.info.get("dpi", (0, 0)))
    # Cameras and editors write 72 or 96 whatever the picture shows.
    return round(across, 1) if 96.5 < across < 10_000 and abs(across - down) < 0.5 else None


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
    rgb = np.array(image.convert("RGB"))
    is_grey = np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])
    return np.ascontiguousarray(rgb[..., 0]) if is_grey else rgb
