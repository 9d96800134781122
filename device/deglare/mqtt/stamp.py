"""The JSON that every published image carries in its JPEG comment or PNG text chunk."""

import io
import json
from datetime import datetime, timezone
from pathlib import Path

from PIL import Image
from pydantic import BaseModel


class Stamp(BaseModel):
    id: int | str
    """A live frame's number, or a capture's id."""
    time: datetime


def stamp(image_id: str | int, time: datetime) -> str:
    utc = time.astimezone(timezone.utc).isoformat(timespec="microseconds").replace("+00:00", "Z")
    return json.dumps({"format": 1, "id": image_id, "time": utc})


def read_stamp(image: bytes | Path) -> Stamp:
    """An image's stamp, without decoding its pixels. Raises ValueError if it has none."""
    try:
        with Image.open(
            image if isinstance(image, Path) else io.BytesIO(image), formats=["JPEG", "PNG"]
        ) as header:
            return Stamp.model_validate_json(header.info.get("comment") or header.info["Comment"])
    except (OSError, KeyError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError("not a JPEG with an id and a time, nor such a PNG") from error
