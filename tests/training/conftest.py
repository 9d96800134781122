import cv2
import numpy as np
import pytest

TINY = """
validate_every = {every}
validation_pairs = 2
[network]
input = "{input}"
widths = [8, 8, 8]
context_grid = 4
[batches]
size = 2
crop = 64
whole_every = 3
reuse = 2
[losses]
{losses}
[schedule]
steps = {steps}
"""


@pytest.fixture
def tiny_recipe(tmp_path):
    def write(input="grey", steps=6, every=3, losses="log_error = 1"):
        path = tmp_path / "tiny.toml"
        path.write_text(TINY.format(input=input, steps=steps, every=every, losses=losses))
        return path

    return write


@pytest.fixture
def paired_folder(tmp_path):
    """Twelve little pages, each with a bright veil over it."""
    rng = np.random.default_rng(0)
    for side in ("input", "gt"):
        (tmp_path / "pairs" / side).mkdir(parents=True)
    for index in range(12):
        page = np.full((96, 112), rng.integers(90, 130), np.uint8)
        cv2.putText(page, f"No {index}", (5, 55), cv2.FONT_HERSHEY_SIMPLEX, 1, 20, 2)
        cv2.imwrite(str(tmp_path / "pairs/gt" / f"{index}.png"), page)
        cv2.imwrite(str(tmp_path / "pairs/input" / f"{index}.png"), page + 25)
    return tmp_path / "pairs"
