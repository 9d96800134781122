"""From one item of a cleaned frame to its OCR image and its verdict."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from deglare.config.document import DocumentConfig
from deglare.document import verdict
from deglare.document.barcodes import read_barcodes
from deglare.document.damage import find_damage
from deglare.document.findings import Findings
from deglare.document.flat_page import Cleaned, flat_page
from deglare.document.geometry import distort
from deglare.document.items import Item
from deglare.document.reading import find_zone, in_ocr_image, zone_fault
from deglare.document.refining import refined
from deglare.document.result import Document
from deglare.document.sharpening import sharpen
from deglare.document.upright import quarter_turns
from deglare.frames import Grey
from deglare.mqtt.capture_result import Reason

OCR_DPI = 300
"""OCR engines are tuned for it, so coarser frames are enlarged towards it."""
_MOST_ENLARGED = 2.0
_CLOCKWISE = (None, cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)


def finish(frame: Cleaned, findings: Findings, item: Item, config: DocumentConfig) -> Document:
    flat = flat_page(frame, findings.layout, item.corners)
    page, blind, layout, light = flat.pixels, flat.blind, flat.layout, flat.light
    scale = float(np.clip(OCR_DPI / frame.likely_dpi, 1, _MOST_ENLARGED))

    with ThreadPoolExecutor(2) as beside:
        damage = beside.submit(find_damage, frame, flat, config) if frame.given is not None else None
        codes = beside.submit(read_barcodes, page, everywhere=frame.photo) if config.barcodes else None
        turns = quarter_turns(page, layout.print, frame.photo, config.upright_model) if config.upright else 0
        upright, blind = _turned(page, turns), None if blind is None else _turned(blind, turns)
        zone = beside.submit(find_zone, upright, blind, config) if config.mrz else None
        # A screen's light is polarized, so the sensor resolves it by cells, not by pixels.
        judged = min(verdict.JUDGED_DPI / frame.likely_dpi, 1) / (2 if frame.screen else 1)
        sharpness = verdict.sharpness(page, layout.print, 1 if judged > 0.9 else judged)
        blank = verdict.is_blank(page, layout)
        image = _for_ocr(upright, blind, frame.photo, scale)

    # People frame photos and scans tightly, and a dark card may not stand out from the platen.
    edges_should_show = not frame.photo and light.bare_paper
    faults: dict[Reason, bool] = {
        "glare": verdict.is_washed_out(findings.layout, item),
        "covered": verdict.is_covered(findings, item, frame.pixels.shape),
        "blur": sharpness is not None and sharpness < verdict.BLURRED,
        "too_dark": light.usual < verdict.TOO_DARK,
        "cut_off": item.beyond_frame and (edges_should_show or verdict.print_at_rim(findings.layout, item)),
    }
    if damage and (fault := verdict.damage_fault(damage.result(), light.bare_paper, bool(frame.fused))):
        faults[fault] = True
    found = zone.result() if zone else None
    if found and (fault := zone_fault(found)) and not any(faults.values()):
        faults[fault] = True
    readable = not any(faults.values())
    slight = damage.result().slight if damage and frame.fused and readable else None
    if slight is not None and (better := refined(frame, flat, slight, config.refine_model)):
        upright = _turned(flat_page(better, findings.layout, item.corners).pixels, turns)
        image = _for_ocr(upright, blind, frame.photo, scale)
    top_left, top_right, bottom_right, bottom_left = (
        (round(float(x), 1), round(float(y), 1))
        for x, y in distort(np.roll(item.corners, turns, 0), frame.lens)
    )
    return Document(
        frame.pixels,
        image,
        corners=(top_left, top_right, bottom_right, bottom_left),
        dpi=round(frame.dpi * scale, 1) if frame.dpi else None,
        reasons=tuple(reason for reason, holds in faults.items() if holds),
        unrecovered=() if blind is None else verdict.unrecovered_boxes(blind, image.shape),
        whole_frame=item.whole_frame,
        screen=frame.screen,
        blank=blank and readable,
        linear=not frame.photo,
        barcodes=in_ocr_image(codes.result(), page.shape, turns, scale) if codes else (),
        mrz=found.zone if found else None,
    )


def _for_ocr(page: Grey, blind: Grey | None, photo: bool, scale: float) -> Grey:
    sharp = sharpen(page, blind, photo)
    if scale == 1:
        return sharp
    return np.asarray(cv2.resize(sharp, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))


def _turned(image: Grey, turns: int) -> Grey:
    code = _CLOCKWISE[turns]
    return image if code is None else np.asarray(cv2.rotate(image, code))
