"""What a subscriber is handed, and how it is saved."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from deglare.files.atomic import write_atomically
from deglare.mqtt.capture_result import CaptureResult

PRIVATE = 0o600


@dataclass(frozen=True)
class ReceivedCapture:
    device_id: str
    result: CaptureResult
    image: bytes | None
    """A PNG or JPEG file, checked against the result's hash. Where it is None, `result.reasons` says why."""

    @property
    def media_type(self) -> str:
        return "image/png" if self.image and self.image.startswith(b"\x89PNG") else "image/jpeg"

    @property
    def stem(self) -> str:
        """DEVICE_TIME_SEQUENCE, with which its files' names begin."""
        return f"{_stem(self.device_id, self.result.time)}_{self.result.sequence}"

    def __repr__(self) -> str:
        """Without the result, which can hold personal data, so that a capture is safe to log."""
        return f"<capture {self.result.sequence} of {self.device_id!r}: {self.result.verdict}>"

    def save(self, folder: str | Path, mode: int = PRIVATE) -> Path:
        """Write NAME.ocr.png (or .jpg) and then NAME.json, and return once both would outlive a power cut.

        Returns the image's path, or the result's if there is no image. Saving twice makes no second copy.
        """
        name, suffix = self.stem, "png" if self.media_type == "image/png" else "jpg"
        image = _write(folder, f"{name}.ocr.{suffix}", self.image, mode) if self.image else None
        result = _write(folder, f"{name}.json", self.result.model_dump_json(indent=2).encode() + b"\n", mode)
        return image or result


@dataclass(frozen=True)
class LiveFrame:
    device_id: str
    image: bytes = field(repr=False)
    """A JPEG file."""
    received: datetime

    def save(self, folder: str | Path, mode: int = PRIVATE) -> Path:
        return _write(folder, f"{_stem(self.device_id, self.received)}.frame.jpg", self.image, mode)


def _stem(device_id: str, time: datetime) -> str:
    # Whoever publishes chooses the device id: it must not name a path, or pass for an option.
    device = re.sub(r"^\W|[^\w.-]", "_", device_id[:64], flags=re.ASCII)
    return f"{device}_{time.astimezone(timezone.utc):%Y%m%dT%H%M%S.%f}"[:-3] + "Z"


def prepare_folder(folder: Path, mode: int) -> None:
    """Make it if need be, open to those who may read files of this `mode`."""
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700 | mode | (mode & 0o444) >> 2)


def _write(folder: str | Path, name: str, data: bytes, mode: int) -> Path:
    path = Path(folder, name)
    prepare_folder(path.parent, mode)
    write_atomically(path, data, mode)
    return path
