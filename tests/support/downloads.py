"""What the tests fetch through this machine's pip, apt and micromamba. It is kept in .cache/ between runs."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from packaging.requirements import Requirement

from tests.support import require

PROJECT = Path(__file__).parents[2]
CACHE = PROJECT / ".cache"
RELEASED = "850d995"
"""The commit of the first release."""


def cached(name, recipe, build):
    """A folder that `build` has filled, made anew when the recipe changes."""
    require(os.uname().machine == "x86_64", "an x86-64 machine")
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    finished = CACHE / f"{folder.name}.finished"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another test worker may be building it.
        if not (finished.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            finished.touch()
    return folder


def locked(target, python):
    """The pins of one of firmware_config/locks/, for one Python, by package."""
    lines = (PROJECT / f"firmware_config/locks/{target}.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    return {
        pin.name: f"{pin.name}{pin.specifier}"
        for pin in pins
        if not pin.marker or pin.marker.evaluate({"python_version": python})
    }


def pip_for(processor, python):
    """pip's options for the wheels of another machine, which has glibc 2.35 as JetPack 6 does."""
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(5, 36))]
    return [
        "--only-binary=:all:",
        f"--python-version={python}",
        *(f"--platform={t}_{processor}" for t in tags),
    ]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", *arguments], check=True)


def wheels(name, processor, python, pins):
    """A folder with just these wheels."""
    options = [*pip_for(processor, python), "--no-deps", *pins]
    return cached(f"wheels-{name}", options, lambda folder: pip("download", "-d", folder, *options))


def conda_python(version, platform="linux-64"):
    """Another Python, from conda-forge."""
    require(shutil.which("micromamba"), "micromamba, to fetch other Pythons")
    options = ["--platform", platform, "--override-channels", "-c", "conda-forge", f"python={version}"]
    command = ["micromamba", "create", "-qy", "--no-pyc", *options, "-p"]
    folder = cached(
        f"python{version}-{platform}", options, lambda to: subprocess.run([*command, to], check=True)
    )
    return folder / f"bin/python{version}"
