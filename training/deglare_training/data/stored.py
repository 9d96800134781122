"""Reading the pairs that a listing found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from deglare.errors import InputError
from deglare.files.capture_folder import read_sequence
from deglare.files.images import open_image
from deglare.frames import Photo
from deglare.imaging.fusion import training_pairs
from deglare.imaging.mosaic import intensity
from deglare.imaging.photo import luminance
from deglare.inference.bundle import Input, read_bundle
from deglare.inference.exact import clean_exactly
from deglare.inference.onnx_backend import OnnxBackend
from deglare.inference.store import shipped
from deglare_training.data.annotations import read_entities
from deglare_training.data.bare import aligned_bare, fused, in_light_of
from deglare_training.data.documents import scan_under_film
from deglare_training.data.listing import Item
from deglare_training.data.pairs import Pair, Pixels
from deglare_training.data.simulated import blank_where_hidden

_ALIGNED_KEPT = 64
"""Each serves all the frames of its sequence."""


@dataclass(frozen=True)
class StoredPairs:
    items: Sequence[Item]
    input: Input
    teaching: bool = False
    """Leave out of a sequence's targets what the frame does not show, as training must."""
    endless: bool = False

    def __len__(self) -> int:
        return len(self.items)

    def pair(self, index: int) -> Pair:
        item = self.items[index]
        entities = read_entities(item.annotation) if item.annotation else ()
        if item.layout == "captures":
            glare, target = _captured(item, self.input)
            target = blank_where_hidden(target, glare) if self.teaching else target
        elif item.target is None:
            scanned = scan_under_film(
                item.name, read_pixels(item.glare, "grey"), entities, self.input == "mosaic"
            )
            glare, target, entities = scanned.glare, scanned.target, scanned.entities
        else:
            glare = read_pixels(item.glare, self.input)
            target = read_pixels(item.target, "rgb" if self.input == "rgb" else "grey")
            if glare.shape[:2] != target.shape[:2]:
                raise InputError(f"{item.glare}: its target {item.target.name} has another size")
        if self.input == "rgb":
            glare, target = (
                np.dstack([image] * 3) if image.ndim == 2 else image for image in (glare, target)
            )
        return Pair(item.name, glare, target, entities)


def read_pixels(path: Path, wanted: Input) -> Pixels:
    file = open_image(path)
    if wanted == "mosaic" and (file.lossy or file.pixels.ndim == 3):
        raise InputError(f"{path}: a colour image or a JPEG is not a mosaic; it suits the grey model")
    photo = Photo.from_pixels(file.pixels)
    return photo.pixels if wanted == "rgb" else luminance(photo)


@cache
def _finisher() -> OnnxBackend:
    return OnnxBackend(read_bundle(shipped("mosaic")), threads=1)


@lru_cache(maxsize=_ALIGNED_KEPT)
def _bare(bare: Path, under_film: Path) -> Pixels:
    return aligned_bare(bare, fused(read_sequence(under_film)))


def _captured(item: Item, wanted: Input) -> tuple[Pixels, Pixels]:
    """One frame, and in that frame's light the bare document, or else the sequence's result."""
    capture = read_sequence(item.glare)
    polarized = capture.sensor.kind == "polarized"
    if wanted == "mosaic" and not polarized:
        raise InputError(f"{item.glare}: its camera has no polarizers; it suits the grey model")
    pairs = training_pairs(capture, slice(item.frame, item.frame + 1))
    if not pairs:
        raise InputError(f"{item.glare}: the document moved during the sequence")
    (pair,) = pairs
    if item.bare:
        target = in_light_of(_bare(item.bare, item.glare), pair.target)
    else:
        # The fused image is a mosaic still, so the shipped network finishes it, as it does on the kiosk.
        finished = clean_exactly(_finisher(), pair.target) if polarized else pair.target
        # Where no frame saw the page, the target is what the frame saw: nothing is to be made up there.
        target = np.where(pair.valid, finished, pair.frame)
    if polarized and wanted != "mosaic":
        return intensity(pair.frame), intensity(target)
    return pair.frame, target
