"""PNG and JPEG bytes that carry their id, time and resolution."""

import struct

import numpy as np
import simplejpeg
from isal import isal_zlib

from deglare.errors import InputError
from deglare.frames import Grey, Raw
from deglare.parallel import in_parallel

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_ZLIB_HEADER = b"\x78\x01"
_UP_FILTER = 2
_BAND = 256
_JPEG_HEADER = 20  # SOI and JFIF's APP0
_JPEG_DENSITY = slice(13, 18)
_JPEG_QUALITIES = (95, 90, 80, 65, 50, 30)


def encode_png(
    image: Raw, comment: str | None = None, dpi: float | None = None, linear: bool = False
) -> bytes:
    """Grey of 8 or 16 bits, or RGB. The comment goes in a tEXt chunk named `Comment`.

    `linear` tells viewers that the levels are proportional to light. Through libpng, compressing would be
    the slowest step of a capture, so ISA-L does it, in bands on every core.
    """
    height, width = image.shape[:2]
    colour_type = 2 if image.ndim == 3 else 0
    chunks = [(b"IHDR", struct.pack(">IIBBxxx", width, height, 8 * image.itemsize, colour_type))]
    if linear:
        chunks.append((b"gAMA", struct.pack(">I", 100_000)))
    if dpi:
        chunks.append((b"pHYs", struct.pack(">IIB", *[round(dpi / 0.0254)] * 2, 1)))
    if comment:
        chunks.append((b"tEXt", b"Comment\0" + comment.encode("ascii")))
    rows = np.ascontiguousarray(image, image.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    chunks += [*((b"IDAT", part) for part in _deflate(rows)), (b"IEND", b"")]
    parts = [_PNG_SIGNATURE]
    for kind, body in chunks:
        checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
        parts += [struct.pack(">I", len(body)), kind, body, struct.pack(">I", checksum)]
    return b"".join(parts)


def _deflate(rows: np.ndarray) -> list[bytes]:
    """The parts of one zlib stream of the rows, each less the row above."""
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])

    def band(top: int) -> bytes:
        compressor = isal_zlib.compressobj(1, wbits=-15)
        end = isal_zlib.Z_FINISH if top + _BAND >= len(rows) else isal_zlib.Z_SYNC_FLUSH
        return compressor.compress(filtered[top : top + _BAND].data) + compressor.flush(end)

    bands = in_parallel(band, range(0, len(rows), _BAND))
    return [_ZLIB_HEADER + bands[0], *bands[1:], struct.pack(">I", isal_zlib.adler32(filtered.data))]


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
