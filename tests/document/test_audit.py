"""The product's promise: `ok` means that the words are there, and `retake` that they may not be."""

import json
import re
from collections import Counter
from functools import partial

import numpy as np
import pytest

from deglare.document import sharpening
from tests.document.audit import from_a_photo, from_banks, from_one_frame, outcomes, without_polarizers, words
from tests.document.scenes import photographed, shipped_network, tesseract
from tests.support import read_image

long_run = partial(pytest.param, marks=pytest.mark.acceptance)


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("take", "model", "count", "most_wrong", "most_needless"),
    [
        (from_banks, "mosaic", 20, 2, 0.1),
        long_run(from_banks, "mosaic", 1000, 2, 0.03),
        long_run(without_polarizers, "grey", 500, 10, 0.05),
        long_run(from_one_frame, "mosaic", 1000, 50, 0.03),
        long_run(from_a_photo, "grey", 500, 10, 0.15),
    ],
)
def test_the_verdict_agrees_with_tesseract(take, model, count, most_wrong, most_needless):
    """The short form draws the first of the same scenes, so the same two mistakes are allowed.

    The promise is for banks and polarizers. The other limits only keep today's figures from slipping.
    """
    with shipped_network(model) as network:
        scenes = list(outcomes(range(count), network, take))
    wrongly_ok = [scene for scene in scenes if scene.wrongly_ok]
    readable = [scene for scene in scenes if not scene.lost]
    needless = [scene for scene in readable if scene.reasons]
    print("", *wrongly_ok, *needless, sep="\n")
    print(
        f"{count} scenes: {dict(Counter(reason for scene in scenes for reason in scene.reasons or ['ok']))}"
    )
    print(f"{len(wrongly_ok)} are ok with 3% or more of their words lost")
    print(f"{len(needless)} of the {len(readable)} fully readable ones are retake")
    assert len(wrongly_ok) <= most_wrong
    assert len(needless) <= most_needless * len(readable)


@pytest.mark.acceptance
def test_sharpening_photocopies_costs_few_words_and_adds_no_wrong_numbers(outside_data, monkeypatch):
    figures = []
    for amount in (0, sharpening._PHOTO_AMOUNT, 1):
        monkeypatch.setattr(sharpening, "_PHOTO_AMOUNT", amount)
        scans = sorted((outside_data / "data/funsd").glob("*.png"))
        right, wrong, total = np.sum([photocopy_scores(scan) for scan in scans], axis=0)
        figures.append((right / total, 100 * wrong / total))
        print(f"amount {amount}: recall {right / total:.3f}, {100 * wrong / total:.2f}% wrong numbers")
    (recall, wrong), (chosen_recall, chosen_wrong), _ = figures
    assert chosen_recall > recall - 0.01
    assert chosen_wrong <= wrong


def photocopy_scores(scan):
    """Words read right, numbers that Tesseract is sure of and that are not there, and words on the page."""

    def tokens(texts):
        return words(re.sub(r"[^\w\s]|_", "", each) for each in texts if each != "<unk>")

    fields = json.loads(scan.with_suffix(".json").read_text())["document"]
    wanted = tokens(word["text"] for field in fields for word in field["words"])
    table = tesseract(photographed(read_image(scan))[0].image, "--psm", "11", "tsv")
    rows = [row for line in table.splitlines()[1:] if len(row := line.split("\t")) == 12]
    sure = tokens(row[11] for row in rows if float(row[10]) >= 80)
    wrong = sum(n for word, n in sure.items() if word.isdigit() and not any(word in true for true in wanted))
    return (tokens(row[11] for row in rows) & wanted).total(), wrong, wanted.total()
