"""What `deglare watch` does: a line on standard output for each arrival, and all else on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

from deglare.client.kiosk import CAPTURE_TIMEOUT_S, Kiosk, KioskError
from deglare.client.received import LiveFrame, ReceivedCapture
from deglare.errors import InputError

Arrival = TypeVar("Arrival")


def print_event(device_id: str, event: dict[str, Any]) -> None:
    print(_line(device_id, event.get("event"), event.get("message")), file=sys.stderr)


def _line(*fields: object) -> str:
    """Control characters from the broker would otherwise drive the terminal."""
    text = "  ".join(str(each) for each in fields if each)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@contextmanager
def _saving(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot save in {folder}: {error.strerror}; the kiosk keeps its captures until they expire"
        ) from error


class Watcher:
    def __init__(self, kiosk: Kiosk, folder: Path | None, as_json: bool) -> None:
        self._kiosk, self._folder, self._as_json = kiosk, folder, as_json
        if folder:
            with _saving(folder):  # now, not hours later when the first document comes
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                TemporaryFile(dir=folder).close()

    def ask(self, timeout: float | None) -> None:
        self._keep(self._kiosk.capture(timeout or CAPTURE_TIMEOUT_S))

    def take_captures(self, count: int | None, timeout: float | None) -> None:
        for capture in _up_to(count, self._kiosk.captures(timeout), "captures"):
            self._keep(capture)

    def take_frames(self, count: int | None, timeout: float | None) -> None:
        for frame in _up_to(count, self._kiosk.frames(timeout), "frames"):
            details = {"received": frame.received.isoformat(), "bytes": len(frame.image)}
            self._print(frame.device_id, details, f"frame of {len(frame.image)} bytes", self._save(frame))

    def _keep(self, capture: ReceivedCapture) -> None:
        result = capture.result
        file = self._save(capture)
        self._kiosk.ack(capture)
        reasons = f" ({', '.join(result.reasons)})" if result.reasons else ""
        summary = f"capture {result.sequence}  {result.verdict}{reasons}"
        self._print(capture.device_id, result.model_dump(mode="json"), summary, file)

    def _save(self, arrival: ReceivedCapture | LiveFrame) -> str | None:
        if self._folder is None:
            return None
        with _saving(self._folder):
            return str(arrival.save(self._folder))

    def _print(self, device_id: str, details: dict[str, Any], summary: str, file: str | None) -> None:
        record = {**details, "device_id": device_id, "file": file}
        print(json.dumps(record) if self._as_json else _line(device_id, summary, file), flush=True)


def _up_to(count: int | None, arrivals: Iterable[Arrival], what: str) -> Iterator[Arrival]:
    print(f"Waiting for {what}. Ctrl-C ends.", file=sys.stderr)
    came = 0
    for arrival in islice(arrivals, count):
        came += 1
        yield arrival
    if count and came < count:
        raise KioskError(f"only {came} of {count} {what} came in time")
