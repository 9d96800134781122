"""`deglare evaluate`."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track

from deglare.files.atomic import write_atomically
from deglare_training.apply import highlight_mask
from deglare_training.data.sources import open_test_data, readable_pairs, spread_indices
from deglare_training.evaluation import ocr
from deglare_training.evaluation.methods import line_up
from deglare_training.evaluation.report import Case, html_page, terminal_table, worst_details
from deglare_training.evaluation.scores import Score, score, totals

_SIMULATED_DOCUMENTS = 16
_CASES_SHOWN = 12
_ENGINES = {"tesseract": ocr.tesseract, "easyocr": ocr.easyocr}


def evaluate(
    models: Sequence[str], data: str, folder: Path, count: int | None, engine_name: str, everything: bool
) -> None:
    methods = line_up(models)
    subject = methods[-1]
    source = open_test_data(data, subject.input, everything)
    indices = spread_indices(source, count or (_SIMULATED_DOCUMENTS if source.endless else len(source)))
    engine: ocr.Engine | None = None
    scored: dict[str, dict[str, Score]] = {}
    cases: list[Case] = []
    pairs = readable_pairs(source, indices)
    for pair in track(pairs, "Evaluating", len(indices), console=Console(stderr=True), transient=True):
        if pair.entities and engine is None and engine_name in _ENGINES:
            engine = _ENGINES[engine_name]()
        images = {method.name: method.run(pair.glare) for method in methods} | {"target": pair.target}
        scored[pair.name] = {name: score(image, pair, engine) for name, image in images.items()}
        result = images[subject.name]
        images["highlight mask"] = highlight_mask(images[methods[0].name], result)
        figures = {name: totals([each]) for name, each in scored[pair.name].items()}
        cases.append(Case(pair.name, figures, worst_details(images, result, pair.target)))
        cases = sorted(cases, key=lambda case: case.figures[subject.name]["psnr"])[:_CASES_SHOWN]

    overall = {name: totals([row[name] for row in scored.values()]) for name in cases[0].figures}
    results = {
        "format": 1,
        "data": data,
        "ocr": engine_name if engine else None,
        "methods": overall,
        "images": {
            image: {name: totals([each]) for name, each in row.items()} for image, row in scored.items()
        },
    }
    write_atomically(folder / "results.json", json.dumps(results, indent=1).encode())
    page = html_page(data, len(scored), overall, cases)
    write_atomically(folder / "report.html", page.encode(errors="replace"))
    Console().print(terminal_table(overall))
    print(f"{len(scored)} images; pictures are in {folder / 'report.html'}")
