"""The `[device]` table: who this kiosk is, and where it keeps things."""

import hashlib
import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from platformdirs import user_runtime_path, user_state_path
from pydantic import Field, field_validator

from deglare.config.toml_file import Section

SYSTEM_STATE = Path("/var/lib/deglare")
SYSTEM_RUNTIME = Path("/run/deglare")
NETWORK_CARDS = Path("/sys/class/net")
SERIAL_NUMBER = Path("/sys/firmware/devicetree/base/serial-number")
MACHINE_ID = Path("/etc/machine-id")


def hardware_id() -> str:
    """A name that is the same for every user of this board, and differs between clones of its disk."""
    cards = sorted(
        card / "address"
        for card in NETWORK_CARDS.glob("*")
        # Bridges and tunnels have no device, and USB adapters come and go.
        if (card / "device").exists()
        and "/usb" not in str(card.resolve())
        and _read(card / "addr_assign_type") == "0"  # burnt in, not made up at boot
    )
    marks = map(_read, [SERIAL_NUMBER, *cards])
    mark = next(filter(None, marks), _read(MACHINE_ID) + socket.gethostname())
    return "kiosk-" + hashlib.sha256(mark.encode()).hexdigest()[:8]


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip("\0\n ")
    return ""


def in_ram(path: Path) -> bool:
    """Whether files under `path`, which need not exist yet, stay off every disk."""
    path = path.resolve()
    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((mounts[up] for up in (path, *path.parents) if up in mounts), "") in ("tmpfs", "ramfs")


def _open_to_us(folder: Path) -> bool:
    return sys.platform == "linux" and (os.geteuid() == 0 or os.access(folder, os.X_OK))


def _state_dir() -> Path:
    if _open_to_us(SYSTEM_STATE):
        return SYSTEM_STATE
    return user_state_path("deglare")


def _runtime_dir() -> Path:
    if sys.platform != "linux":  # a subscriber's machine, or a workstation
        return user_runtime_path("deglare")
    if _open_to_us(SYSTEM_RUNTIME) and in_ram(SYSTEM_RUNTIME):  # in a container, /run is often on disk
        return SYSTEM_RUNTIME
    return Path(f"/dev/shm/deglare-{os.geteuid()}")


class DeviceConfig(Section):
    id: str = Field(
        default_factory=hardware_id,
        examples=["front-desk"],
        description="The kiosk's name in its topics, `deglare/<id>/...`: up to 64 letters, digits, dots, "
        "dashes and underscores, starting with a letter or digit. The default is `kiosk-` and a"
        " hash of the board's serial number or MAC address, so clones of one disk get different"
        " ids.",
    )
    state_dir: Path = Field(
        default_factory=_state_dir,
        examples=[str(SYSTEM_STATE)],
        description="The folder for the calibration, models, engines and the count of captures. The default"
        " is `/var/lib/deglare`, or `~/.local/state/deglare` for a user without access to it.",
    )
    runtime_dir: Path = Field(
        default_factory=_runtime_dir,
        examples=[str(SYSTEM_RUNTIME)],
        description="A folder in RAM for the outbox and the control socket. The default is `/run/deglare`, "
        "or `/dev/shm/deglare-UID` if the user has no access to it or `/run` is on a disk.",
    )

    @field_validator("id")
    @classmethod
    def _fits_a_topic(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
            raise ValueError(
                "use up to 64 letters, digits, dots, dashes and underscores, the first a letter or digit"
            )
        return name

    @property
    def calibration_file(self) -> Path:
        return self.state_dir / "calibration.json"

    @property
    def control_socket(self) -> Path:
        return self.runtime_dir / "control.sock"
