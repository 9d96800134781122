"""Finds the GenTL producer: the vendor's library through which harvesters reaches a camera."""

import os
from pathlib import Path

from deglare.camera.ipc import CameraFault

SPINNAKER = {
    "SPINNAKER_GENTL64_CTI": Path("/opt/spinnaker/lib/spinnaker-gentl/Spinnaker_GenTL.cti"),
    "FLIR_GENTL64_CTI": Path("/opt/spinnaker/lib/flir-gentl/FLIR_GenTL.cti"),  # Up to SDK 3.0.
}


def find_producers(configured: Path | None) -> list[Path]:
    """The configured producer; else Spinnaker's; else all on GENICAM_GENTL64_PATH."""
    if configured:
        if not os.access(configured, os.R_OK) or not configured.is_file():
            raise CameraFault("no_producer", f"cannot read {configured}: correct camera.producer")
        return [configured]
    for variable, usual in SPINNAKER.items():
        if (path := Path(os.environ.get(variable) or usual)).is_file():
            return [path]
    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    if found := sorted({path for folder in folders for path in Path(folder).glob("*.cti")}):
        return found
    raise CameraFault(
        "no_producer",
        "no GenTL producer is installed: install Teledyne FLIR's Spinnaker SDK with its GenTL package, "
        "or set camera.producer to another vendor's .cti file",
    )


def announce(producer: Path) -> None:
    """Spinnaker's producer finds itself by a variable from /etc/profile.d, which systemd ignores."""
    for variable, usual in SPINNAKER.items():
        if producer.name == usual.name:
            os.environ[variable] = str(producer)
