"""Splits an image that exceeds the broker's packet limit into parts, and joins them again.

A part is one line of JSON, and then its share of the image's bytes.
"""

import hashlib
from typing import Literal

from pydantic import BaseModel, Field

MAX_IMAGE_BYTES = 64_000_000
_HEADER_BYTES = 160
_IMAGES_AT_ONCE = 2
"""A kiosk sends one image at a time, but its messages to everyone can overlap those to one worker."""


class _Header(BaseModel):
    format: Literal[1] = 1
    sha256: str
    part: int = Field(ge=1)
    parts: int = Field(ge=1, le=10_000)


def split_image(image: bytes, max_bytes: int) -> list[bytes]:
    size, sha256 = max(max_bytes - _HEADER_BYTES, _HEADER_BYTES), hashlib.sha256(image).hexdigest()
    pieces = [image[start : start + size] for start in range(0, len(image), size)]
    return [
        _Header(sha256=sha256, part=number, parts=len(pieces)).model_dump_json().encode() + b"\n" + piece
        for number, piece in enumerate(pieces, 1)
    ]


class PartJoiner:
    """Takes one kiosk's parts, in any order and however often."""

    def __init__(self) -> None:
        self._begun: dict[tuple[str, int], dict[int, bytes]] = {}

    def add(self, payload: bytes) -> bytes | None:
        """The image, once its last part has come. Raises ValueError for a part that cannot be right."""
        line, _, piece = payload.partition(b"\n")
        header = _Header.model_validate_json(line)
        if header.part > header.parts or len(piece) * (header.parts - 1) > MAX_IMAGE_BYTES:
            raise ValueError("the part does not belong to an image of a possible size")
        key = header.sha256, header.parts
        pieces = self._begun.pop(key, {}) | {header.part: piece}
        if len(pieces) == header.parts:
            return b"".join(pieces[number] for number in sorted(pieces))
        self._begun[key] = pieces
        if len(self._begun) > _IMAGES_AT_ONCE:
            del self._begun[next(iter(self._begun))]
        return None
