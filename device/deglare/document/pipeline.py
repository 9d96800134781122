"""The steps from a capture to a document, in order."""

from collections.abc import Callable

from deglare.document.result import Document
from deglare.frames import Capture, Grey
from deglare.imaging.levels import to_grey

Cleaner = Callable[[Grey], Grey]


def process(capture: Capture, clean: Cleaner) -> Document:
    frame = clean(to_grey(capture.frames[0].pixels, capture.sensor, capture.calibration))
    if frame.std() < 5:
        return Document(frame, None, reasons=("no_document",))
    h, w = frame.shape
    return Document(frame, frame, ((0, 0), (w, 0), (w, h), (0, h)), capture.dpi, whole_frame=True)
