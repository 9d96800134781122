"""What `deglare watch` does: a line on standard output for each arrival, and all else on standard error."""

import hashlib
import json
import re
import socket
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

from deglare.client.binder import Binder
from deglare.client.intake import KioskError
from deglare.client.kiosk import CAPTURE_TIMEOUT_S, Kiosk
from deglare.client.received import PRIVATE, LiveFrame, ReceivedCapture, prepare_folder
from deglare.errors import InputError

Arrival = TypeVar("Arrival")


_BIND_EVERY_S = 0.5


@dataclass(frozen=True)
class Saving:
    folder: Path
    mode: int = PRIVATE
    only_ok: bool = False
    skip_blank: bool = False
    pdf_pause_s: float | None = None
    """With this, captures become the pages of PDFs."""

    @property
    def lasting_name(self) -> str:
        """The same at each start, and another for another folder or machine."""
        host, kind = socket.gethostname(), "pdf" if self.pdf_pause_s else "watch"
        digest = hashlib.sha256(host.encode() + b":" + bytes(self.folder.resolve())).hexdigest()[:8]
        readable = re.sub(r"[^A-Za-z0-9-]+", "-", f"{host[:20]}-{self.folder.resolve().name[:20]}")
        return f"{kind}-{readable}-{digest}"


def print_event(device_id: str, event: dict[str, Any]) -> None:
    print(_line(device_id, event.get("event"), event.get("message")), file=sys.stderr)


def _line(*fields: object) -> str:
    """Control characters from the broker would otherwise drive the terminal."""
    text = "  ".join(str(each) for each in fields if each)
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot save in {folder}: {error.strerror}; the kiosk keeps its captures until they expire"
        ) from error


class Watcher:
    def __init__(self, saving: Saving | None, name: str | None, as_json: bool) -> None:
        """Raises InputError now if the folder is of no use, not hours later when a document comes."""
        self._saving, self._as_json = saving, as_json
        self._binder: Binder | None = None
        if saving:
            with _writing(saving.folder):
                prepare_folder(saving.folder, saving.mode)
                TemporaryFile(dir=saving.folder).close()
                if saving.pdf_pause_s:
                    self._binder = Binder(
                        saving.folder, name, saving.pdf_pause_s, saving.mode, saving.skip_blank
                    )

    def on_event(self, device_id: str, event: dict[str, Any]) -> None:
        print_event(device_id, event)
        if self._binder and event.get("event") == "transaction_ended":
            self._binder.note_end(device_id, str(event.get("transaction")), int(event.get("sequence") or 0))

    def ask(self, kiosk: Kiosk, timeout: float | None) -> None:
        for capture in kiosk.capture_items(timeout or CAPTURE_TIMEOUT_S):
            self._keep(kiosk, capture)
        self._bind(kiosk, last_call=True)

    def take_captures(self, kiosk: Kiosk, count: int | None, timeout: float | None) -> None:
        came = 0
        for capture in _up_to(count, self._captures(kiosk, timeout), "captures"):
            self._keep(kiosk, capture)
            came += 1
        self._bind(kiosk, last_call=True)
        _require(count, came, "captures")

    def take_frames(self, kiosk: Kiosk, count: int | None, timeout: float | None) -> None:
        came = 0
        for frame in _up_to(count, kiosk.frames(timeout), "frames"):
            details = {"received": frame.received.isoformat(), "bytes": len(frame.image)}
            self._print(frame.device_id, details, f"frame of {len(frame.image)} bytes", self._save(frame))
            came += 1
        _require(count, came, "frames")

    def _captures(self, kiosk: Kiosk, timeout: float | None) -> Iterator[ReceivedCapture]:
        """Like `Kiosk.captures`, with the PDFs written in between."""
        idle_since = time.monotonic()
        while True:
            for capture in kiosk.captures(_BIND_EVERY_S):
                yield capture
                self._bind(kiosk)
                idle_since = time.monotonic()
            self._bind(kiosk)
            if timeout is not None and time.monotonic() - idle_since >= timeout:
                return

    def _keep(self, kiosk: Kiosk, capture: ReceivedCapture) -> None:
        result, saving = capture.result, self._saving
        # The binder needs a blank page too: it can replace a retake.
        skipped = saving and (
            (saving.only_ok and result.verdict != "ok")
            or (saving.skip_blank and result.blank and not self._binder)
        )
        file = None if skipped else self._save(capture)
        kiosk.ack(capture)
        reasons = f" ({', '.join(result.reasons)})" if result.reasons else ""
        summary = f"capture {result.sequence}  {result.verdict}{reasons}" + ("  not saved" if skipped else "")
        self._print(capture.device_id, result.model_dump(mode="json"), summary, file)

    def _save(self, arrival: ReceivedCapture | LiveFrame) -> str | None:
        if self._saving is None:
            return None
        with _writing(self._saving.folder):
            if not (self._binder and isinstance(arrival, ReceivedCapture)):
                return str(arrival.save(self._saving.folder, self._saving.mode))
            if arrival.image:
                self._binder.add(arrival)
        return None

    def _bind(self, kiosk: Kiosk, last_call: bool = False) -> None:
        if self._binder and self._saving:
            with _writing(self._saving.folder):
                finished = list(self._binder.bind(kiosk.outline, last_call))
            for pdf in finished:
                summary = f"PDF of captures {', '.join(map(str, pdf.sequences))}"
                self._print(pdf.device_id, {"pages": pdf.sequences}, summary, str(pdf.file))

    def _print(self, device_id: str, details: dict[str, Any], summary: str, file: str | None) -> None:
        record = {**details, "device_id": device_id, "file": file}
        print(json.dumps(record) if self._as_json else _line(device_id, summary, file), flush=True)


def _up_to(count: int | None, arrivals: Iterable[Arrival], what: str) -> Iterator[Arrival]:
    print(f"Waiting for {what}. Ctrl-C ends.", file=sys.stderr)
    return islice(arrivals, count)


def _require(count: int | None, came: int, what: str) -> None:
    if count and came < count:
        raise KioskError(f"only {came} of {count} {what} came in time")
