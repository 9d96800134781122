"""The package as pip installs it, away from the checkout."""

import json
import os
import signal
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from tests.support.kiosk import write_documents
from tests.support.mosquitto import Listener, wait_for

PROJECT = Path(__file__).parents[2]
PACKAGES = ("device/deglare", "training/deglare_training", "export/deglare_export")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, PROJECT], check=True
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_models_recipes_and_page(wheel):
    wanted = {
        path.relative_to((PROJECT / package).parent).as_posix()
        for package in PACKAGES
        for path in (PROJECT / package).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }
    assert "deglare/models/mosaic.deglare" in wanted
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()


@pytest.mark.parametrize("package", PACKAGES)
def test_no_two_modules_of_different_jobs_share_a_name(package):
    names = Counter(path.stem for path in (PROJECT / package).rglob("*.py"))
    assert {name for name, count in names.items() if count > 1} <= {"__init__", "protocol"}


def test_a_subscriber_loads_no_numpy():
    script = "import sys, deglare.client; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.acceptance
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_clean_and_demo_work_in_a_new_environment(tmp_path, wheel, source):
    programs = tmp_path / "environment/bin"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    url = wheel.as_uri() if source == "wheel" else f"git+file://localhost{PROJECT}"
    subprocess.run([programs / "pip", "install", "-q", f"deglare[demo] @ {url}"], check=True)
    assert not list(programs.parent.glob("lib/*/site-packages/torch"))

    write_documents(tmp_path / "documents", count=1)
    subprocess.run([programs / "deglare", "clean", "documents", "-o", "out"], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "out/page0.json").read_text())["verdict"] == "ok"

    command = [programs / "deglare", "demo", "--no-browser"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            broker = next(word for line in demo.stdout for word in line.split() if word.startswith("mqtt://"))
            with Listener(broker, "demo", protocol="3.1.1") as listener:
                wait_for(lambda: listener.json("capture/result", verdict="ok"), timeout_s=180)
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
