"""Runs the model's self-test under the service's own user and restrictions, even if the service fails.

As a program, this is what runs in there.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from deglare.config.load import load_config
from deglare.errors import DeglareError, ModelError
from deglare.inference.backends import open_backend
from deglare.inference.protocol import clean
from deglare.sensor import SENSOR_SHAPE
from deglare.tools.doctor.service_checks import model_kind
from deglare.tools.doctor.subject import Kiosk, Skipped

_LIFE_CYCLE = ("Type", "Exec", "Restart", "Watchdog", "Timeout", "RuntimeDirectory", "RemoveIPC")
"""Beginnings of the settings that are about the daemon's start and end, and not about its sandbox."""
_LONGEST_S = 1800


def golden_image(kiosk: Kiosk) -> str:
    kind = model_kind(kiosk)
    if not (settings := _service_settings()):
        raise Skipped("the service is not installed")
    if os.geteuid() != 0:
        raise Skipped("use sudo")
    program = [value for key, value in settings if key == "ExecStart"][-1].split()[0]
    sandbox = [f"{key}={value}" for key, value in settings if not key.startswith(_LIFE_CYCLE)]
    passed, said = _run_in(sandbox, [f"{Path(program).parent}/python", "-m", __name__, kind])
    if not passed:
        raise ModelError(
            f"{said}; if `deglare bench` runs the model, the cause is in `systemctl cat deglare`"
        )
    return said


def _run_in(sandbox: list[str], command: list[str]) -> tuple[bool, str]:
    """Whether it succeeded, and its last line. systemd-run's own --wait and --pipe would need D-Bus."""
    with NamedTemporaryFile("r", errors="replace") as output:
        ours = ["Type=oneshot", f"TimeoutStartSec={_LONGEST_S}", f"StandardOutput=file:{output.name}"]
        properties = [f"--property={each}" for each in [*sandbox, *ours, "StandardError=inherit"]]
        done = subprocess.run(
            ["systemd-run", "--quiet", "--collect", *properties, *command], capture_output=True, text=True
        )
        lines = output.read().splitlines() or done.stderr.splitlines() or ["it ended without a word"]
    return done.returncode == 0, lines[-1]


def _service_settings() -> list[tuple[str, str]]:
    """The [Service] lines of the unit and of its drop-ins, in order."""
    if not shutil.which("systemctl"):
        return []
    unit = subprocess.run(["systemctl", "cat", "deglare.service"], capture_output=True, text=True).stdout
    settings, section = [], ""
    for line in map(str.strip, unit.replace("\\\n", " ").splitlines()):
        key, is_setting, value = line.partition("=")
        if line.startswith("["):
            section = line
        elif section == "[Service]" and is_setting and not line.startswith(("#", ";")):
            settings.append((key.strip(), value.strip()))
    return settings


def _self_test(mono: bool) -> str:
    config, frame = load_config(), np.zeros(SENSOR_SHAPE, np.uint8)
    with closing(
        open_backend(config.model, "grey" if mono else "mosaic", config.device.state_dir)
    ) as backend:
        clean(backend, frame)
        began = time.monotonic()
        clean(backend, frame)
        took_ms = 1000 * (time.monotonic() - began)
        return f"{backend.model} on {backend.name} gives its golden image; a frame takes {took_ms:.0f} ms"


if __name__ == "__main__":
    try:
        print(_self_test(sys.argv[1] == "grey"))
    except DeglareError as error:
        sys.exit(str(error))
