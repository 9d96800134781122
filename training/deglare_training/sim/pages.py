"""The kinds of document that the simulator invents."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from deglare_training.sim import pictures, text
from deglare_training.sim.fields import pick
from deglare_training.sim.sheet import Page, Sheet

MM_PER_POINT = 0.353
PAPER_SIZES = ((210.0, 297.0), (215.9, 279.4), (148.0, 210.0))


def _paragraphs(rng: Generator, sheet: Sheet, top: float, bottom: float, ink: float) -> None:
    margin, y = rng.uniform(10, 22), top
    while y < bottom - 6:
        face, points = text.random_face(rng, plain=rng.random() < 0.8), rng.uniform(7, 12)
        capitals, ruled = rng.random() < 0.15, rng.random() < 0.2
        lines = rng.integers(1, 7)
        for line in range(lines):
            words = text.phrase(rng, 22 if line < lines - 1 else int(rng.integers(3, 12)))
            sheet.write(
                words.upper() if capitals else words, margin, y, face, points, ink, sheet.width - margin
            )
            y += points * MM_PER_POINT * 1.5
            if y > bottom - 6:
                break
        if ruled:
            sheet.fill(margin, y + 0.5, sheet.width - 2 * margin, rng.uniform(0.1, 0.5), ink)
        y += rng.uniform(2, 7)


def _letter(rng: Generator, dpi: float) -> Page:
    sheet, ink = Sheet(*pick(rng, PAPER_SIZES), dpi), rng.uniform(0.03, 0.25)
    sheet.write(text.phrase(rng, 3, 0).title(), 18, 14, text.random_face(rng), rng.uniform(14, 26), ink)
    sheet.write(text.date(rng), sheet.width - 50, 28, text.random_face(rng, plain=True), 10, ink)
    end = sheet.height * rng.uniform(0.6, 0.85)
    _paragraphs(rng, sheet, 38, end, ink)
    sheet.overprint(partial(pictures.handwriting, rng), 22, end + 2, 50, 12)
    if rng.random() < 0.5:
        sheet.overprint(lambda shape: pictures.stamp(rng, shape[0]), sheet.width - 60, end - 12, 30, 30)
    return sheet.page("letter")


def _form(rng: Generator, dpi: float) -> Page:
    sheet, ink = Sheet(*pick(rng, PAPER_SIZES), dpi), rng.uniform(0.03, 0.2)
    label, typed = text.random_face(rng, plain=True), text.random_face(rng, plain=True)
    inner, rule, banner = sheet.width - 24, rng.uniform(0.12, 0.5), rng.random() < 0.5
    if banner:
        sheet.fill(12, 12, inner, 13, ink)
    sheet.write(text.phrase(rng, 3, 0).upper(), 15, 15, label, 16, 1.0 if banner else ink)
    y = 30.0
    while y < sheet.height * 0.62:
        height, columns = rng.uniform(11, 16), int(rng.integers(1, 4))
        width = inner / columns
        if rng.random() < 0.2:
            sheet.fill(12, y, inner, height, rng.uniform(0.55, 0.9))
        for x in (12 + column * width for column in range(columns)):
            sheet.fill(x, y, rule, height, ink)
            sheet.write(text.phrase(rng, 2, 0), x + 2, y + 1.2, label, 7.5, ink, x + width - 1)
            if rng.random() < 0.2:
                sheet.overprint(partial(pictures.handwriting, rng), x + 3, y + 4, width * 0.7, height - 5)
            else:
                entry = text.phrase(rng, int(rng.integers(1, 6)), 0.35)
                sheet.write(entry, x + 3, y + 5.5, typed, 10.5, rng.uniform(ink, 0.35), x + width - 1)
        sheet.fill(12 + inner, y, rule, height, ink)
        for edge in (y, y + height):
            sheet.fill(12, edge, inner, rule, ink)
        y += height
    _paragraphs(rng, sheet, y + 6, sheet.height - 14, ink)
    return sheet.page("form")


def _label(rng: Generator, dpi: float) -> Page:
    sheet, ink = Sheet(rng.uniform(90, 150), rng.uniform(75, 110), dpi), rng.uniform(0.03, 0.12)
    face, codes = text.random_face(rng, plain=True), (text.digits(rng, 12), text.phrase(rng, 2))
    sheet.write(text.phrase(rng, 2, 0).upper(), 6, 5, face, 15, ink)
    sheet.fill(5, 13, sheet.width - 10, 0.6, ink)
    for row in range(int((sheet.height - 44) / 5.5)):
        sheet.write(text.phrase(rng, 5, 0.3), 6, 16 + 5.5 * row, face, 10, ink, sheet.width - 36)
    sheet.overprint(partial(pictures.barcode, codes[1]), sheet.width - 34, 15, 30, 30)
    sheet.overprint(partial(pictures.barcode, codes[0]), 6, sheet.height - 25, 72, 14)
    sheet.write(codes[0], 26, sheet.height - 10, face, 10, ink)
    return replace(sheet.page("label"), barcodes=codes)


def _identity(rng: Generator, dpi: float, card: bool) -> Page:
    """An ID-1 card, or a passport's ID-3 data page."""
    sheet = Sheet(85.6, 54, dpi) if card else Sheet(125, 88, dpi)
    unit, ink, face = sheet.height / 54, rng.uniform(0.03, 0.12), text.random_face(rng, plain=True)
    surname, given = text.name(rng), text.name(rng)
    sheet.overprint(partial(pictures.guilloche, rng), 0, 0, sheet.width, 38 * unit)
    title = "UTOPIA IDENTITY CARD" if card else "UTOPIA PASSPORT"
    sheet.write(title, 4 * unit, 2.5 * unit, face, 9 * unit, ink)
    portrait = sheet.overprint(partial(pictures.portrait, rng), 4 * unit, 9 * unit, 21 * unit, 27 * unit)
    fields = {"Surname": surname, "Given names": given, "Date of birth": text.date(rng)}
    for row, (caption, value) in enumerate((fields | {"Number": text.digits(rng, 9)}).items()):
        y = (9 + 6.8 * row) * unit
        sheet.write(caption, 29 * unit, y, face, 5.5 * unit, ink + 0.1)
        sheet.write(value, 29 * unit, y + 2.5 * unit, face, 8 * unit, ink)
    sheet.overprint(partial(pictures.handwriting, rng), 55 * unit, 28 * unit, 19 * unit, 7 * unit)
    mrz = text.machine_readable_zone(rng, surname, given, card)
    for row, line in enumerate(mrz):
        y = 39.5 + 4.2 * row if card else 70 + 6.4 * row
        sheet.write(line, 4.5 if card else 6, y, "OCRB", 9.8, 0.04, sheet.width)
    hologram = sheet.box(17 * unit, 17 * unit, 22 * unit, 20 * unit)
    page = sheet.page("card" if card else "passport")
    return replace(page, mrz=tuple(mrz), portrait=portrait, hologram=hologram)


