"""The JSON that every published image carries in its JPEG comment or PNG text chunk."""

import io
import json
from datetime import datetime, timezone

from PIL import Image
from pydantic import BaseModel


class Stamp(BaseModel):
    id: int | str
    """A live frame's number, or a capture's id."""
    time: datetime


def stamp(image_id: str | int, time: datetime) -> str:
    utc = time.astimezone(timezone.utc).isoformat(timespec="microseconds").replace("+00:00", "Z")
    return json.dumps({"format": 1, "id": image_id, "time": utc})


def read_stamp(jpeg: bytes) -> Stamp:
    """A live frame's stamp, without decoding its pixels. Raises ValueError if it has none."""
    try:
        with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as header:
            return Stamp.model_validate_json(header.info["comment"])
    except (OSError, KeyError, ValueError) as error:
        raise ValueError("not a JPEG with an id and a time") from error
