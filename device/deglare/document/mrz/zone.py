"""From a page to its machine-readable zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from deglare.document.mrz.characters import ALPHABET, NOTHING, Line, read_row
from deglare.document.mrz.fields import SIZES, UNSEEN, character_kinds, parse, zone_type
from deglare.document.mrz.lines import Row, find_rows, row_beside
from deglare.document.small_models import SmallModel
from deglare.frames import Grey
from deglare.mqtt.readings import Zone

SURE = 0.9
"""The least chance of each character in a valid zone."""

_TRIED_ROWS = 3
_FEWEST_FILLERS = 2
_GLANCE = 14
"""So many characters are read first, which is enough to pass over ordinary text."""
_LONGEST = max(length for _, length in SIZES)
_STRAYS = 4
_MOST_GAPS = 3
_MOSTLY = 0.4
_LEAST_SEEN = 20
"""Characters. With fewer, a lone row is not taken for part of a zone."""
_FILLER, _ZERO, _LETTER_O = map(ALPHABET.index, "<0O")


@dataclass(frozen=True)
class FoundZone:
    zone: Zone
    glare: bool
    """Part of it lies where no frame saw the page."""

    @property
    def seen(self) -> int:
        return len("".join(self.zone.lines).replace(UNSEEN, ""))

    @property
    def partly_hidden(self) -> bool:
        return self.glare or any(UNSEEN in line for line in self.zone.lines)


def read_zone(page: Grey, blind: Grey | None, model: SmallModel) -> FoundZone | None:
    """`page` is evenly lit, and upright or upside down. `blind` is 1 where no frame saw it."""
    rows = find_rows(page, _TRIED_ROWS)
    if found := _read_upright(page, rows, blind, model):
        return found
    rows = [row.upside_down(page.shape) for row in rows]
    return _read_upright(
        np.asarray(cv2.flip(page, -1)), rows, None if blind is None else blind[::-1, ::-1], model
    )


def _read_upright(page: Grey, rows: list[Row], blind: Grey | None, model: SmallModel) -> FoundZone | None:
    found: list[FoundZone] = []
    for row in rows:
        line = read_row(page, row, model, _GLANCE) and read_row(page, row, model)
        if not line or _is_ordinary_text(line):
            continue
        above, below = (list(_next_lines(page, line, way, model)) for way in (-1, 1))
        # Other print may lie just above or below, so every run of lines through this one is tried.
        for up, down in product(range(len(above) + 1), range(len(below) + 1)):
            lines = [*reversed(above[:up]), line, *below[:down]]
            if _has_fillers(lines) and (zone := _join(lines, blind)):
                found.append(zone)
        if not all(each.partly_hidden for each in found):
            break
    return max(found, key=lambda each: (each.zone.valid, not each.partly_hidden, each.seen), default=None)


def _is_ordinary_text(line: Line) -> bool:
    """Whether it is too long for a zone, or has no filler and is short or made of several words."""
    best = line.chances.argmax(axis=1)
    spaces = np.count_nonzero((best[1:] == NOTHING) & (best[:-1] != NOTHING))
    wordy = spaces > _MOST_GAPS or line.seen < _LEAST_SEEN
    return len(best) > _LONGEST + _STRAYS or (wordy and _FILLER not in best)


def _has_fillers(lines: list[Line]) -> bool:
    """They are what tells a zone from other capitals of one pitch."""
    best = np.concatenate([line.chances.argmax(axis=1) for line in lines])
    pairs = np.count_nonzero((best[1:] == _FILLER) & (best[:-1] == _FILLER))
    return bool(
        pairs >= (1 if len(lines) > 1 else _FEWEST_FILLERS) and (best != NOTHING).sum() >= _LEAST_SEEN
    )


def _next_lines(page: Grey, line: Line, way: int, model: SmallModel) -> Iterator[Line]:
    """Those that follow below (`way` 1) or above (-1)."""
    for _ in range(2):
        row = row_beside(page, line.row, way)
        if not (row and (found := read_row(page, row, model))) or found.seen < _MOSTLY * len(found.x):
            return
        yield (line := found)


def _join(lines: list[Line], blind: Grey | None) -> FoundZone | None:
    """Put the lines on one grid of the smallest size that holds them."""
    starts = _starts(lines)
    spans = [(start, start + len(line.x)) for start, line in zip(starts, lines, strict=True)]
    width, shared = max(end for _, end in spans), min(end for _, end in spans) - max(starts)
    # A mark beside one line may pass for a character. It is left off if the others make a whole zone.
    sizes = [
        (count, length)
        for count, length in SIZES
        if count >= len(lines) and (length >= width or (length == shared and width <= length + _STRAYS))
    ]
    if not sizes:
        return None
    count, length = sizes[0]
    chances, glare = np.zeros((count, max(length, width), NOTHING + 1), np.float32), False
    chances[..., NOTHING] = 1
    for place, (line, (start, end)) in enumerate(zip(lines, spans, strict=True)):
        seen = _seen(line, blind)
        chances[place, start:end][seen] = line.chances[seen]
        glare |= not seen.all()
    chances = chances[:, max(starts) if width > length else 0 :][:, :length]

    # 0 and O are nearly one shape, so a field that allows only one of them says which it is.
    kinds = np.array(list(character_kinds(zone_type(_text(chances))))).reshape(count, length)
    for kind, right, wrong in (("n", _ZERO, _LETTER_O), ("a", _LETTER_O, _ZERO)):
        chances[kinds == kind, right] += chances[kinds == kind, wrong]
        chances[kinds == kind, wrong] = 0
    return FoundZone(parse(_text(chances), sure=bool(chances.max(axis=2).min() >= SURE)), glare)


def _starts(lines: list[Line]) -> list[int]:
    """The column in which each line begins."""
    widest = max(lines, key=lambda line: len(line.x))
    if (len(lines), len(widest.x)) in SIZES and all(len(line.x) == len(widest.x) for line in lines):
        return [0] * len(lines)  # whole lines, however the page is sheared
    row = widest.row
    slant = row.slope(row.middle)
    lefts = [line.x[0] + slant * (line.row.y(line.x[0]) - row.y(line.x[0])) for line in lines]
    return [round((left - min(lefts)) / row.pitch) for left in lefts]


def _seen(line: Line, blind: Grey | None) -> np.ndarray:
    """False for each character of which any part is blind. What is left of an E could pass for an F."""
    if blind is None:
        return np.ones(len(line.x), bool)
    pitch = line.row.pitch
    corners = np.maximum(np.c_[line.x - 0.4 * pitch, line.row.y(line.x) - 0.55 * pitch], 0).astype(int)
    return np.array(
        [not blind[y : y + round(1.1 * pitch), x : x + round(0.8 * pitch)].any() for x, y in corners]
    )


def _text(chances: np.ndarray) -> list[str]:
    return ["".join((ALPHABET + UNSEEN)[best] for best in line) for line in chances.argmax(axis=2)]
