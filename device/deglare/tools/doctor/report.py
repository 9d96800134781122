"""The file for a bug report: versions and findings. It holds no image, secret or broker's address."""

import json
import platform
import re
import subprocess
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import distributions
from pathlib import Path

from deglare.errors import DeglareError, InputError
from deglare.files.atomic import write_atomically
from deglare.tools.doctor.subject import Finding, Kiosk

FORMAT = 1
_FILES = {
    "board": Path("/sys/firmware/devicetree/base/model"),
    "jetson_linux": Path("/etc/nv_tegra_release"),
    "cores_online": Path("/sys/devices/system/cpu/online"),
}
_COMMANDS = {
    "power_mode": ["nvpmodel", "-q"],
    "system_packages": [
        "dpkg-query",
        "--show",
        "libspinnaker",
        "libgentl",
        "nvidia-jetpack",
        "systemd",
        "mosquitto",
    ],
}


def check_writable(path: Path) -> None:
    """Before the checks, which take a while."""
    try:
        path.open("a").close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_report(path: Path, kiosk: Kiosk, findings: list[Finding]) -> None:
    contents: dict[str, object] = {
        "format": FORMAT,
        "findings": [asdict(each) | {"detail": _anonymous(each, kiosk)} for each in findings],
        "settings": kiosk.config.model_dump(mode="json", include={"camera", "lights", "model"}),
        "system": _system(),
        "packages": dict(sorted((str(each.name), each.version) for each in distributions())),
    }
    with suppress(DeglareError):  # The findings say why there is none.
        contents["camera"] = kiosk.rig.report().model_dump(mode="json")
    try:
        write_atomically(path, json.dumps(contents, indent=2, ensure_ascii=False).encode() + b"\n")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _anonymous(finding: Finding, kiosk: Kiosk) -> str:
    mqtt, detail = kiosk.config.mqtt, finding.detail
    private = {"HOST": mqtt.host, "ACCOUNT": mqtt.username, "ID": kiosk.config.device.id}
    for placeholder, text in private.items():
        if text and finding.name == "broker":
            detail = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", placeholder, detail, flags=re.IGNORECASE)
    return detail


def _system() -> dict[str, str]:
    found = {"kernel": f"{platform.release()} {platform.machine()}", "python": platform.python_version()}
    with suppress(OSError):
        found["system"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    for name, path in _FILES.items():
        with suppress(OSError):
            found[name] = path.read_text(errors="replace").strip("\0\n")
    for name, command in _COMMANDS.items():
        with suppress(OSError, subprocess.TimeoutExpired):
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=10)
            found[name] = " ".join(done.stdout.split())
    return found
