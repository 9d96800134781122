"""An evaluation as a table for the terminal, and as one self-contained web page."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

import cv2
import numpy as np
from rich.table import Table
from rich.text import Text

from deglare.files.encoding import encode_png
from deglare_training.data.pairs import Pixels

Figures = Mapping[str, Mapping[str, float]]
"""For each method, its value of each metric."""

_COLUMNS = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "uiqi": ("UIQI", ".3f"),
    "wer": ("WER", ".3f"),
    "cer": ("CER", ".3f"),
    "edit_distance": ("Edit distance", ".2f"),
    "recall": ("Words read", ".3f"),
    "ok": ("Verdict ok", ".0%"),
    "wrong_numbers": ("Wrong numbers", ".0f"),
}
_DETAIL = 320
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 2rem auto; max-width: 110rem; padding: 0 1.5rem }
:root { color-scheme: light dark }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .8rem 0 }
th, td { border-bottom: 1px solid #8885; padding: .25rem .9rem; text-align: right }
tr > :first-child { padding-left: 0; text-align: left }
section { margin-top: 2.5rem }
div { display: flex; flex-wrap: wrap; gap: .6rem }
figure { margin: 0; max-width: 320px; overflow-wrap: anywhere }
"""


@dataclass(frozen=True)
class Case:
    name: str
    figures: Figures
    pictures: Mapping[str, bytes]


def worst_details(images: Mapping[str, Pixels], result: Pixels, target: Pixels) -> dict[str, bytes]:
    """The same part of each image, pixel for pixel, round the place where `result` is furthest off."""
    error = np.atleast_3d(cv2.absdiff(result, target)).max(axis=2).astype(np.float32)
    x, y = cv2.minMaxLoc(cv2.blur(error**2, (_DETAIL // 2, _DETAIL // 2)))[3]
    top, left = (
        max(0, min(at - _DETAIL // 2, side - _DETAIL)) for at, side in zip((y, x), error.shape, strict=True)
    )
    return {
        name: encode_png(image[top : top + _DETAIL, left : left + _DETAIL]) for name, image in images.items()
    }


def _rows(figures: Figures, heading: str) -> list[list[str]]:
    shown = {key: column for key, column in _COLUMNS.items() if key in next(iter(figures.values()))}
    rows = [[heading, *(title for title, _ in shown.values())]]
    for method, values in figures.items():
        rows.append([method, *(format(values[key], form) for key, (_, form) in shown.items())])
    return rows


def terminal_table(figures: Figures, heading: str) -> Table:
    titles, *rows = _rows(figures, heading)
    table = Table(*titles, box=None)
    table.columns[0].overflow = "fold"
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def _html_table(figures: Figures, heading: str = "One frame") -> str:
    titles, *rows = _rows(figures, heading)
    lines = ["".join(f"<th>{title}</th>" for title in titles)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _html_case(case: Case) -> str:
    pictures = "".join(
        f'<figure><img alt="" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
        f"<figcaption>{escape(name)}</figcaption></figure>"
        for name, png in case.pictures.items()
    )
    return f"<section><h3>{escape(case.name)}</h3><div>{pictures}</div>{_html_table(case.figures)}</section>"


def html_page(
    data: str,
    count: int,
    figures: Figures,
    finished: Figures,
    ending: Sequence[str],
    subject: str,
    cases: Sequence[Case],
) -> str:
    """`ending` is the lines that lead up to the answer. Here the answer comes first."""
    answer = "".join(f"<p><b>{escape(line)}</b></p>" for line in ending[-1:])
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Deglare evaluation</title><style>{_STYLE}</style>
<h1>{count} images of {escape(data)}</h1>
{answer}<p>{"<br>".join(map(escape, ending[:-1]))}</p>
{_html_table(figures)}
{_html_table(finished, "Finished captures") if finished else ""}
<p>PSNR has a peak of 255. Edit distance is for each entity. Wrong numbers were read with confidence,
but are not on the page. The target's row shows the best that the OCR engine can do.</p>
<h2>Worst cases of {escape(subject)}, worst first</h2>
<p>Each shows the part of the image where the error is greatest, pixel for pixel.</p>
{"".join(map(_html_case, cases))}
</html>
"""
