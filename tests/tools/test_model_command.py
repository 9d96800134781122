import itertools
import re
import signal
import subprocess
import sys

import pytest

from deglare.config import Config, device
from deglare.errors import InputError
from deglare.inference.bundle import read_bundle
from deglare.inference.store import KEPT, ModelStore, shipped
from deglare.tools import installing
from tests.inference.toy_bundles import toy_bundle, toy_file
from tests.support.command import deglare

KILLED_AT_A_STEP = """
import itertools, os, signal, sys
from pathlib import Path
from deglare.inference.bundle import read_bundle
from deglare.inference.store import ModelStore
store, bundle, last = ModelStore(Path(sys.argv[1])), read_bundle(Path(sys.argv[2])), int(sys.argv[3])
steps = itertools.count()
def kill(event, _):
    if event in ("open", "os.chmod", "os.rename", "os.remove") and next(steps) == last:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
store.switch_to(bundle)
"""


@pytest.fixture
def store(tmp_path):
    return ModelStore(tmp_path / "state")


@pytest.fixture
def model(tmp_path):
    config = tmp_path / "deglare.toml"
    config.write_text('[device]\nstate_dir = "state"\n[model]\nbackend = "onnxruntime"')
    return lambda *arguments: deglare("model", *arguments, "--config", config)


def in_use(store, kind="mosaic"):
    return read_bundle(store.in_use(kind)).manifest.name


def test_install_list_and_roll_back_to_the_shipped_model(tmp_path, store, model):
    for name in ("first", "second"):
        assert model("install", toy_file(tmp_path, name)).returncode == 0
    listed = [line.split("@")[0].split() for line in model("list").stdout.splitlines()]
    assert [(row[1], row[-1]) for row in listed] == [
        ("in", "second"),
        ("earlier", "first"),
        ("earlier", "mosaic"),
        ("in", "grey"),
    ]
    assert model("rollback").returncode == 0 and in_use(store) == "first"
    assert model("rollback").returncode == 0 and store.in_use("mosaic") == shipped("mosaic")
    assert "nothing to roll back" in model("rollback").stderr


def test_a_model_that_fails_leaves_the_old_one_in_use(tmp_path, store, model):
    store.switch_to(toy_bundle("old"))
    refused = model("install", toy_file(tmp_path, "new", wrong=["cpu"]))
    assert refused.returncode == 5 and "fails its self-test" in refused.stderr
    assert in_use(store) == "old"


def test_install_gives_the_frame_rate_and_refuses_what_the_camera_cannot_feed(tmp_path, store, model):
    refused = model("install", toy_file(tmp_path, "paper", kind="rgb"))
    assert refused.returncode == 5 and "this kiosk's camera does not give" in refused.stderr
    assert re.search(r"Expect up to [\d.]+ live frames a second", model("install", toy_file(tmp_path)).stdout)
    with (tmp_path / "deglare.toml").open("a") as config:
        config.write('\n[camera]\nsensor = "mono"')
    assert model("install", toy_file(tmp_path, "other")).returncode == 5 and in_use(store) == "toy"


def test_a_kill_at_any_step_leaves_a_whole_model_in_use(tmp_path):
    new, survivors = toy_file(tmp_path, "new"), []
    for step in itertools.count():
        state = tmp_path / str(step)
        ModelStore(state).switch_to(toy_bundle("old"))
        code = subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP, state, new, str(step)]).returncode
        survivors.append(in_use(ModelStore(state)))
        if code != -signal.SIGKILL:
            break
    assert code == 0 and survivors.count("old") > 5
    assert [name for name, _ in itertools.groupby(survivors)] == ["old", "new"]


def test_rollback_passes_over_a_damaged_model_and_asks_which_kind(store, model):
    for name, kind in [("first", "mosaic"), ("second", "mosaic"), ("third", "mosaic"), ("photo", "grey")]:
        store.switch_to(toy_bundle(name, kind))
    store.history("mosaic")[1].write_bytes(b"")
    assert "--kind" in model("rollback").stderr
    assert "Passing over" in model("rollback", "--kind", "mosaic").stderr
    assert (in_use(store), in_use(store, "grey")) == ("first", "photo")


def test_only_the_latest_models_are_kept(tmp_path, store):
    for number in range(KEPT + 2):
        store.switch_to(toy_bundle(f"model{number}"))
    assert sorted((tmp_path / "state/models").glob("*.deglare")) == sorted(store.history("mosaic")[:-1])
    assert len(store.history("mosaic")) == KEPT + 1


def test_a_user_who_cannot_see_the_kiosks_models_is_told_to_use_sudo(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "_open_to_us", lambda folder: False)
    monkeypatch.setattr(installing, "SYSTEM_STATE", tmp_path)
    with pytest.raises(InputError, match="sudo"):
        installing.show(Config())
