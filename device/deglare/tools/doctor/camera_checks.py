"""The camera, its producer and its USB link."""

from pathlib import Path

from deglare.camera.producer import find_producers
from deglare.errors import CameraError
from deglare.tools.doctor.subject import Kiosk, Skipped

USBFS = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
_USBFS_ENOUGH_MB = 256
_USB3_BYTES_PER_S = 400e6


def producer(kiosk: Kiosk) -> str:
    report = kiosk.report
    if report.fault == "no_producer":
        raise CameraError(report.message)
    if report.camera:  # The daemon's environment, and so its producer, may differ from ours.
        return report.camera.producer
    return ", ".join(map(str, find_producers(kiosk.config.camera.producer)))


def camera_works(kiosk: Kiosk) -> str:
    if kiosk.report.fault not in (None, "no_producer"):
        raise CameraError(kiosk.report.message)
    camera = kiosk.working()
    height, width = camera.shape
    return (
        f"{camera.model} {camera.serial_number}, {width}×{height} {camera.pixel_format} "
        f"at {camera.fps:.0f} fps"
    )


def usb_speed(kiosk: Kiosk) -> str:
    camera = kiosk.report.camera
    if not (camera and camera.transport == "U3V" and (speed := camera.link_speed)):
        raise Skipped("no USB camera reports its speed")
    if speed < _USB3_BYTES_PER_S:
        raise CameraError(f"{speed / 1e6:.0f} MB/s is USB 2: use a USB 3 cable and port, with no hub")
    return f"{speed / 1e6:.0f} MB/s"


def usbfs(kiosk: Kiosk) -> str:
    camera = kiosk.report.camera
    if (camera and camera.transport != "U3V") or not USBFS.exists():
        raise Skipped("no USB camera, or no usbfs")
    if 0 < (size := int(USBFS.read_text())) < _USBFS_ENOUGH_MB:
        raise CameraError(
            f"{size} MB holds too few frames: run `echo 1000 | sudo tee {USBFS}`, and install.sh"
        )
    return f"{size} MB" if size else "unlimited"


def chunks(kiosk: Kiosk) -> str:
    camera = kiosk.working()
    if kiosk.report.uses_chunks:
        return "in use: each frame states its own exposure"
    if not kiosk.config.camera.chunks:
        reason = "camera.chunks is off"
    else:
        reason = "the producer's cannot be read" if camera.chunks else "the camera has none"
    raise Skipped(f"not in use, since {reason}; a spare frame follows each change of exposure")


def clock(kiosk: Kiosk) -> str:
    kiosk.working()
    if not kiosk.report.uses_clock:
        raise Skipped(
            "not in use, since the camera cannot latch it or its timestamps disagree; "
            "frames are taken one by one, and the stream is restarted after a loss"
        )
    return "in use: timestamps prove which light each frame had"
