"""Renews firmware_config/locks/: the version of every Python package that install.sh puts on a kiosk.

Only releases with a wheel for the target are chosen, so this fails where a dependency has none.
"""

import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import tomli

PROJECT = Path(__file__).parents[1]
LOCKS = PROJECT / "firmware_config/locks"
PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
FROM_APT = "systemd-python"
FROM_SOURCE = "pycuda"


@dataclass(frozen=True)
class Target:
    platform: str
    pythons: tuple[str, ...]
    extras: tuple[str, ...]
    limits: tuple[str, ...] = ()


TARGETS = {
    # Its TensorRT is built for numpy 1.
    "jetpack6": Target("aarch64-manylinux_2_35", ("3.10",), ("kiosk", "gpu"), ("numpy<2",)),
    "jetpack7": Target("aarch64-manylinux_2_39", ("3.12",), ("kiosk", "gpu")),
    "x86_64": Target("x86_64-manylinux_2_35", PYTHONS, ("kiosk",)),
}


def requirements(target: Target) -> list[str]:
    """With what builds the project, and a pip that keeps the system's packages out of that build."""
    settings = tomli.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))
    project, builders = settings["project"], settings["build-system"]["requires"]
    extras = [each for extra in target.extras for each in project["optional-dependencies"][extra]]
    wanted = [*project["dependencies"], *extras, *builders, "pip>=23.1", *target.limits]
    return [each for each in wanted if not each.startswith(FROM_APT)]


def resolve(target: Target, python: str) -> list[str]:
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += [f"--python-platform={target.platform}", f"--python-version={python}", "--refresh"]
    command += ["--only-binary=:all:", f"--no-binary={FROM_SOURCE}"]
    wanted = "\n".join(requirements(target))
    return subprocess.check_output(command, input=wanted, text=True).split()


def lock(target: Target) -> str:
    pythons_of = defaultdict(list)
    for python in target.pythons:
        for pin in resolve(target, python):
            pythons_of[pin].append(python)
    lines = [f"# For {target.platform}, Python {', '.join(target.pythons)}. `make lock` writes this file."]
    for pin, pythons in sorted(pythons_of.items(), key=lambda item: item[0].partition("==")[0]):
        only = f"python_version in '{' '.join(pythons)}'"
        lines.append(pin if len(pythons) == len(target.pythons) else f"{pin}; {only}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for name, text in {name: lock(target) for name, target in TARGETS.items()}.items():
        (LOCKS / f"{name}.txt").write_text(text, encoding="utf-8")
