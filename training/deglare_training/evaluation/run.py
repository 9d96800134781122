"""`deglare evaluate`."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import cv2
from rich.console import Console
from rich.progress import track

from deglare.files.atomic import write_atomically
from deglare.parallel import in_parallel
from deglare_training.apply import highlight_mask
from deglare_training.data.pairs import Pair, PairSource
from deglare_training.data.sources import open_test_data, readable_pairs, spread_indices
from deglare_training.data.stored import StoredPairs
from deglare_training.evaluation import answer as judging
from deglare_training.evaluation.answer import Change, change
from deglare_training.evaluation.finished import capture_totals, score_captures
from deglare_training.evaluation.foreign import Predictions
from deglare_training.evaluation.methods import INT8, LineUp
from deglare_training.evaluation.report import Case, Figures, html_page, terminal_table, worst_details
from deglare_training.evaluation.scores import Score, score, totals
from deglare_training.recipe import SIMULATOR

log = logging.getLogger(__name__)

_SIMULATED_DOCUMENTS, _CHECKED_DOCUMENTS = 16, 8
_CASES_SHOWN = 12


@dataclass
class _Scored:
    """Each is keyed by the name of an image, or of a capture folder."""

    frames: dict[str, dict[str, Score]] = field(default_factory=dict)
    captures: dict[str, Figures] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)
    worst: list[Case] = field(default_factory=list)


def evaluate(
    line_up: LineUp, data: str, folder: Path, count: int | None, reads: bool, everything: bool
) -> None:
    source = open_test_data(data, line_up.input, everything)
    indices = spread_indices(source, count or (_SIMULATED_DOCUMENTS if source.endless else len(source)))
    scored = _score(line_up, source, indices, reads)
    images = {name: {key: totals([each]) for key, each in row.items()} for name, row in scored.frames.items()}
    overall = {key: totals([row[key] for row in scored.frames.values()]) for key in scored.worst[0].figures}
    finished = {
        model.name: capture_totals([row[model.name] for row in scored.captures.values()])
        for model in (line_up.models if scored.captures else ())
    }
    changes = _changes(line_up, images, scored, check_simulated=data != SIMULATOR) if line_up.in_use else []
    answer = judging.answer(changes) if line_up.in_use else None
    ending = _ending(line_up, answer, changes, len(set(scored.documents.values())))

    results = {
        "format": 1,
        "data": data,
        "ocr": "tesseract"
        if any({"wer", "recall"} & set(f) for f in [*overall.values(), *finished.values()])
        else None,
        "answer": answer,
        "changes": [asdict(each) for each in changes],
        "methods": overall,
        "finished": finished,
        "images": images,
        "captures": scored.captures,
    }
    write_atomically(folder / "results.json", json.dumps(results, indent=1).encode())
    page = html_page(data, len(images), overall, finished, ending, line_up.subject, scored.worst)
    write_atomically(folder / "report.html", page.encode(errors="replace"))
    Console().print(terminal_table(overall, "One frame"))
    if finished:
        Console().print(terminal_table(finished, "Finished captures"))
    print(f"{len(images)} images; pictures are in {folder / 'report.html'}", *ending, sep="\n")


def _score(line_up: LineUp, source: PairSource, indices: list[int], reads: bool) -> _Scored:
    scored = _Scored()
    items = {item.name: item for item in source.items} if isinstance(source, StoredPairs) else {}
    captures = {name: item for name, item in items.items() if item.layout == "captures"}
    if line_up.input == "mosaic" and not all(item.bare for item in captures.values()):
        log.warning(
            "without a bare take, the shipped model makes the target and is favoured; see `collect --bare`"
        )
    pairs = readable_pairs(source, indices)
    for pair in track(pairs, "Evaluating", len(indices), console=Console(stderr=True), transient=True):
        _score_frame(scored, line_up, pair, reads)
        scored.documents[pair.name] = items[pair.name].document if items else pair.name
        item = captures.get(pair.name)
        if item and item.frame == 0 and line_up.input == "mosaic":
            name, truth = pair.name.removesuffix("#0"), pair.target if item.bare else None
            scored.captures[name] = score_captures(item, truth, line_up.models, reads)
            scored.documents[name] = item.document
    return scored


def _score_frame(scored: _Scored, line_up: LineUp, pair: Pair, reads: bool) -> None:
    images = {name: method(pair) for name, method in line_up.methods.items()} | {"target": pair.target}
    scores = in_parallel(lambda image: score(image, pair, reads), list(images.values()))
    scored.frames[pair.name] = dict(zip(images, scores, strict=True))
    result = images[line_up.subject]
    images["highlight mask"] = highlight_mask(images["no enhancement"], result)
    figures = {name: totals([each]) for name, each in scored.frames[pair.name].items()}
    cases = [*scored.worst, Case(pair.name, figures, worst_details(images, result, pair.target))]
    scored.worst = sorted(cases, key=lambda case: case.figures[line_up.subject]["psnr"])[:_CASES_SHOWN]


def _changes(
    line_up: LineUp, images: Mapping[str, Figures], scored: _Scored, check_simulated: bool
) -> list[Change]:
    new, old = line_up.subject, str(line_up.in_use)

    def gains(rows: Mapping[str, Figures], figure: str, graph: str = "") -> Iterable[tuple[str, float]]:
        for name, row in rows.items():
            if all(figure in row.get(each + graph, ()) for each in (new, old)):
                yield scored.documents[name], row[new + graph][figure] - row[old + graph][figure]

    # A sequence's first frame has every bank lit, as a live frame has.
    live = {
        name: {each: row.get(each + INT8, row[each]) for each in (new, old)}
        for name, row in images.items()
        if name.removesuffix("#0") in scored.captures
    }
    found = [
        change("One frame, dB", gains(images, "psnr"), judging.DECIBELS),
        change("Live frames, dB", gains(live, "psnr"), judging.DECIBELS),
        change("One frame in int8, dB", gains(images, "psnr", INT8), judging.DECIBELS, can_win=False),
        change("Characters read in one frame", ((d, -g) for d, g in gains(images, "cer")), judging.SHARE),
        change("Finished captures, dB", gains(scored.captures, "psnr"), judging.DECIBELS),
        change("Words read in finished captures", gains(scored.captures, "recall"), judging.SHARE),
        change("Captures that are ok", gains(scored.captures, "ok"), judging.SHARE, can_win=False),
    ]
    runs_anywhere = not isinstance(line_up.methods[new], Predictions)
    if any(found) and check_simulated and runs_anywhere and line_up.input != "rgb":
        pairs = map(open_test_data(SIMULATOR, line_up.input, True).pair, range(_CHECKED_DOCUMENTS))
        psnr = ((p.name, [cv2.PSNR(line_up.methods[m](p), p.target) for m in (new, old)]) for p in pairs)
        differences = ((name, after - before) for name, (after, before) in psnr)
        found.append(
            change("Simulated documents, dB", differences, judging.SIMULATED_DECIBELS, can_win=False)
        )
    return [each for each in found if each]


def _ending(
    line_up: LineUp, answer: judging.Answer | None, changes: list[Change], documents: int
) -> list[str]:
    if answer is None:
        return []
    if not changes:
        return [
            f"Against {line_up.in_use}: no clear difference. There are too few documents to tell: it takes "
            f"{judging.FEWEST_DOCUMENTS}, and this has {documents}."
        ]
    return [
        "Changes, with 95% intervals:",
        *(f"  {each}" for each in changes),
        f"Against {line_up.in_use}: {answer}.",
    ]
