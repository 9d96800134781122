"""From a rig that the shipped model has not met to a better model, installed."""

import json
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from deglare.config.inference import ModelConfig
from deglare.inference.backends import open_backend
from deglare.inference.protocol import clean
from deglare.tools.collection import Collection
from deglare_training.checkpoint import SHIPPED, load_checkpoint, save_checkpoint
from deglare_training.sim.fields import blurred
from deglare_training.sim.lamps import random_banks, random_room
from deglare_training.sim.scene import random_scene
from deglare_training.sim.sensor import Polarizers
from tests.support.command import deglare

SHAPE = (768, 928)
TO_TRAIN_ON, TO_TEST_ON = range(24), range(100, 112)
_RNG = np.random.default_rng(1)
RIG = {
    "banks": [replace(bank, polarizer=0.3, polarization=0.6, radiance=6) for bank in random_banks(_RNG, 4)],
    "room": random_room(_RNG, ceiling_lamp=False),
    "polarizers": Polarizers(degrees=(94, 42, 138, -3), extinction=(0.85,) * 4),
    "vignetting": 0.3,
    "level": 120,
}
"""Its LEDs' polarizers have faded and sit askew, and so do the sensor's."""


def on_the_rig(seed, bare=False):
    """Its lens is soft, and its sleeves are thick and satin. A bare document lies a little differently."""
    kind = ("label", "card", "passport")[seed % 3]
    scene = random_scene(seed, SHAPE, kind=kind, film="none" if bare else "wavy", rotation_deg=3 * bare)
    film = scene.film if bare else replace(scene.film, roughness=0.06, underside=0.6, coherence=0.1)
    return replace(scene, reflectance=blurred(scene.reflectance, 0.8), film=film, **RIG)


def collect(folder, seeds):
    collection = Collection(folder)
    for seed in seeds:
        scene = on_the_rig(seed)
        collection.add_bare(on_the_rig(seed, bare=True).capture(), str(seed))
        collection.add(scene.capture(), str(seed), 0)
        (folder / f"{seed}_a/transcript.txt").write_text(" ".join(scene.page.words))


@contextmanager
def timed(step):
    start = time.monotonic()
    yield
    print(f"{step}: {time.monotonic() - start:.0f} s")


def run(*arguments):
    with timed(arguments[0]):
        done = deglare(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def live_psnr(state):
    """Against the simulator's own truth, which no command is shown."""
    with closing(open_backend(ModelConfig(backend="onnxruntime"), "mosaic", state)) as backend:
        scenes = map(on_the_rig, TO_TEST_ON)
        return np.mean([cv2.PSNR(clean(backend, scene.frame()), scene.truth()) for scene in scenes])


@pytest.mark.acceptance
def test_fine_tuning_helps_a_new_rig_and_evaluate_says_so(tmp_path):
    captures, state, tuned = tmp_path / "captures", tmp_path / "state", tmp_path / "run/best.safetensors"
    with timed("simulating and recording"):
        collect(captures, TO_TRAIN_ON)
        collect(captures / "test", TO_TEST_ON)
    for recipe, folder in (("fine-tune", tuned.parent), ("fine-tune-live", tmp_path / "live")):
        run("train", recipe, "--data", captures, "--data", "simulator", "-o", folder)
    bundle = tmp_path / "site.deglare"
    run("export", tuned, "--live", tmp_path / "live/best.safetensors", "-o", bundle)

    def evaluated(model, *options):
        print(run("evaluate", model, "--data", captures, "-o", tmp_path / "report", *options))
        return json.loads((tmp_path / "report/results.json").read_text())

    results, before = evaluated(bundle), live_psnr(state)
    (tmp_path / "deglare.toml").write_text('[device]\nstate_dir = "state"\n[model]\nbackend = "onnxruntime"')
    run("model", "install", bundle, "--config", tmp_path / "deglare.toml")
    after = live_psnr(state)
    read_before, read_after = (
        results["finished"][name]["recall"] for name in ("shipped mosaic", str(bundle))
    )
    print(f"Live frames: {before:.2f} to {after:.2f} dB. Words read: {read_before:.3f} to {read_after:.3f}.")
    assert after >= before + 1.5 and read_after >= read_before and results["answer"] == "better"

    quickly = partial(evaluated, tmp_path / "other.safetensors", "--ocr", "none")
    network = load_checkpoint("mosaic").network
    save_checkpoint(tmp_path / "other.safetensors", network, {})
    assert quickly("--against", SHIPPED / "mosaic.safetensors")["answer"] == "no clear difference"
    network.ends.keep.weight.data *= 0.5
    save_checkpoint(tmp_path / "other.safetensors", network, {})
    assert quickly()["answer"] == "worse"
