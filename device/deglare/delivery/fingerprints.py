"""Short hashes of a kiosk's settings and calibration, by which a fleet's odd one out shows."""

import hashlib
from datetime import datetime, timezone
from typing import Any

from deglare.config import Config

_OF_ONE_KIOSK = {
    "device": {"id"},
    "mqtt": {"client_id", "username", "password_file", "cert_file", "key_file"},
    "camera": {"serial"},
}


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


class Fingerprints:
    def __init__(self, config: Config) -> None:
        self._config_hash = _short_hash(config.model_dump_json(exclude=_OF_ONE_KIOSK).encode())
        self._calibration_file = config.device.calibration_file
        self._calibration: dict[str, Any] = {}

    def readings(self) -> dict[str, Any]:
        """Fields of `Status`. The calibration is read again only when its file has changed."""
        try:
            written = datetime.fromtimestamp(self._calibration_file.stat().st_mtime, timezone.utc)
            if written != self._calibration.get("calibrated_at"):
                digest = _short_hash(self._calibration_file.read_bytes())
                self._calibration = {"calibrated_at": written, "calibration_hash": digest}
        except OSError:
            self._calibration = {}
        return {"config_hash": self._config_hash, **self._calibration}
