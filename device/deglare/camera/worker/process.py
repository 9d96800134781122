"""The camera process: `python -m deglare.camera.worker.process`, started by the supervisor.

Producers hold the GIL, hang and crash, and harvesters cannot close an unplugged camera. So all of that
lives here, and this process ends at any fault that it cannot wait out.
"""

import os
import resource
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from typing import Any

from deglare.camera.ipc import OPEN_DEADLINE_S, CameraFault, CameraInfo, Startup
from deglare.camera.mains import Mains
from deglare.camera.producer import find_producers
from deglare.camera.ring import Ring
from deglare.camera.worker import discovery
from deglare.camera.worker.acquisition import Acquisition
from deglare.camera.worker.heartbeat import DaemonConnection, SupervisorGone
from deglare.camera.worker.nodes import GENICAM_ERRORS, Nodes
from deglare.camera.worker.output_lines import CameraOutputs
from deglare.camera.worker.session import Session
from deglare.camera.worker.setup import set_up
from deglare.camera.worker.shutter import Shutter
from deglare.camera.worker.stream import Stream
from deglare.lights.banks import Banks
from deglare.lights.gpio import GpioLines, uses_gpio
from deglare.lights.protocol import LightsError
from deglare.lights.switches import camera_lines, make_switch

_SEARCH_EVERY_S = 0.5
_SEARCHES = 600
"""Then a new process takes over, in case the producer leaks."""
_CLOSE_DEADLINE_S = 3


def _wait_for_camera(daemon: DaemonConnection, harvester: Any, serial: str | None) -> Any:
    for _ in range(_SEARCHES):
        try:
            return discovery.find(harvester, serial)
        except CameraFault as fault:
            daemon.set_fault(fault)
        daemon.heartbeat(OPEN_DEADLINE_S)
        daemon.next_request(_SEARCH_EVERY_S)
    return discovery.find(harvester, serial)


def _operate(daemon: DaemonConnection, ring: Ring, startup: Startup, cleanup: ExitStack) -> None:
    config, lights = startup.camera, startup.lights
    gpio = GpioLines(lights) if uses_gpio(lights) else None
    producers = find_producers(config.producer)
    harvester = discovery.load(producers)
    info = _wait_for_camera(daemon, harvester, config.serial)
    acquirer = discovery.open_camera(harvester, info)
    cleanup.callback(harvester.reset)
    nodes = Nodes(discovery.wait_for_node_map(acquirer))
    try:
        if startup.reset:
            nodes.attempt("DeviceReset")
            return
        outputs = CameraOutputs(nodes, camera_lines(lights), lights.line_inverter, lights.driver == "camera")
        setup = set_up(nodes, outputs, config)
        banks = Banks(lights, make_switch(lights, gpio, outputs))
        cleanup.callback(banks.light, ())
        stream = Stream(acquirer, nodes, setup, daemon.heartbeat, capacity=len(banks.all) + 3)
        mains = Mains(config.mains_hz)
        acquisition = Acquisition(Shutter(nodes, stream, banks, setup, mains), banks, setup, config, mains)
        camera = CameraInfo(
            **dict(setup),
            **{key: info.property_dict[key] for key in ("vendor", "model", "serial_number")},
            firmware=nodes.get("DeviceFirmwareVersion"),
            transport=info.property_dict["tl_type"],
            producer=", ".join(map(str, producers)),
            link_speed=nodes.get("DeviceLinkSpeed"),
            banks=len(banks.all),
            strobed=acquisition.strobed,
        )
        daemon.update(camera=camera)
        Session(daemon, ring, nodes, stream, banks, acquisition).run()
    except (CameraFault, *GENICAM_ERRORS) as error:
        if _answers(nodes):
            raise
        raise CameraFault("no_camera", "the camera was unplugged or lost power: check its cable") from error


def _answers(nodes: Nodes) -> bool:
    with suppress(*GENICAM_ERRORS):
        nodes.get("DeviceTemperature")
        return True
    return False


def _run(daemon: DaemonConnection, ring: Ring, startup: Startup, cleanup: ExitStack) -> None:
    daemon.heartbeat(OPEN_DEADLINE_S)
    try:
        _operate(daemon, ring, startup, cleanup)
    except CameraFault as fault:
        daemon.set_fault(fault)
    except LightsError as error:
        daemon.set_fault(CameraFault("lights_failed", str(error)))
    except GENICAM_ERRORS as error:
        daemon.set_fault(CameraFault("camera_error", f"the camera failed ({error}): run `deglare doctor`"))
    daemon.update(flowing=False)
    daemon.heartbeat(_CLOSE_DEADLINE_S)


def main() -> None:
    # Signals for the whole service are the daemon's business. We stop when it hangs up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put images on the disk.
    startup = Startup.model_validate_json(sys.argv[1])
    daemon, cleanup = DaemonConnection(socket.socket(fileno=startup.socket)), ExitStack()
    try:
        with suppress(SupervisorGone):
            _run(daemon, Ring(startup.ring), startup, cleanup)
    finally:
        signal.alarm(_CLOSE_DEADLINE_S)  # Some producers hang in DevClose.
        with suppress(*GENICAM_ERRORS):
            cleanup.close()
    os._exit(0)  # The interpreter's own teardown would touch freed nodes.


if __name__ == "__main__":
    main()
