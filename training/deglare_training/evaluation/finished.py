"""Scoring what a subscriber gets: the finished capture of each sequence, with its verdict."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import cv2

from deglare.document.pipeline import process
from deglare.files.capture_folder import read_sequence
from deglare_training.data.annotations import read_transcript
from deglare_training.data.listing import Item
from deglare_training.data.pairs import Pixels
from deglare_training.evaluation import ocr
from deglare_training.evaluation.methods import Model

Figures = dict[str, float]


def score_captures(
    item: Item, truth: Pixels | None, models: Sequence[Model], reads: bool
) -> dict[str, Figures]:
    """Each model's figures for one sequence: PSNR needs the bare document, and OCR a transcript."""
    sequence = read_sequence(item.glare)
    written = read_transcript(item.transcript) if item.transcript and reads else []
    scores = {}
    for model in models:
        documents = process(sequence, model.exact)
        figures = {"ok": float(all(document.verdict == "ok" for document in documents))}
        if truth is not None:
            figures["psnr"] = min(cv2.PSNR(documents[0].clean, truth), 100)
        if written:
            pages = [document.image for document in documents if document.image is not None]
            figures["recall"], figures["wrong_numbers"] = ocr.page_recall(pages, written)
        scores[model.name] = figures
    return scores


def capture_totals(scores: Sequence[Mapping[str, float]]) -> Figures:
    """Each figure over the captures that have it."""
    found = {name: [each[name] for each in scores if name in each] for score in scores for name in score}
    return {name: (sum if name == "wrong_numbers" else fmean)(values) for name, values in found.items()}
