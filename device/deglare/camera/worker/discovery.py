"""Finds and opens one camera through harvesters."""

import logging
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from genicam import gentl
from harvesters.core import Harvester, ImageAcquirer, ParameterKey, ParameterSet, RemoteDevice

from deglare.camera.ipc import CameraFault
from deglare.camera.producer import announce
from deglare.camera.worker.nodes import GENICAM_ERRORS

_NODE_MAP_WAIT_S = 10


def load(producers: list[Path]) -> Harvester:
    quiet = logging.getLogger("deglare.harvesters")
    quiet.disabled = True  # It would log every incomplete frame; we report faults ourselves.
    harvester = Harvester(config=ParameterSet({ParameterKey.LOGGER: quiet}))
    for producer in producers:
        announce(producer)
        try:
            harvester.add_file(str(producer), check_validity=True)
        except OSError as error:
            raise CameraFault("no_producer", f"cannot load the producer ({error}): reinstall it") from error
    return harvester


def find(harvester: Harvester, serial: str | None) -> Any:
    """The camera's entry in the device list. Call it only while none is open: it closes them all."""
    harvester.update()
    # Two producers may list one camera.
    cameras = {info.property_dict["serial_number"] or info.id_: info for info in harvester.device_info_list}
    if serial in cameras or (serial is None and len(cameras) == 1):
        return cameras[serial or next(iter(cameras))]
    if not cameras:
        raise CameraFault(
            "no_camera",
            "waiting for a camera: plug it into a USB 3 port; if `lsusb` lists it, install the udev rule "
            "and check the producer",
        )
    wanted = f"waiting for camera {serial}" if serial else "several cameras are connected"
    raise CameraFault("no_camera", f"{wanted}: set camera.serial to one of {', '.join(cameras)}")


def open_camera(harvester: Harvester, info: Any) -> ImageAcquirer:
    settings = {
        ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False,  # A failure there would leak the buffer.
        ParameterKey.TIMEOUT_PERIOD_ON_UPDATE_EVENT_DATA_CALL: 25,  # In ms; the default polls at 1 kHz.
    }
    ours = signal.getsignal(signal.SIGINT)
    try:
        return harvester.create(info, config=ParameterSet(settings))
    except (gentl.AccessDeniedException, gentl.ResourceInUseException) as error:
        raise CameraFault(
            "camera_busy",
            "the camera cannot be opened: close SpinView or any other program that has it, and check that "
            "this user is in group flirimaging",
        ) from error
    finally:
        signal.signal(signal.SIGINT, ours)  # harvesters replaces it.


def wait_for_node_map(acquirer: ImageAcquirer) -> Any:
    """Just after opening, Spinnaker may not know where the map is, and harvesters then makes an empty one."""
    deadline = time.monotonic() + _NODE_MAP_WAIT_S
    while True:
        with suppress(AttributeError, *GENICAM_ERRORS):
            if acquirer.remote_device.node_map.get_node("Root"):
                return acquirer.remote_device.node_map
        if time.monotonic() > deadline:
            raise CameraFault(
                "camera_error",
                "the camera opens, but does not list its features: replug it, and update the producer",
            )
        time.sleep(0.2)
        # Opening the camera again would start the producer's delay again. harvesters has no call for this.
        acquirer._remote_device = RemoteDevice(module=acquirer.device.module, parent=acquirer.device)
