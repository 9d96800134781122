"""Binds captures into PDFs: one for each transaction, or for each run of pages until a pause.

A page waits in a hidden folder, so it can be acknowledged at once and a kill loses none. No file there has a
suffix that a program which watches for PDFs or images would take.
"""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from deglare.client.inbox import Outline
from deglare.client.received import PRIVATE, ReceivedCapture, prepare_folder
from deglare.errors import InputError
from deglare.files.atomic import write_atomically
from deglare.formats import refuse_newer
from deglare.mqtt.capture_result import CaptureResult

SPOOL = ".deglare-pages"
MAX_RUN = 200
"""Pages, after which a desk that never pauses gets a new PDF."""
SETTLE_S = 15.0
"""For a transaction's last page to be processed, where the event that says so was missed."""
GIVE_UP_S = 600.0
"""After this long without its kiosk, a PDF is made of the pages that have come."""
A4_LENGTH_PT = 842


@dataclass(frozen=True)
class Bound:
    device_id: str
    file: Path
    sequences: list[int]


def surviving(pages: list[ReceivedCapture]) -> list[ReceivedCapture]:
    """Without each `retake` that a later good capture of the same item and placement replaces."""

    def replaces(good: CaptureResult, bad: CaptureResult) -> bool:
        same = bad.placement_id and (good.placement_id, good.item) == (bad.placement_id, bad.item)
        return bool(same) and good.sequence > bad.sequence and good.items >= bad.items

    good = [page.result for page in pages if page.result.verdict == "ok"]
    return [
        page
        for page in pages
        if page.result.verdict == "ok" or not any(replaces(each, page.result) for each in good)
    ]


def make_pdf(pages: list[ReceivedCapture]) -> bytes:
    """The images go in as they are. One whose resolution is unknown is made as long as A4."""
    import img2pdf  # slow to load, and only --pdf needs it

    resolutions = (page.result.dpi for page in pages)

    def true_size(width: int, height: int, _rounded_dpi: object) -> tuple[float, ...]:
        scale = 72 / dpi if (dpi := next(resolutions)) else A4_LENGTH_PT / max(width, height)
        return (width * scale, height * scale) * 2

    return bytes(img2pdf.convert([page.image for page in pages], layout_fun=true_size))


class Binder:
    def __init__(self, folder: Path, name: str | None, pause_s: float, mode: int, skip_blank: bool) -> None:
        self._folder, self._spool, self._name = folder, folder / SPOOL, name
        self._pause_s, self._mode, self._skip_blank = pause_s, mode, skip_blank
        self._pages: dict[str, dict[str, ReceivedCapture]] = {}  # by kiosk and file, without their images
        self._news_at: dict[str, float] = {}
        self._ended: dict[str, tuple[str, int]] = {}
        prepare_folder(self._spool, PRIVATE)
        for manifest in self._spool.glob("*.bound"):
            self._publish(manifest)
        for path in self._spool.glob("*.page"):
            self._note(self._read(path.stem))

    def add(self, capture: ReceivedCapture) -> None:
        """Returns once the page would outlive a power cut."""
        result = capture.result.model_dump(mode="json", exclude={"barcodes", "mrz"})
        header = json.dumps({"format": 1, "device_id": capture.device_id, "result": result}).encode()
        write_atomically(
            self._spool / f"{capture.stem}.page", header + b"\n" + (capture.image or b""), PRIVATE
        )
        self._note(capture)

    def note_end(self, device_id: str, transaction: str, last_sequence: int) -> None:
        """Any thread may call this."""
        self._ended[device_id] = transaction, last_sequence

    def bind(self, outline: Callable[[str], Outline | None], last_call: bool = False) -> Iterator[Bound]:
        """Write the PDFs that are complete. At the `last_call`, only an open transaction waits."""
        for device_id in [each for each, pages in self._pages.items() if pages]:
            status, documents = outline(device_id), self._documents(device_id)
            last = documents[-1][-1].result
            is_open = bool(status and last.transaction and status.transaction == last.transaction)
            if is_open:
                self._news_at[device_id] = time.monotonic()
            quiet_s = time.monotonic() - self._news_at[device_id]
            if not (last_call or quiet_s > GIVE_UP_S or (status and self._has_all(status, last))):
                continue
            label, final = self._ended.get(device_id, ("", 0))
            has_ended = label == last.transaction and status and last.sequence <= final <= status.sequence
            patience_s = SETTLE_S if last.transaction else self._pause_s
            if is_open or not (last_call or has_ended or quiet_s > patience_s):
                documents.pop()
            yield from filter(None, map(self._bind, documents))

    def _has_all(self, status: Outline, last: CaptureResult) -> bool:
        """Pages that are fetched late belong between the others, so nothing may still be owed."""
        account = (status.subscribers or {}).get(self._name or "")
        return status.sequence >= last.sequence and not (account.owed if account else status.held)

    def _documents(self, device_id: str) -> list[list[ReceivedCapture]]:
        documents: list[list[ReceivedCapture]] = []
        for page in sorted(self._pages[device_id].values(), key=lambda page: page.result.sequence):
            if documents and self._continues(documents[-1], page.result):
                documents[-1].append(page)
            else:
                documents.append([page])
        return documents

    def _continues(self, document: list[ReceivedCapture], result: CaptureResult) -> bool:
        before = document[-1].result
        if result.transaction or before.transaction:
            return result.transaction == before.transaction
        return abs((result.time - before.time).total_seconds()) <= self._pause_s and len(document) < MAX_RUN

    def _bind(self, document: list[ReceivedCapture]) -> Bound | None:
        first = document[0]
        kept = [each for each in surviving(document) if not (self._skip_blank and each.result.blank)]
        label = re.sub(r"[^\w-]+", "_", first.result.transaction or "")[:40]
        manifest = self._spool / f"{first.stem}{label and '_'}{label}.bound"
        if kept:
            pdf = make_pdf([self._read(page.stem) for page in kept])
            write_atomically(manifest.with_suffix(".ready"), pdf, self._mode)
        write_atomically(manifest, json.dumps([page.stem for page in document]).encode(), PRIVATE)
        file = self._publish(manifest)
        for page in document:
            del self._pages[first.device_id][page.stem]
        return Bound(first.device_id, file, [page.result.sequence for page in kept]) if kept else None

    def _publish(self, manifest: Path) -> Path:
        """Each step can be repeated, so after a kill the PDF still appears exactly once."""
        for stem in json.loads(manifest.read_bytes()):
            (self._spool / f"{stem}.page").unlink(missing_ok=True)
        ready, file = manifest.with_suffix(".ready"), self._folder / f"{manifest.stem}.pdf"
        if ready.exists():
            ready.replace(file)
        manifest.unlink()
        return file

    def _note(self, capture: ReceivedCapture) -> None:
        self._pages.setdefault(capture.device_id, {})[capture.stem] = replace(capture, image=None)
        self._news_at[capture.device_id] = time.monotonic()

    def _read(self, stem: str) -> ReceivedCapture:
        path = self._spool / f"{stem}.page"
        line, _, image = path.read_bytes().partition(b"\n")
        try:
            header = json.loads(line)
            refuse_newer(header, 1, path, InputError)
            return ReceivedCapture(header["device_id"], CaptureResult.model_validate(header["result"]), image)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"the waiting page {path} is damaged; move it out of that folder") from None
