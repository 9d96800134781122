"""install.sh's Python steps, and then the kiosk's own tests, on the oldest and the newest Python."""

import os
import shutil
import subprocess

import pytest

from scripts.lock import PYTHONS
from tests.support import downloads

pytestmark = pytest.mark.timeout(1800)

OLDEST, NEWEST = PYTHONS[0], PYTHONS[-1]
UBUNTU_22_04 = {"pip": "pip==22.0.2", "packaging": "packaging==21.3"}
TEST_TOOLS = ("hypothesis", "jsonschema", "pytest", "pytest-timeout", "tomli")
KIOSK_TESTS = (
    "tests/camera/test_kiosk.py",
    "tests/camera/test_ring.py",
    "tests/client/test_inbox.py",
    "tests/client/test_pdf.py",
    "tests/config",
    "tests/control",
    "tests/delivery/test_outbox.py",
    "tests/delivery/test_upgrade.py",
    "tests/files",
    "tests/imaging/test_levels.py",
    "tests/mqtt/test_parts.py",
    "tests/project/test_imports.py",
    "tests/tools/test_clean_command.py",
)
"""Between them they reach each part of the kiosk and each of its libraries, and spend little time waiting."""


def run(*command):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))
    }
    environment["PIP_COMPILE"] = "0"
    done = subprocess.run(
        command,
        cwd=downloads.PROJECT,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def install(python, version, folder):
    wheels = downloads.wheels(version, "x86_64", version, downloads.locked("x86_64", version).values())
    run("scripts/kiosk-environment.sh", python, folder, "x86_64", "--find-links", wheels)
    installed = run(folder / "bin/python", "-m", "pip", "list", "--local", "--format=freeze").lower()
    unlocked = set(installed.replace("_", "-").split()) - set(downloads.locked("x86_64", version).values())
    assert {pin.partition("==")[0] for pin in unlocked} == {"deglare", "systemd-python"}


def run_kiosk_tests(folder, *also):
    run(folder / "bin/python", "-m", "pip", "install", "-q", *TEST_TOOLS, *also)
    summary = run(folder / "bin/python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *KIOSK_TESTS)
    print(summary.splitlines()[-1])


def test_the_oldest_python_as_jetpack_6_has_it(tmp_path):
    """With Ubuntu's pip, whose builds see the system's old `packaging`, and then with JetPack's numpy 1."""
    system, kiosk = tmp_path / "system", tmp_path / "kiosk"
    shutil.copytree(downloads.conda_python(OLDEST).parents[1], system, symlinks=True)
    python, library = system / f"bin/python{OLDEST}", f"lib/python{OLDEST}/site-packages"
    run(python, "-m", "pip", "install", "-q", *UBUNTU_22_04.values())
    run(python, "-m", "venv", "--system-site-packages", "--without-pip", kiosk)
    run(kiosk / "bin/python", "-m", "pip", "install", "-q", "--ignore-installed", UBUNTU_22_04["pip"])
    assert (system / library / "packaging-21.3.dist-info").exists()
    assert (kiosk / library / "pip-22.0.2.dist-info").exists()
    install(python, OLDEST, kiosk)
    jetpack = downloads.locked("jetpack6", OLDEST)
    run_kiosk_tests(kiosk, jetpack["numpy"], jetpack["opencv-python-headless"])


def test_the_newest_python(tmp_path):
    install(downloads.conda_python(NEWEST), NEWEST, tmp_path / "kiosk")
    run_kiosk_tests(tmp_path / "kiosk")
