"""A first look at a frame, before its glare is removed: what lies where, and which items there are.

It sees nothing that has been through the model that removes glare, so only the camera gives evidence.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from deglare.calibration import Lens
from deglare.document.geometry import undistort
from deglare.document.items import Item, find_items
from deglare.document.layout import BLOCK, Layout, find_layout, resized, working_image
from deglare.frames import Floats, Grey
from deglare.imaging.fusion import Fused
from deglare.imaging.mosaic import cell_min
from deglare.imaging.resample import enlarge

_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Findings:
    layout: Layout
    """It spans the undistorted frame."""
    items: list[Item]


def examine(seen: Grey, model: Path | None, lens: Lens | None = None) -> Findings:
    """Look at a photo or a screen."""
    working = undistort(working_image(seen), lens, seen.shape)
    layout = find_layout(working, model)
    return Findings(layout, find_items(working, layout, seen.shape))


def examine_platen(
    fused: Fused, polarized: bool, model: Path | None, lens: Lens | None, platen: Floats | None
) -> Findings:
    """Look at the kiosk's frame. `platen` is a coarse picture of the empty platen, on the same scale."""
    shape, any_blind = fused.mosaic.shape, cv2.hasNonZero(fused.blind)
    seen = np.maximum(fused.mosaic, fused.blind * np.uint8(255)) if any_blind else fused.mosaic
    working = working_image(cell_min(seen) if polarized else seen)
    working = undistort(working if platen is None else _without_markings(working, platen), lens, shape)
    layout = find_layout(working, model)
    return Findings(layout, find_items(working, layout, shape))


def _without_markings(working: Grey, platen: Floats) -> Grey:
    """The platen made plain wherever it shows, so that its markings are not taken for a document."""
    plain = float(np.percentile(platen, 25))
    if platen.max() < 1.5 * plain + 3:
        return working
    view = resized(working, working.shape[1] // BLOCK, len(working) // BLOCK)
    darkest, lightest = (enlarge(spread(platen, _SQUARE), view.shape) for spread in (cv2.erode, cv2.dilate))
    differs = ((view < 0.75 * darkest - 3) | (view > 1.25 * lightest + 3)).view(np.uint8)
    # The coarse picture blurs the platen's fine markings, so on them only a broad difference counts.
    broad = cv2.morphologyEx(differs, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    foreign = np.where(lightest > 1.3 * darkest + 2, broad, differs)
    foreign = cv2.dilate(cv2.morphologyEx(foreign, cv2.MORPH_CLOSE, np.ones((15, 15), np.uint8)), _SQUARE)
    mask = cv2.resize(foreign, working.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.copyTo(working, mask, np.full_like(working, round(plain))))
