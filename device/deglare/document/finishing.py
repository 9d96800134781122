"""From one item of a cleaned frame to its OCR image and its verdict."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from deglare.calibration import Lens
from deglare.config.document import DocumentConfig
from deglare.document import verdict
from deglare.document.barcodes import read_barcodes
from deglare.document.clutter import is_cluttered
from deglare.document.findings import Findings
from deglare.document.geometry import Crop, distort
from deglare.document.items import Item
from deglare.document.layout import MAPS, Layout
from deglare.document.lighting import flatten, measure_light
from deglare.document.reading import find_zone, in_ocr_image, zone_fault
from deglare.document.result import Document
from deglare.document.sharpening import sharpen
from deglare.document.speckle import is_speckled
from deglare.document.upright import quarter_turns
from deglare.frames import Grey
from deglare.imaging.fusion import Fused
from deglare.mqtt.capture_result import Reason

OCR_DPI = 300
"""OCR engines are tuned for it, so coarser frames are enlarged towards it."""
_FRAME_INCHES = 13
"""Without a resolution, the frame is taken to span about a sheet of paper."""
_MOST_ENLARGED = 2.0
_CLOCKWISE = (None, cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)


@dataclass(frozen=True)
class Cleaned:
    """A frame without its glare, and how it was taken."""

    pixels: Grey
    blind: Grey | None
    """1 where no frame saw the page; None if there is no such place."""
    dpi: float | None
    lens: Lens | None = None
    photo: bool = False
    screen: bool = False
    fused: Fused | None = None
    """What the model was given, if several banks' frames made it."""


def finish(frame: Cleaned, findings: Findings, item: Item, config: DocumentConfig) -> Document:
    shape, crop = frame.pixels.shape, Crop(item.corners)
    likely_dpi = frame.dpi or max(shape) / _FRAME_INCHES
    scale = float(np.clip(OCR_DPI / likely_dpi, 1, _MOST_ENLARGED))
    layout, printed = _on_page(findings.layout, crop, shape), item.region & (findings.layout.print > 0.5)
    page = crop.apply(frame.pixels, cv2.INTER_CUBIC, lens=frame.lens)
    blind = None if frame.blind is None else crop.apply(frame.blind, cv2.INTER_NEAREST, 0, frame.lens)

    with ThreadPoolExecutor(2) as beside:
        fused = frame.fused
        glare_left = [beside.submit(is_speckled, fused.mosaic, frame.pixels, printed)] if fused else []
        light = measure_light(page, layout)
        if fused and not light.bare_paper:
            glare_left.append(beside.submit(is_cluttered, fused, frame.pixels, printed))
        page = flatten(page, light)
        codes = beside.submit(read_barcodes, page, everywhere=frame.photo) if config.barcodes else None
        turns = quarter_turns(page, layout.print, frame.photo, config.upright_model) if config.upright else 0
        upright, blind = _turned(page, turns), None if blind is None else _turned(blind, turns)
        zone = beside.submit(find_zone, upright, blind, config) if config.mrz else None
        # A screen's light is polarized, so the sensor resolves it by cells, not by pixels.
        judged = min(verdict.JUDGED_DPI / likely_dpi, 1) / (2 if frame.screen else 1)
        sharpness = verdict.sharpness(page, layout.print, 1 if judged > 0.9 else judged)
        blank = verdict.is_blank(page, layout)
        image = sharpen(upright, blind, frame.photo)
        if scale > 1:
            image = np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC))

    # People frame photos and scans tightly, and a dark card may not stand out from the platen.
    edges_should_show = not frame.photo and light.bare_paper
    faults: dict[Reason, bool] = {
        "glare": any(each.result() for each in glare_left) or verdict.is_glared(findings, item),
        "covered": verdict.is_covered(findings, item, shape),
        "blur": sharpness is not None and sharpness < verdict.BLURRED,
        "too_dark": light.usual < verdict.TOO_DARK,
        "cut_off": item.beyond_frame and (edges_should_show or verdict.print_at_rim(findings.layout, item)),
    }
    found = zone.result() if zone else None
    if found and (fault := zone_fault(found)) and not any(faults.values()):
        faults[fault] = True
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
        blank=blank and not any(faults.values()),
        linear=not frame.photo,
        barcodes=in_ocr_image(codes.result(), page.shape, turns, scale) if codes else (),
        mrz=found.zone if found else None,
    )


def _on_page(layout: Layout, crop: Crop, frame_shape: tuple[int, ...]) -> Layout:
    """The maps, so that they span the page."""
    cell = np.sqrt(np.prod(frame_shape) / layout.document.size)
    shape = tuple(max(round(side / cell), 1) for side in crop.size[::-1])
    return Layout(*(crop.coarse(getattr(layout, name), frame_shape, shape) for name in MAPS))


def _turned(image: Grey, turns: int) -> Grey:
    code = _CLOCKWISE[turns]
    return image if code is None else np.asarray(cv2.rotate(image, code))
