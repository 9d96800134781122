"""The steps from a sequence or a photo to its documents, in order."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from deglare.config.document import DocumentConfig
from deglare.document.findings import Findings, examine, examine_platen
from deglare.document.finishing import finish
from deglare.document.flat_page import Cleaned
from deglare.document.result import Document
from deglare.frames import FrameSequence, Grey, Photo
from deglare.imaging.blanking import blank
from deglare.imaging.exposures import Exposures
from deglare.imaging.fusion import fuse
from deglare.imaging.levels import platen_levels
from deglare.imaging.photo import blown_out, luminance, with_luminance
from deglare.imaging.screen import screen_image, shines
from deglare.mqtt.capture_result import Reason

Cleaner = Callable[[Grey], Grey]

_DEFAULTS = DocumentConfig()
_DAZZLED = 0.02
"""If no document is found and this share of the frame is blind, glare may be hiding one."""


def process(sequence: FrameSequence, clean: Cleaner, config: DocumentConfig = _DEFAULTS) -> list[Document]:
    """One document for each item on the platen, and always at least one.

    `clean` runs the model for `sequence.sensor.model_kind`. It is called at most once, on this thread.
    """
    frame, findings = clean_and_examine(sequence, clean, config)
    documents = _documents(frame, findings, config)
    return [replace(each, reasons=(*each.reasons, "motion")) if frame.moved else each for each in documents]


def clean_and_examine(
    sequence: FrameSequence, clean: Cleaner, config: DocumentConfig = _DEFAULTS
) -> tuple[Cleaned, Findings]:
    calibration, polarized = sequence.calibration, sequence.sensor.kind == "polarized"
    lens = calibration.lens if calibration else None
    dpi = sequence.dpi or (calibration.dpi if calibration else None)
    exposures = Exposures.of(sequence)
    height, width = sequence.frames[0].pixels.shape

    screen = screen_image(exposures, polarized)
    if screen is not None:
        frame = Cleaned(np.ascontiguousarray(screen[:height, :width]), None, dpi, lens, screen=True)
        shown = examine(frame.pixels, config.layout_model, lens)
        if shines(exposures, shown.layout.print):
            return frame, shown

    fused = fuse(exposures, sequence)
    from_banks = len(exposures.sources) > 1 and not fused.moved
    del exposures  # a sequence's working copies are large
    blind = fused.blind if cv2.hasNonZero(fused.blind) else None
    platen = platen_levels(sequence.reference, calibration)
    with ThreadPoolExecutor(1) as beside:
        findings = beside.submit(examine_platen, fused, polarized, config.layout_model, lens, platen)
        cleaned = blank(clean(fused.mosaic), fused.blind)
    frame = Cleaned(cleaned, blind, dpi, lens, moved=fused.moved, given=fused.mosaic)
    return replace(frame, fused=fused if from_banks else None), findings.result()


def process_photo(photo: Photo, clean: Cleaner, config: DocumentConfig = _DEFAULTS) -> list[Document]:
    """As `process`. `clean` runs the `grey` model."""
    frame, findings = clean_and_examine_photo(photo, clean, config)
    documents, cleaned = _documents(frame, findings, config), frame.pixels
    del frame
    coloured = with_luminance(photo, cleaned)
    return [replace(document, clean=coloured) for document in documents]


def clean_and_examine_photo(
    photo: Photo, clean: Cleaner, config: DocumentConfig = _DEFAULTS
) -> tuple[Cleaned, Findings]:
    seen = luminance(photo)
    findings = examine(seen, config.layout_model)
    blind = blown_out(photo, findings.layout.glare)
    cleaned = blank(clean(seen), blind)
    frame = Cleaned(cleaned, blind if cv2.hasNonZero(blind) else None, photo.dpi, photo=True, given=seen)
    return frame, findings


def _documents(frame: Cleaned, findings: Findings, config: DocumentConfig) -> list[Document]:
    if not findings.items:
        dazzled = frame.blind is not None and cv2.countNonZero(frame.blind) > _DAZZLED * frame.blind.size
        reason: Reason = "glare" if dazzled else "no_document"
        return [Document(frame.pixels, None, reasons=(reason,), screen=frame.screen, linear=not frame.photo)]
    return [
        replace(finish(frame, findings, item, config), item=number, items=len(findings.items))
        for number, item in enumerate(findings.items, start=1)
    ]
