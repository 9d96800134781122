"""Reading the pairs that a listing found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from deglare.errors import InputError
from deglare.files.capture_folder import read_sequence
from deglare.files.images import open_image
from deglare.frames import Photo
from deglare.imaging.fusion import training_pairs
from deglare.imaging.mosaic import intensity
from deglare.imaging.photo import luminance
from deglare_training.apply import apply_network
from deglare_training.checkpoint import load_checkpoint
from deglare_training.data.annotations import read_entities
from deglare_training.data.documents import scan_under_film
from deglare_training.data.listing import Item
from deglare_training.data.pairs import Pair, Pixels
from deglare_training.network import HighlightRNet
from deglare_training.network.config import Input


@dataclass(frozen=True)
class StoredPairs:
    items: Sequence[Item]
    input: Input
    endless: bool = False

    def __len__(self) -> int:
        return len(self.items)

    def pair(self, index: int) -> Pair:
        item = self.items[index]
        entities = read_entities(item.annotation) if item.annotation else ()
        if item.layout == "captures":
            glare, target = _captured(item, self.input)
        elif item.target is None:
            scanned = scan_under_film(item.name, _read(item.glare, "grey"), entities, self.input == "mosaic")
            glare, target, entities = scanned.glare, scanned.target, scanned.entities
        else:
            glare = _read(item.glare, self.input)
            target = _read(item.target, "rgb" if self.input == "rgb" else "grey")
            if glare.shape[:2] != target.shape[:2]:
                raise InputError(f"{item.glare}: its target {item.target.name} has another size")
        if self.input == "rgb":
            glare, target = (
                np.dstack([image] * 3) if image.ndim == 2 else image for image in (glare, target)
            )
        return Pair(item.name, glare, target, entities)


def _read(path: Path, wanted: Input) -> Pixels:
    file = open_image(path)
    if wanted == "mosaic" and (file.lossy or file.pixels.ndim == 3):
        raise InputError(f"{path}: a colour image or a JPEG is not a mosaic; it suits the grey model")
    photo = Photo.from_pixels(file.pixels)
    return photo.pixels if wanted == "rgb" else luminance(photo)


@cache
def _finisher() -> HighlightRNet:
    return load_checkpoint(Path("mosaic")).network


def _captured(item: Item, wanted: Input) -> tuple[Pixels, Pixels]:
    """One frame, and the sequence's result in that frame's light."""
    capture = read_sequence(item.glare)
    polarized = capture.sensor.kind == "polarized"
    if wanted == "mosaic" and not polarized:
        raise InputError(f"{item.glare}: its camera has no polarizers; it suits the grey model")
    pairs = training_pairs(capture, slice(item.frame, item.frame + 1))
    if not pairs:
        raise InputError(f"{item.glare}: the document moved during the sequence")
    (pair,) = pairs
    # The fused image is a mosaic still, so the shipped network finishes it, as it does on the kiosk.
    finished = apply_network(_finisher(), pair.target) if polarized else pair.target
    # Where no frame saw the page, the target is what the frame saw: nothing is to be made up there.
    target = np.where(pair.valid, finished, pair.frame)
    if polarized and wanted != "mosaic":
        return intensity(pair.frame), intensity(target)
    return pair.frame, target
