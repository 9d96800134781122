"""A bare system of this machine's own distribution, and the wheels that install.sh needs on it.

Both come through this machine's apt and pip settings, and are kept in .cache/ between runs.
"""

import platform
import subprocess

from tests.support import downloads

SOURCE = (
    "install.sh",
    "pyproject.toml",
    "README.md",
    "LICENSE",
    "firmware_config",
    "scripts",
    "device",
    "training",
    "export",
)
"""What an installation needs of a clone."""
INSTALLED = ("systemd", "python3")
DOWNLOADED = ("python3-venv", "python3-systemd", "libpython3-dev", "mosquitto", "mosquitto-clients")
"""Left in apt's cache, so that install.sh installs them itself although the machine has no network."""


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
    return downloads.cached(
        "system", command, lambda root: subprocess.run([*command, root, *sources], check=True)
    )


def wheel_folder(root):
    python = (root / "usr/bin/python3").readlink().name.removeprefix("python")
    return downloads.wheels("appliance", "x86_64", python, downloads.locked("x86_64", python).values())
