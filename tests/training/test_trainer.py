import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from deglare.errors import ConfigError, ModelError
from deglare_training.checkpoint import SHIPPED_MODELS, load_checkpoint
from deglare_training.recipe import SHIPPED, Recipe, load_recipe
from deglare_training.trainer.loop import train
from deglare_training.trainer.schedule import learning_rate
from deglare_training.trainer.soap import Soap

PAPER_LOSSES = "colour = 1\ntexture = 1\nadversarial = 0.01"
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


def progress(folder):
    return torch.load(folder / "resume.pt", weights_only=True)


def on(recipe, data):
    return load_recipe(str(recipe)).model_copy(update={"data": (str(data),)})


def test_training_learns_keeps_the_best_and_reports(tiny_recipe, paired_folder, tmp_path):
    for truth in (paired_folder / "gt").iterdir():  # A grey model may darken by a tenth, and no more.
        cv2.imwrite(str(paired_folder / "input" / truth.name), cv2.imread(str(truth), 0) + 9)
    train(on(tiny_recipe(steps=150, every=50), paired_folder), tmp_path / "run")
    board = EventAccumulator(str(tmp_path / "run")).Reload()
    scores = [event.value for event in board.Scalars("validation/psnr")]
    kept = load_checkpoint(tmp_path / "run/best.safetensors").metadata["validation_psnr"]
    assert kept == pytest.approx(max(scores), abs=1e-3)
    assert kept > 39, "the input scores 29 dB"
    assert board.Images("before, after, target/0")[0].width == 3 * 112


def test_a_killed_run_goes_on_to_the_very_same_weights(tiny_recipe, paired_folder, tmp_path):
    recipe = tiny_recipe(steps=30, losses=PAPER_LOSSES)
    command = [sys.executable, "-m", "deglare", "train", recipe, "--data", paired_folder, "-o"]
    with subprocess.Popen([*command, tmp_path / "whole"], env=ONE_THREAD) as whole:
        with subprocess.Popen([*command, tmp_path / "killed"], env=ONE_THREAD) as killed:
            while killed.poll() is None and not (
                (tmp_path / "killed/resume.pt").exists() and progress(tmp_path / "killed")["progress"]["step"]
            ):
                time.sleep(0.01)
            killed.kill()
        assert progress(tmp_path / "killed")["progress"]["step"] < 30
        subprocess.run([*command, tmp_path / "killed"], env=ONE_THREAD, check=True)
    assert whole.returncode == 0
    ends = [progress(tmp_path / name)["progress"]["learner"] for name in ("whole", "killed")]
    for part in ("network", "judge"):
        torch.testing.assert_close(ends[0][part], ends[1][part], rtol=0, atol=0)


def test_two_processes_train_one_model(tiny_recipe, paired_folder, tmp_path):
    recipe = tiny_recipe(losses=PAPER_LOSSES)
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = ["-m", "deglare", "train", recipe, "--data", paired_folder, "-o", tmp_path / "two"]
    subprocess.run(
        [sys.executable, *launch, *command], env=ONE_THREAD | {"GLOO_SOCKET_IFNAME": "lo"}, check=True
    )
    train(on(recipe, paired_folder), tmp_path / "one")
    one, two = (progress(tmp_path / name) for name in ("one", "two"))
    assert (two["identity"]["processes"], two["progress"]["step"]) == (2, 6)
    stems = [run["progress"]["learner"]["network"]["ends.stem.weight"] for run in (one, two)]
    assert (stems[0] - stems[1]).abs().max() > 1e-4, "the second process's gradients must count"
    assert len(list((tmp_path / "two").glob("events.*"))) == 1


def test_another_recipe_does_not_overwrite_a_run(tiny_recipe, paired_folder, tmp_path):
    train(on(tiny_recipe(steps=1), paired_folder), tmp_path / "run")
    with pytest.raises(ConfigError, match="differs in schedule"):
        train(on(tiny_recipe(steps=2), paired_folder), tmp_path / "run")


