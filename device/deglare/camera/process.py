"""The camera process: `python -m deglare.camera.process`, started by the supervisor.

Producers hold the GIL, hang and crash, and harvesters cannot close an unplugged camera. So all of that
lives here, and this process ends at any fault that it cannot wait out.
"""

import json
import os
import resource
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any

from deglare.camera import device
from deglare.camera.acquisition import Acquisition
from deglare.camera.faults import CameraFault
from deglare.camera.link import OPEN_DEADLINE_S, Link, SupervisorGone
from deglare.camera.nodes import GENICAM_ERRORS, Nodes
from deglare.camera.outputs import CameraOutputs
from deglare.camera.producer import find_producers
from deglare.camera.ring import Ring
from deglare.camera.session import Session
from deglare.camera.setup import set_up
from deglare.camera.shutter import Shutter
from deglare.camera.stream import Stream
from deglare.config.camera import CameraConfig
from deglare.config.lights import LightsConfig
from deglare.lights.banks import Banks
from deglare.lights.gpio import GpioLines, uses_gpio
from deglare.lights.protocol import LightsError
from deglare.lights.switches import camera_lines, make_switch

_SEARCH_EVERY_S = 0.5
_SEARCHES = 600
"""Then a new process takes over, in case the producer leaks."""
_CLOSE_DEADLINE_S = 3


def _wait_for_camera(link: Link, harvester: Any, serial: str | None) -> Any:
    for _ in range(_SEARCHES):
        try:
            return device.find(harvester, serial)
        except CameraFault as fault:
            link.set_fault(fault)
        link.promise(OPEN_DEADLINE_S)
        link.next_order(_SEARCH_EVERY_S)
    return device.find(harvester, serial)


def _operate(link: Link, ring: Ring, task: dict[str, Any], cleanup: ExitStack) -> None:
    config, lights = CameraConfig(**task["camera"]), LightsConfig(**task["lights"])
    gpio = GpioLines(lights) if uses_gpio(lights) else None
    producers = find_producers(config.producer)
    harvester = device.load(producers)
    info = _wait_for_camera(link, harvester, config.serial)
    acquirer = device.open_camera(harvester, info)
    cleanup.callback(harvester.reset)
    nodes = Nodes(acquirer.remote_device.node_map)
    try:
        if task["reset"]:
            nodes.attempt("DeviceReset")
            return
        outputs = CameraOutputs(nodes, camera_lines(lights), lights.line_inverter)
        setup = set_up(nodes, outputs, config)
        banks = Banks(lights, make_switch(lights, gpio, outputs))
        cleanup.callback(banks.light, ())
        stream = Stream(acquirer, nodes, setup, link.promise)
        acquisition = Acquisition(Shutter(nodes, stream, banks, setup), banks, setup, config, lights.max_duty)
        facts = {key: info.property_dict[key] for key in ("vendor", "model", "serial_number", "tl_type")}
        facts |= {"producer": ", ".join(map(str, producers)), "link_speed": nodes.get("DeviceLinkSpeed")}
        link.update(camera=facts | asdict(setup) | {"banks": len(banks.all), "strobed": acquisition.strobed})
        Session(link, ring, nodes, stream, banks, acquisition).run()
    except (CameraFault, *GENICAM_ERRORS) as error:
        if _answers(nodes):
            raise
        raise CameraFault("no_camera", "the camera was unplugged or lost power: check its cable") from error


def _answers(nodes: Nodes) -> bool:
    with suppress(*GENICAM_ERRORS):
        nodes.get("DeviceTemperature")
        return True
    return False


def _run(link: Link, ring: Ring, task: dict[str, Any], cleanup: ExitStack) -> None:
    link.promise(OPEN_DEADLINE_S)
    try:
        _operate(link, ring, task, cleanup)
    except CameraFault as fault:
        link.set_fault(fault)
    except LightsError as error:
        link.set_fault(CameraFault("lights_failed", str(error)))
    except GENICAM_ERRORS as error:
        link.set_fault(CameraFault("camera_error", f"the camera failed ({error}): run `deglare doctor`"))
    link.update(flowing=False)
    link.promise(_CLOSE_DEADLINE_S)


def main() -> None:
    # Signals for the whole service are the daemon's business. We stop when it hangs up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put images on the disk.
    task = json.loads(sys.argv[1])
    link, cleanup = Link(socket.socket(fileno=task["socket"])), ExitStack()
    try:
        with suppress(SupervisorGone):
            _run(link, Ring(tuple(task["ring"])), task, cleanup)
    finally:
        signal.alarm(_CLOSE_DEADLINE_S)  # Some producers hang in DevClose.
        with suppress(*GENICAM_ERRORS):
            cleanup.close()
    os._exit(0)  # The interpreter's own teardown would touch freed nodes.


if __name__ == "__main__":
    main()
