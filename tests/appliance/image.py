"""A bare system of this machine's own distribution, and the wheels that install.sh needs on it.

Both come through this machine's apt and pip settings, and are kept in .cache/ between runs.
"""

import hashlib
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import tomli

PROJECT = Path(__file__).parents[2]
CACHE = PROJECT / ".cache" / "appliance"
INSTALLED = ("systemd", "python3")
DOWNLOADED = ("python3-venv", "python3-systemd", "libpython3-dev", "mosquitto", "mosquitto-clients")
"""Left in apt's cache, so that install.sh installs them itself although the machine has no network."""


def _cached(name, recipe, build):
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not folder.is_dir():
        unfinished = CACHE / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        build(unfinished)
        unfinished.rename(folder)
    return folder


def _output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def system_root():
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    sources = _output(
        "apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)",
        "Created-By: Packages", f"Release: {suite}",
    ).splitlines()  # fmt: skip
    assert sources, "apt knows no packages: run apt-get update"
    command = [
        "mmdebstrap",
        "--quiet",
        "--variant=apt",
        f"--include={','.join(INSTALLED)}",
        "--skip=cleanup/apt",
        "--dpkgopt=force-unsafe-io",
        '--aptopt=Acquire::Retries "0"',
        '--customize-hook=APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get -qq --download-only install '
        + " ".join(DOWNLOADED),
        suite,
    ]
    return _cached("root", command, lambda root: subprocess.run([*command, root, *sources], check=True))


def wheel_folder(root):
    project = tomli.loads((PROJECT / "pyproject.toml").read_text())
    wanted = [*project["project"]["dependencies"], *project["build-system"]["requires"], "gpiod"]
    python = (root / "usr/bin/python3").readlink().name.removeprefix("python")
    pip = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", f"--python-version={python}"]
    return _cached("wheels", (wanted, python), lambda folder: _output(*pip, "-d", folder, *wanted))
