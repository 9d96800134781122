"""Finding, setting up and reading a camera, through the real harvesters."""

import io
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image

from deglare.calibration import Calibration
from deglare.camera.ipc import CameraFault
from deglare.camera.producer import SPINNAKER, find_producers
from deglare.sensor import SENSOR_SHAPE
from tests.camera.helpers import SHAPE, camera_processes, next_frame, wait_fault
from tests.support.kiosk import Kiosk
from tests.support.mosquitto import Listener, Mosquitto, wait_for
from tests.support.virtual_camera import Count, Knob, Register


def show_counts(virtual):
    counts = np.random.default_rng(0).integers(0, 4096, virtual.shape, np.uint16)
    virtual.show(counts / 4096)
    return counts


@pytest.mark.parametrize(("bits", "trigger"), [(8, "free"), (16, "software")])
def test_full_size_frames_arrive_bit_exact(virtual, connect, bits, trigger):
    blackfly = virtual(shape=SENSOR_SHAPE, banks=0)
    counts = show_counts(blackfly)
    sent = counts << 4 if bits == 16 else (counts >> 4).astype(np.uint8)
    camera = connect(blackfly, bits=bits, trigger=trigger, exposure_us=4000, fps=10)
    for frame in [next_frame(camera), next_frame(camera), *camera.sequence().frames]:
        assert frame.pixels.dtype == sent.dtype and np.array_equal(frame.pixels, sent)
        assert (frame.lights, frame.exposure_us) == (None, 4000)
    assert camera.report().camera.pixel_format == f"Polarized{bits}"
    assert (camera.sensor.model_kind, camera.sensor.bits) == ("mosaic", 12 if bits == 16 else None)


@pytest.mark.parametrize("without", [(), ("UserSetLoad",)])
def test_settings_left_by_another_program_are_undone(virtual, connect, without):
    blackfly = virtual(without=without)
    counts = show_counts(blackfly)
    for register in ("REVERSE_X", "LUT", "ISP", "SHARPENING", "TRIGGER_MODE", "SEQUENCER", "RUNNING"):
        blackfly[Register[register]] = 1
    blackfly[Register.BINNING_H], blackfly[Register.WIDTH], blackfly[Register.OFFSET_X] = 2, 64, 96
    camera = connect(blackfly, roi=(8, 6, 120, 100), exposure_us=4000, fps=1000)
    assert np.array_equal(next_frame(camera).pixels, counts[6:106, 8:128] >> 4)
    assert (blackfly[Register.BINNING_H], blackfly[Register.LUT], blackfly[Register.SHARPENING]) == (1, 0, 0)


def test_gain_and_calibration_reach_the_capture(virtual, connect):
    blackfly = virtual()
    blackfly.show(0.1)
    calibration = Calibration(shape=SHAPE, black_level=0.02, dpi=300)
    camera = connect(blackfly, calibration=calibration, exposure_us=4000, gain_db=6.02)
    assert next_frame(camera).pixels.mean() == pytest.approx(51, abs=1)
    capture = camera.sequence()
    assert (capture.calibration, capture.dpi, capture.frames[0].gain_db) == (calibration, 300, 6.02)
    assert capture.sensor.black_level == pytest.approx(5.1)
    camera.set_calibration(Calibration(shape=(2048, 2448), dpi=300))
    assert camera.sequence().dpi is None


def test_a_plain_camera_keeps_multi_bank_capture(virtual, connect):
    camera = connect(virtual(kind="mono"))
    next_frame(camera)
    capture = camera.sequence()
    assert capture.sensor.model_kind == "grey"
    assert [frame.lights for frame in capture.frames] == [(0, 1), (), (0,), (1,)]


