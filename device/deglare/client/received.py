"""What a subscriber is handed, and how it is saved."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from deglare.files.atomic import write_atomically
from deglare.mqtt.capture_result import CaptureResult


@dataclass(frozen=True)
class ReceivedCapture:
    device_id: str
    result: CaptureResult
    image: bytes | None = field(repr=False)
    """A PNG or JPEG file, checked against the result's hash. Where it is None, `result.reasons` says why."""

    @property
    def media_type(self) -> str:
        return "image/png" if self.image and self.image.startswith(b"\x89PNG") else "image/jpeg"

    def save(self, folder: str | Path) -> Path:
        """Write NAME.ocr.png (or .jpg) and then NAME.json, and return once both would outlive a power cut.

        Returns the image's path, or the result's if there is no image. Saving twice makes no second copy.
        """
        name = f"{_stem(self.device_id, self.result.time)}_{self.result.sequence}"
        suffix = "png" if self.media_type == "image/png" else "jpg"
        image = _write(folder, f"{name}.ocr.{suffix}", self.image) if self.image else None
        result = _write(folder, f"{name}.json", self.result.model_dump_json(indent=2).encode() + b"\n")
        return image or result


@dataclass(frozen=True)
class LiveFrame:
    device_id: str
    image: bytes = field(repr=False)
    """A JPEG file."""
    received: datetime

    def save(self, folder: str | Path) -> Path:
        return _write(folder, f"{_stem(self.device_id, self.received)}.frame.jpg", self.image)


def _stem(device_id: str, time: datetime) -> str:
    # Whoever publishes chooses the device id: it must not name a path, or pass for an option.
    device = re.sub(r"^\W|[^\w.-]", "_", device_id[:64], flags=re.ASCII)
    return f"{device}_{time.astimezone(timezone.utc):%Y%m%dT%H%M%S.%f}"[:-3] + "Z"


def _write(folder: str | Path, name: str, data: bytes) -> Path:
    path = Path(folder, name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, data, mode=0o600)
    return path
