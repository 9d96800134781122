"""Reading with Tesseract: each annotated entity by itself, as SHDocs does, or a whole page."""

import io
import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image
from torchmetrics.functional.text import char_error_rate, word_error_rate

from deglare.errors import MissingDependencyError
from deglare_training.data.pairs import Entity, Pixels

CONFIDENT = 0.8
_MARGIN = 1
_ONE_BLOCK, _SPARSE_TEXT = "6", "11"
"""Tesseract's page segmentation modes."""

Words = list[tuple[str, float]]
"""What was read in one crop, each word with its confidence from 0 to 1."""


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


def _read(images: Sequence[Pixels], layout: str) -> list[Words]:
    if shutil.which("tesseract") is None:
        raise MissingDependencyError(
            "Tesseract is missing: sudo apt install tesseract-ocr, or use --ocr none"
        )
    first, *rest = (Image.fromarray(image) for image in images)
    pages = io.BytesIO()  # one process for all images, and none of them on a disk
    first.save(pages, "TIFF", save_all=True, append_images=rest)
    table = subprocess.run(
        ["tesseract", "-", "-", "--psm", layout, "tsv"],
        input=pages.getvalue(),
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        capture_output=True,
        check=True,
    ).stdout.decode()
    found: list[Words] = [[] for _ in images]
    for _, page, *_, confidence, text in (line.split("\t") for line in table.splitlines()[1:]):
        if text.strip():
            found[int(page) - 1].append((text, float(confidence) / 100))
    return found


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


def reading_errors(image: Pixels, entities: Sequence[Entity]) -> Errors:
    found = _read([_crop(image, entity) for entity in entities], _ONE_BLOCK)
    read = [" ".join(word for word, _ in words) for words in found]
    written = [" ".join(entity.text.split()) for entity in entities]
    on_page = [_bare(word) for text in written for word in text.split()]
    characters = sum(map(len, written))
    return Errors(
        entities=len(entities),
        words=len(on_page),
        characters=characters,
        word_edits=round(float(word_error_rate(read, written)) * len(on_page)),
        character_edits=round(float(char_error_rate(read, written)) * characters),
        wrong_numbers=_wrong_numbers(found, on_page),
    )


def page_recall(pages: Sequence[Pixels], written: Sequence[str]) -> tuple[float, int]:
    """The share of the words that are read, whatever their order, case or punctuation; and wrong numbers."""
    found = _read(pages, _SPARSE_TEXT) if pages else []
    wanted = Counter(filter(None, (_bare(word).casefold() for word in written)))
    read = Counter(_bare(word).casefold() for words in found for word, _ in words)
    return (read & wanted).total() / max(1, wanted.total()), _wrong_numbers(found, list(wanted))


def _wrong_numbers(found: Sequence[Words], on_page: Sequence[str]) -> int:
    sure = (_bare(word) for words in found for word, confidence in words if confidence >= CONFIDENT)
    return sum(len(n) > 1 and n.isdigit() and not any(n in word for word in on_page) for n in sure)
