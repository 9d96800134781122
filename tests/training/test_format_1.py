"""Files that release 0.1.0 wrote: a run that was stopped at step 2 of 4, and the bundle of its checkpoint."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from deglare.config import Config
from deglare.inference.backends import open_backend, open_bundle
from deglare.inference.bundle import GOLDEN_INPUT, GOLDEN_OUTPUT, read_bundle
from deglare.inference.protocol import clean
from deglare.tools.installing import install
from deglare_export.bundling import to_bundle
from deglare_training import cli
from deglare_training.checkpoint import load_checkpoint

STORED = Path(__file__).parent / "format_1"
CHECKPOINT = STORED / "best.safetensors"


@pytest.fixture
def config(tmp_path):
    return Config.model_validate({"device": {"state_dir": tmp_path}, "model": {"backend": "onnxruntime"}})


def assert_cleans_as_it_did(backend):
    bundle = read_bundle(STORED / "site.deglare")
    result = clean(backend, bundle.image(GOLDEN_INPUT))
    assert np.abs(result.astype(int) - bundle.image(GOLDEN_OUTPUT)).max() <= 1


def test_its_bundle_installs_and_runs(config, tmp_path):
    install(STORED / "site.deglare", config)
    backend = open_backend(config.model, "mosaic", tmp_path)
    assert backend.model.startswith("site@")
    assert_cleans_as_it_did(backend)


def test_its_checkpoint_exports_as_the_same_model(config, tmp_path):
    assert_cleans_as_it_did(
        open_bundle(to_bundle(load_checkpoint(CHECKPOINT), "again"), config.model, tmp_path)
    )


def test_its_checkpoint_fine_tunes(paired_folder, tmp_path):
    cli.train("fine-tune", tmp_path / "run", [str(paired_folder)], 1, str(CHECKPOINT))
    tuned = load_checkpoint(tmp_path / "run/best.safetensors").network
    assert tuned.config == load_checkpoint(CHECKPOINT).network.config


@pytest.mark.parametrize("recipe", [str(STORED / "recipe.toml"), "mosaic"], ids=["its own", "a shipped one"])
def test_its_run_goes_on_with_its_recipe(recipe, tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    cli.train(recipe, run)
    progress = torch.load(run / "resume.pt", weights_only=True)["progress"]
    assert progress["step"] == progress["learner"]["optimiser"]["state"][0]["step"] == 4