@pytest.mark.parametrize(
    ("options", "settings", "code", "words"),
    [
        ({"kind": "colour"}, {}, "camera_unsupported", "colour polarization camera"),
        ({"kind": "lucid colour"}, {}, "camera_unsupported", "colour polarization camera"),
        ({}, {"exposure_us": 150_000}, "lights_failed", "on_time_limit_ms"),
        ({}, {"roi": (2, 0, 64, 64)}, "camera_unsupported", "OffsetX in steps of 4"),
        ({}, {"lights": {"banks": ["Line0"]}}, "lights_failed", "Line0 cannot switch a light"),
        ({}, {"lights": {"driver": "gpio", "chip": "/nowhere"}}, "lights_failed", "gpioinfo"),
        ({}, {"producer": __file__}, "no_producer", "cannot load the producer"),
    ],
)
def test_what_cannot_work_is_refused_by_name(virtual, connect, options, settings, code, words):
    assert words in wait_fault(connect(virtual(**options), **settings), code)


@pytest.mark.parametrize("bits", [8, 16])
def test_lucids_names_for_polarized_formats_are_known(virtual, connect, bits):
    camera = connect(virtual(kind="lucid"), bits=bits)
    next_frame(camera)
    assert (camera.sensor.kind, camera.report().camera.pixel_format) == ("polarized", f"PolarizeMono{bits}")


def test_a_node_map_that_comes_late_is_waited_for(virtual, connect):
    blackfly = virtual()
    blackfly[Knob.NODE_MAP_DELAY_MS] = 1500
    camera = connect(blackfly)
    report = wait_for(lambda: (now := camera.report()) and (now.flowing or now.fault) and now)
    assert report.message == "" and len(camera.sequence().frames) == 4


@pytest.mark.parametrize(
    ("without", "clock"), [(("TimestampLatchValue",), True), (("TimestampLatchValue", "Timestamp"), False)]
)
def test_older_firmware_has_its_clock_under_another_name(virtual, connect, without, clock):
    camera = connect(virtual(without=without))
    report = wait_for(lambda: (now := camera.report()) and (now.flowing or now.fault) and now)
    assert report.message == "" and report.uses_clock == clock


def test_the_serial_number_picks_the_camera(virtual, connect):
    blackfly = virtual()
    blackfly[Knob.CAMERAS] = 2
    assert "21000001, 21000002" in wait_fault(connect(blackfly), "no_camera")
    next_frame(connect(blackfly, serial=21000002))
    assert blackfly[Count.OPENED] == 1
    assert "SpinView" in wait_fault(connect(blackfly, serial="21000002"), "camera_busy")


def test_a_slow_reader_gets_the_newest_frame_and_the_rest_are_counted(virtual, connect):
    blackfly = virtual()
    camera = connect(blackfly)
    first, dropped = next_frame(camera), camera.health().dropped
    taken = blackfly[Count.EXPOSURES]
    wait_for(lambda: blackfly[Count.EXPOSURES] > taken + 60)
    second = next_frame(camera)
    assert second.exposed_at - first.exposed_at > 0.3
    assert camera.health().dropped - dropped >= second.frame_id - first.frame_id - 1 > 0
    assert camera.health().temperature_c == 41.5
    camera.close()
    assert not camera_processes()


def test_spinnaker_comes_first_and_then_the_standard_path(tmp_path, monkeypatch):
    for variable in SPINNAKER:
        monkeypatch.setenv(variable, str(tmp_path / "spinnaker"))
    monkeypatch.setenv("GENICAM_GENTL64_PATH", f":{tmp_path}")
    with pytest.raises(CameraFault, match="Spinnaker SDK"):
        find_producers(None)
    (tmp_path / "other.cti").touch()
    assert find_producers(None) == [tmp_path / "other.cti"]
    (tmp_path / "spinnaker").touch()
    assert find_producers(None) == [tmp_path / "spinnaker"]


def test_the_daemon_runs_on_a_producer_that_we_did_not_write(tmp_path):
    viky = files("genicam") / "viky.cti"
    with Mosquitto(tmp_path) as broker, Listener(broker.url) as listener:
        with Kiosk(tmp_path, broker.url, None, camera={"producer": viky, "serial": "0"}) as kiosk:
            frames = wait_for(lambda: listener.payloads("frame")[3:], "frames")
            assert np.asarray(Image.open(io.BytesIO(frames[0]))).std() > 1
            assert listener.command("capture")["ok"]
            assert listener.wait_json("capture/result")["sequence"] == 1
            (process,) = camera_processes(kiosk.process.pid)
            assert kiosk.stop() == 0
        assert not process.is_running()
