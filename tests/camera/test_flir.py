"""Our set-up meets FLIR's own names, types and entries, in an older and a newer firmware."""

import time

import pytest

from deglare.camera.worker.clock import DeviceClock
from deglare.camera.worker.exposure_time import ExposureTime
from deglare.camera.worker.nodes import Nodes
from deglare.camera.worker.output_lines import CameraOutputs
from deglare.camera.worker.setup import LINEAR, set_up
from deglare.config.camera import CameraConfig
from deglare.sensor import SENSOR_SHAPE
from tests.camera.flir import FlirCamera


@pytest.fixture(params=["PGR_BFS_U3_51S5M.xml", "FLIR-BFS-U3-161S7M.xml"])
def nodes(request, outside_data):
    camera = FlirCamera(outside_data / "data/flir" / request.param)
    yield Nodes(camera.node_map)


@pytest.mark.parametrize("bits", [8, 16])
def test_the_camera_is_set_up_linear_and_ready_to_trigger(nodes, bits):
    outputs = CameraOutputs(nodes, ["Line1", "Line2"], inverter=True, drives_banks=True)
    setup = set_up(nodes, outputs, CameraConfig(bits=bits, sensor="polarized"))
    assert setup.pixel_format in (f"Polarized{bits}", f"Mono{bits}")
    assert (setup.shape, setup.can_overlap, setup.chunks) == (SENSOR_SHAPE, True, True)
    assert (setup.fps, setup.readout_s) == pytest.approx((75, 0.0132), rel=0.01)
    assert {name: nodes.get(name) for name in LINEAR} == LINEAR
    assert nodes.get("UserSetDefault") == "UserSet1"
    assert ExposureTime(nodes).set(4000).us == 4000

    for drive, source in [("strobe", "ExposureActive"), ("steady", "UserOutput2")]:
        outputs.drive("Line2", drive)
        assert (nodes.get("LineSource"), nodes.get("LineInverter")) == (source, True)
    nodes.set("TriggerMode", "On")
    nodes.execute("TriggerSoftware")
    assert (nodes.get("DeviceLinkSpeed"), nodes.has("DeviceTemperature")) == (500_000_000, True)


def test_the_clock_is_read_anew_each_time(nodes):
    clock = DeviceClock(nodes, "U3V")
    stamp = time.monotonic_ns()
    clock.try_on(stamp)
    assert clock.trusted
    assert clock.to_host(stamp) == pytest.approx(stamp / 1e9, abs=clock.error_s + 1e-6)
