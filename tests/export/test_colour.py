import cv2
import numpy as np
import pytest

from deglare_export.checks import glaring_page
from deglare_training.apply import apply_network
from deglare_training.checkpoint import load_checkpoint
from deglare_training.recipe import SHIPPED
from tests.inference import nvidia
from tests.support.command import deglare

BUILD = """
from pathlib import Path
from deglare.inference.bundle import read_bundle
from deglare.inference.engine import build_plan, sizes_for
bundle = read_bundle(Path(sys.argv[1]))
print(len(build_plan(bundle.graph("fp16"), sizes_for((600, 800), bundle))))
"""
NARROW = 'preset = "paper"\nwidths = [8, 8, 8]\ncontext_grid = 4'


def save(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), rgb[..., ::-1])


@pytest.mark.parametrize(
    ("network", "rate"),
    [(NARROW, "5e-3"), pytest.param('preset = "paper"', "2e-4", marks=pytest.mark.acceptance)],
    ids=["narrow", "whole"],
)
def test_the_papers_network_goes_from_training_to_a_colour_photo(tmp_path, network, rate):
    photo = glaring_page((150, 220), "rgb")
    for name in "ab":
        save(tmp_path / f"pairs/input/{name}.png", photo)
        save(tmp_path / f"pairs/gt/{name}.png", (photo * (0.7, 0.8, 0.9)).astype(np.uint8))
    recipe = (SHIPPED / "paper.toml").read_text().replace('preset = "paper"', network)
    (tmp_path / "paper.toml").write_text(recipe.replace("crop = 256", "crop = 64").replace("2e-4", rate))
    checkpoint, bundle = tmp_path / "run/best.safetensors", tmp_path / "paper.deglare"
    for command in (
        (
            "train",
            tmp_path / "paper.toml",
            "--data",
            tmp_path / "pairs",
            "--steps",
            16,
            "-o",
            checkpoint.parent,
        ),
        ("export", checkpoint, "-o", bundle),
        ("clean", tmp_path / "pairs/input/a.png", "--model", bundle, "-o", tmp_path / "out"),
    ):
        done = deglare(*command)
        assert done.returncode == 0, done.stderr

    expected = apply_network(load_checkpoint(checkpoint).network, photo).astype(int)
    assert np.abs(expected - photo).mean() > 2, "it has learnt to change something"
    assert np.abs(cv2.imread(str(tmp_path / "out/a.clean.png"))[..., ::-1] - expected).max() <= 1
    assert int(nvidia.run_with_rtx(BUILD, bundle)) > 50_000
