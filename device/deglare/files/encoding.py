"""PNG and JPEG bytes that carry their id, time and resolution."""

import struct
import zlib

import cv2
import numpy as np
import simplejpeg

from deglare.errors import InputError
from deglare.frames import Grey, Raw

_PNG_HEADER = 33  # the signature and IHDR
_JPEG_HEADER = 20  # SOI and JFIF's APP0
_JPEG_DENSITY = slice(13, 18)
_JPEG_QUALITIES = (95, 90, 80, 65, 50, 30)


def encode_png(image: Raw, comment: str | None = None, dpi: float | None = None) -> bytes:
    """Grey of 8 or 16 bits, or RGB. The comment goes in a tEXt chunk named `Comment`."""
    if image.ndim == 3:
        image = image[..., ::-1]
    # OpenCV's encoder is several times faster than Pillow's, but writes no metadata.
    data = cv2.imencode(".png", image)[1].data
    chunks = b""
    if dpi:
        per_metre = round(dpi / 0.0254)
        chunks += _png_chunk(b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1))
    if comment:
        chunks += _png_chunk(b"tEXt", b"Comment\0" + comment.encode("ascii"))
    return b"".join((data[:_PNG_HEADER], chunks, data[_PNG_HEADER:]))


def encode_jpeg(image: Grey, comment: str, quality: int, dpi: float | None = None) -> bytes:
    """Releases the GIL while it compresses."""
    pixels = np.ascontiguousarray(image)[..., None]
    data = memoryview(simplejpeg.encode_jpeg(pixels, quality, colorspace="GRAY", fastdct=quality < 90))
    header = bytearray(data[:_JPEG_HEADER])
    if dpi:
        header[_JPEG_DENSITY] = struct.pack(">BHH", 1, round(dpi), round(dpi))
    text = comment.encode("ascii")
    return b"".join((header, b"\xff\xfe", struct.pack(">H", len(text) + 2), text, data[_JPEG_HEADER:]))


def encode_to_fit(image: Grey, comment: str, dpi: float | None, max_bytes: int) -> bytes:
    """The best JPEG that fits in `max_bytes`."""
    for quality in _JPEG_QUALITIES:
        data = encode_jpeg(image, comment, quality, dpi)
        if len(data) <= max_bytes:
            return data
    raise InputError(
        f"the image needs {len(data)} bytes even as a coarse JPEG, over the limit of {max_bytes}"
    )


def _png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