def test_fine_tuning_starts_from_the_shipped_weights(paired_folder, tmp_path):
    (tmp_path / "tune.toml").write_text(
        'start_from = "mosaic"\ndata = ["pairs"]\n[batches]\ncrop = 64\n'
        "[schedule]\nsteps = 1\nlearning_rate = 1e-6"
    )
    train(load_recipe(str(tmp_path / "tune.toml")), tmp_path / "run")
    tuned, shipped = (
        load_checkpoint(path).network for path in (tmp_path / "run/best.safetensors", Path("mosaic"))
    )
    torch.testing.assert_close(tuned.state_dict(), shipped.state_dict(), rtol=0, atol=1e-4)


def test_the_best_is_never_worse_than_the_start_and_a_log_shows_progress(paired_folder, tmp_path, capsys):
    (tmp_path / "wild.toml").write_text(
        'start_from = "grey"\ndata = ["pairs"]\n[batches]\ncrop = 64\n[losses]\nadversarial = 1\n'
        "[schedule]\nsteps = 2\nlearning_rate = 0.2"
    )
    for name in (paired_folder / "gt").iterdir():  # the start is right already
        shutil.copy(name, paired_folder / "input")
    train(load_recipe(str(tmp_path / "wild.toml")), tmp_path / "run")
    assert load_checkpoint(tmp_path / "run/best.safetensors").metadata["step"] == 0
    assert re.findall(r"step (\d+): ", capsys.readouterr().err) == ["0", "2"]


def test_the_paper_recipe_is_the_papers():
    recipe = load_recipe("paper")
    assert (recipe.losses.colour, recipe.losses.texture, recipe.losses.adversarial) == (1, 1, 0.01)
    assert (recipe.schedule.optimiser, recipe.batches.size) == ("adam", 8)
    rates = [learning_rate(recipe.schedule, epoch * 100, 8000) for epoch in (0, 9, 10, 49, 50, 79)]
    assert rates == [2e-4, 2e-4, 1e-4, 1.25e-5, 6.25e-6, 6.25e-6]


@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("*.toml")), ids=lambda path: path.stem)
def test_shipped_recipes_open_as_saved_on_windows_too(path, tmp_path):
    (tmp_path / "copy.toml").write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(str(tmp_path / "copy.toml")) == load_recipe(str(path))


@pytest.mark.parametrize("kind", SHIPPED_MODELS)
def test_each_shipped_checkpoint_came_from_its_recipe(kind):
    made = load_checkpoint(Path(kind)).metadata["recipe"]
    assert (
        made.pop("processes") == 1
        and Recipe.model_validate(made).model_dump() == load_recipe(kind).model_dump()
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[schedule]\nlearning_rat = 1", "did you mean schedule.learning_rate"),
        ("[network]\npreset = 'huge'", "lean, kiosk, paper"),
        ("[losses]\ncolour = 0", "at least one loss"),
        ("format = 2", "upgrade Deglare"),
    ],
)
def test_a_wrong_recipe_is_explained(content, message, tmp_path):
    (tmp_path / "wrong.toml").write_text(content)
    with pytest.raises(ConfigError, match=message):
        load_recipe(str(tmp_path / "wrong.toml"))


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model.safetensors").write_bytes(pickle.dumps(Touches()))
    with pytest.raises(ModelError, match="not a whole Deglare checkpoint"):
        load_checkpoint(tmp_path / "model.safetensors")
    assert not (tmp_path / "ran").exists()


def test_a_newer_checkpoint_asks_for_an_upgrade(tmp_path):
    safetensors.torch.save_file(
        {"x": torch.zeros(1)}, tmp_path / "new.safetensors", {"deglare": '{"format": 3}'}
    )
    with pytest.raises(ModelError, match="upgrade Deglare"):
        load_checkpoint(tmp_path / "new.safetensors")


def test_soap_solves_a_badly_conditioned_regression_sooner_than_adam():
    def error_after(optimiser):
        torch.manual_seed(0)
        x = torch.randn(256, 12) * torch.logspace(0, -2, 12) @ torch.linalg.qr(torch.randn(12, 12)).Q
        wanted, weight = torch.randn(4, 12), torch.zeros(4, 12, requires_grad=True)
        optimiser = optimiser([weight], lr=0.05)
        for _ in range(600):
            optimiser.zero_grad()
            (x @ (weight - wanted).T).square().mean().backward()
            optimiser.step()
        return (x @ (weight - wanted).T).square().mean()

    assert error_after(Soap) < error_after(torch.optim.Adam) / 3
