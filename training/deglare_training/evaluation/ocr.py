"""SHDocs' OCR protocol: cut out each annotated entity, read it, and pool the errors."""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PIL import Image
from torchmetrics.functional.text import char_error_rate, word_error_rate

from deglare.errors import MissingDependencyError
from deglare_training.data.pairs import Entity, Pixels

CONFIDENT = 0.8
_MARGIN = 1

Words = list[tuple[str, float]]
"""What was read in one crop, each word with its confidence from 0 to 1."""
Engine = Callable[[Sequence[Pixels]], list[Words]]


@dataclass(frozen=True)
class Errors:
    """Counts, so that those of many images can be pooled."""

    entities: int
    words: int
    characters: int
    word_edits: int
    character_edits: int
    wrong_numbers: int
    """Numbers that were read with confidence, and are nowhere on the page."""


def tesseract() -> Engine:
    if shutil.which("tesseract") is None:
        raise MissingDependencyError(
            "Tesseract is missing: sudo apt install tesseract-ocr, or use --ocr none"
        )

    def read(crops: Sequence[Pixels]) -> list[Words]:
        first, *rest = (Image.fromarray(crop) for crop in crops)
        pages = io.BytesIO()  # one process for all crops, and none of them on a disk
        first.save(pages, "TIFF", save_all=True, append_images=rest)
        table = subprocess.run(
            ["tesseract", "-", "-", "--psm", "6", "tsv"],
            input=pages.getvalue(),
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
            capture_output=True,
            check=True,
        ).stdout.decode()
        found: list[Words] = [[] for _ in crops]
        for _, page, *_, confidence, text in (line.split("\t") for line in table.splitlines()[1:]):
            if text.strip():
                found[int(page) - 1].append((text, float(confidence) / 100))
        return found

    return read


def easyocr() -> Engine:
    try:
        from easyocr import Reader
    except ImportError:
        raise MissingDependencyError(
            "EasyOCR is missing; in Deglare's folder: pip install '.[easyocr]'"
        ) from None
    reader = Reader(["en"], verbose=False)
    return lambda crops: [
        [(word, float(confidence)) for _, text, confidence in reader.readtext(crop) for word in text.split()]
        for crop in crops
    ]


def _crop(image: Pixels, entity: Entity) -> Pixels:
    """At least one pixel, even of a box that lies outside the image."""
    left, top, right, bottom = entity.box
    x, y = (
        min(max(0, edge - _MARGIN), side - 1)
        for edge, side in ((left, image.shape[1]), (top, image.shape[0]))
    )
    return image[y : max(bottom + _MARGIN, y + 1), x : max(right + _MARGIN, x + 1)]


def _bare(word: str) -> str:
    return re.sub(r"[\W_]", "", word)


def reading_errors(engine: Engine, image: Pixels, entities: Sequence[Entity]) -> Errors:
    found = engine([_crop(image, entity) for entity in entities])
    read = [" ".join(word for word, _ in words) for words in found]
    written = [" ".join(entity.text.split()) for entity in entities]
    on_page = [_bare(word) for text in written for word in text.split()]
    characters = sum(map(len, written))
    sure = (_bare(word) for words in found for word, confidence in words if confidence >= CONFIDENT)
    return Errors(
        entities=len(entities),
        words=len(on_page),
        characters=characters,
        word_edits=round(float(word_error_rate(read, written)) * len(on_page)),
        character_edits=round(float(char_error_rate(read, written)) * characters),
        wrong_numbers=sum(
            len(n) > 1 and n.isdigit() and not any(n in word for word in on_page) for n in sure
        ),
    )