def _dark(rng: Generator, dpi: float) -> Page:
    sheet, ink = Sheet(*pick(rng, PAPER_SIZES), dpi, rng.uniform(0.02, 0.3)), rng.uniform(0.7, 1)
    y = 12.0
    for _ in range(rng.integers(1, 4)):
        points = rng.uniform(16, 70)
        sheet.write(text.phrase(rng, 4), 14, y, text.random_face(rng), points, ink)
        y += points * MM_PER_POINT * 1.4
    _paragraphs(rng, sheet, y + 4, sheet.height - 14, ink)
    return sheet.page("dark")


def _photo(rng: Generator, dpi: float) -> Page:
    sheet = Sheet(rng.uniform(150, 260), rng.uniform(120, 200), dpi)
    sheet.overprint(partial(pictures.scenery, rng), 0, 0, sheet.width, sheet.height)
    for _ in range(rng.integers(2, 9)):
        x, y = rng.uniform(0, 0.8, 2) * (sheet.width, sheet.height)
        words, ink = text.phrase(rng, int(rng.integers(1, 4))), pick(rng, (0.03, 0.8, 1.0))
        sheet.write(words, x, y, text.random_face(rng), rng.uniform(8, 60), ink)
    return sheet.page("photo")


def _screen(rng: Generator, dpi: float) -> Page:
    """A phone that shows a ticket."""
    sheet, face, code = Sheet(68, 140, dpi), text.random_face(rng, plain=True), text.digits(rng, 16)
    sheet.fill(0, 0, 68, 18, 0.15)
    sheet.write(text.phrase(rng, 2, 0), 5, 6, face, 14, 1.0)
    sheet.overprint(partial(pictures.barcode, code), 9, 26, 50, 50)
    for row in range(6):
        sheet.write(text.phrase(rng, 4, 0.3), 6, 84 + 7 * row, face, 11, 0.05)
    return replace(sheet.page("screen"), barcodes=(code,))


PAGE_KINDS: dict[str, Callable[[Generator, float], Page]] = {
    "form": _form,
    "letter": _letter,
    "label": _label,
    "card": partial(_identity, card=True),
    "passport": partial(_identity, card=False),
    "dark": _dark,
    "photo": _photo,
    "screen": _screen,
}
"""Each draws a page at the given dpi."""
