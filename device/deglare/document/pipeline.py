"""The steps from a sequence or a photo to a document, in order."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from deglare.calibration import Lens
from deglare.config.document import DocumentConfig
from deglare.document import verdict
from deglare.document.geometry import Crop, distort, frame_corners, from_top_left, undistort
from deglare.document.lighting import flatten, paper_level
from deglare.document.page import find_page, shows_print
from deglare.document.result import Document
from deglare.document.sharpening import sharpen
from deglare.document.upright import quarter_turns
from deglare.frames import Floats, FrameSequence, Grey, Photo
from deglare.imaging.blanking import blank
from deglare.imaging.exposures import Exposures
from deglare.imaging.fusion import fuse
from deglare.imaging.levels import platen_levels
from deglare.imaging.photo import blown_out, luminance, with_luminance
from deglare.imaging.screen import screen_image
from deglare.mqtt.capture_result import Reason

Cleaner = Callable[[Grey], Grey]

OCR_DPI = 300
"""OCR engines are tuned for it, so coarser frames are enlarged towards it."""
_FRAME_INCHES = 13
_MOST_ENLARGED = 2.0
_DEFAULTS = DocumentConfig()


def process(sequence: FrameSequence, clean: Cleaner, config: DocumentConfig = _DEFAULTS) -> list[Document]:
    """`clean` runs the network for `sequence.sensor.model_kind`. It is called at most once."""
    calibration = sequence.calibration
    lens = calibration.lens if calibration else None
    dpi = sequence.dpi or (calibration.dpi if calibration else None)
    exposures = Exposures.of(sequence)
    height, width = sequence.frames[0].pixels.shape

    screen = screen_image(exposures, sequence.sensor.kind == "polarized")
    if screen is not None:
        frame = np.ascontiguousarray(screen[:height, :width])
        return [_finish(config, frame, frame, np.zeros_like(frame), dpi, lens, screen=True)]

    fused = fuse(exposures, sequence)
    del exposures  # a sequence's working copies are large
    frame = blank(clean(fused.mosaic), fused.blind)
    document = _finish(
        config, fused.mosaic, frame, fused.blind, dpi, lens, platen_levels(sequence.reference, calibration)
    )
    return [replace(document, reasons=(*document.reasons, "motion")) if fused.moved else document]


def process_photo(photo: Photo, clean: Cleaner, config: DocumentConfig = _DEFAULTS) -> list[Document]:
    """`clean` runs the `grey` network."""
    raw, blind = luminance(photo), blown_out(photo)
    frame = blank(clean(raw), blind)
    return [replace(_finish(config, raw, frame, blind, photo.dpi), clean=with_luminance(photo, frame))]


def _finish(
    config: DocumentConfig,
    raw: Grey,
    clean: Grey,
    blind: Grey,
    dpi: float | None,
    lens: Lens | None = None,
    platen: Floats | None = None,
    screen: bool = False,
) -> Document:
    frame = undistort(clean, lens)
    raw, blind = (undistort(image, lens, cv2.INTER_NEAREST) for image in (raw, blind))
    page = find_page(frame, platen)
    if page is None and not shows_print(frame, platen):
        return Document(
            clean, None, reasons=("glare" if blind.mean() > 0.02 else "no_document",), screen=screen
        )
    corners = from_top_left(page.corners) if page else frame_corners(frame.shape)

    paper, lightest = paper_level(frame, corners)
    flat = flatten(frame, paper)
    # Without a resolution, the frame is taken to span about a sheet of paper.
    likely_dpi = dpi or max(frame.shape) / _FRAME_INCHES
    view = _reduced(Crop(corners, 1).apply(flat), verdict.JUDGED_DPI / likely_dpi)
    if config.upright:
        corners = np.roll(corners, quarter_turns(view, likely_upright=page is None), axis=0)

    scale = float(np.clip(OCR_DPI / likely_dpi, 1, _MOST_ENLARGED))
    crop = Crop(corners, scale)
    hidden = bool(blind.any())
    faults: dict[Reason, bool] = {
        "glare": hidden and verdict.hidden_ink(raw, blind, flat, lightest, corners) > verdict.MOST_HIDDEN_INK,
        # A screen's light is polarized, so the sensor resolves it by cells, not by pixels.
        "blur": verdict.is_blurred(_reduced(view, 0.5) if screen else view),
        "too_dark": lightest < verdict.TOO_DARK,
        "cut_off": page is not None and page.cut_off,
    }
    top_left, top_right, bottom_right, bottom_left = (
        (round(float(x), 1), round(float(y), 1)) for x, y in distort(corners, lens)
    )
    return Document(
        clean,
        crop.apply(sharpen(flat, blind), cv2.INTER_CUBIC),
        corners=(top_left, top_right, bottom_right, bottom_left),
        dpi=round(dpi * scale, 1) if dpi else None,
        reasons=tuple(reason for reason, found in faults.items() if found),
        unrecovered=verdict.unrecovered_boxes(blind, crop) if hidden else (),
        whole_frame=page is None,
        screen=screen,
    )


def _reduced(image: Grey, scale: float) -> Grey:
    if scale > 0.9:
        return image
    size = [max(round(side * scale), 1) for side in image.shape[::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
