"""JetPack 6's locked packages, in an aarch64 Python 3.10 under qemu."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from deglare.errors import ModelError
from deglare.files.capture_folder import write_sequence
from deglare_training.sim.scene import random_scene
from tests.support import downloads, read_image, require
from tests.support.command import deglare

pytestmark = pytest.mark.timeout(1800)

LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")
NEEDS_CUDA = "pycuda"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """qemu looks for each file here first."""
    require(shutil.which("qemu-aarch64") and LIBRARIES.is_dir(), "qemu-user and libc6-arm64-cross")
    root = tmp_path_factory.mktemp("arm")
    (root / "lib").symlink_to(LIBRARIES)
    return root


@pytest.fixture(scope="module")
def on_arm(root, tmp_path_factory):
    """Runs Python with these arguments. This machine's pip does the installing, which is slow under qemu."""
    python, project = downloads.conda_python("3.10", "linux-aarch64"), tmp_path_factory.mktemp("project")
    pins = [pin for name, pin in downloads.locked("jetpack6", "3.10").items() if name != NEEDS_CUDA]
    options = [*downloads.pip_for("aarch64", "3.10"), "--no-deps", "--no-compile", *pins]
    packages = downloads.cached("jetpack6", options, lambda to: downloads.pip("install", "-t", to, *options))
    downloads.pip("install", "--no-deps", "--no-compile", "-t", project, downloads.PROJECT)
    qemu = [
        "qemu-aarch64",
        "-cpu",
        "cortex-a76",
        "-L",
        root,
        "-E",
        f"LD_LIBRARY_PATH={python.parents[1]}/lib",
    ]
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{project}:{packages}"}
    return lambda *arguments: subprocess.run(
        [*qemu, python, *arguments], env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures") / "page"
    write_sequence(folder, random_scene(4, (512, 612), kind="label", film="creased").capture())
    return folder


def test_the_compiled_packages_load(on_arm):
    modules = "genicam.gentl, gpiod, isal.isal_zlib, pikepdf, pillow_heif, psutil, simplejpeg, zxingcpp"
    done = on_arm("-c", f"import {modules}, numpy, platform; print(platform.machine(), numpy.__version__)")
    assert done.stdout.startswith("aarch64 1.26"), done.stderr


def test_a_capture_is_cleaned_as_on_x86(on_arm, capture, tmp_path):
    done = on_arm("-m", "deglare", "clean", capture, "-o", tmp_path / "arm")
    assert done.returncode == 0, done.stderr
    assert deglare("clean", capture, "-o", tmp_path / "x86").returncode == 0
    ours, theirs = (read_image(tmp_path / each / "page.clean.png").astype(int) for each in ("x86", "arm"))
    difference = np.abs(ours - theirs)
    print(
        f"aarch64 against x86-64: {difference.mean():.3f} grey levels on average, {difference.max()} at most"
    )
    assert difference.max() <= 2
    results = [json.loads((tmp_path / each / "page.json").read_text()) for each in ("x86", "arm")]
    assert results[0]["verdict"] == results[1]["verdict"]


def test_with_cores_offline_there_is_a_message_and_no_abort(on_arm, root, capture, tmp_path):
    cores = root / "sys/devices/system/cpu"
    cores.mkdir(parents=True)
    for name, which in {"online": "0-3", "present": "0-5", "possible": "0-5"}.items():
        (cores / name).write_text(f"{which}\n")
    try:
        done = on_arm("-m", "deglare", "clean", capture, "-o", tmp_path)
    finally:
        shutil.rmtree(root / "sys")
    assert done.returncode == ModelError.exit_code and "power mode" in done.stderr, done.stderr
