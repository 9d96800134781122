"""The product's promise: `ok` means that the words are there, and `retake` that they may not be."""

from collections import Counter

import pytest

from tests.document.audit import outcomes
from tests.document.scenes import shipped_network


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("count", "most_wrongly_ok", "most_needless"),
    [(20, 0, 0.1), pytest.param(1000, 2, 0.03, marks=pytest.mark.acceptance)],
)
def test_the_verdict_agrees_with_tesseract(count, most_wrongly_ok, most_needless):
    with shipped_network("mosaic") as network:
        scenes = list(outcomes(range(count), network))
    wrongly_ok = [scene for scene in scenes if scene.wrongly_ok]
    readable = [scene for scene in scenes if not scene.lost]
    needless = [scene for scene in readable if scene.reasons]
    print("", *wrongly_ok, *needless, sep="\n")
    print(
        f"{count} scenes: {dict(Counter(reason for scene in scenes for reason in scene.reasons or ['ok']))}"
    )
    print(f"{len(wrongly_ok)} are ok with 3% or more of their words lost")
    print(f"{len(needless)} of the {len(readable)} fully readable ones are retake")
    assert len(wrongly_ok) <= most_wrongly_ok
    assert len(needless) <= most_needless * len(readable)
