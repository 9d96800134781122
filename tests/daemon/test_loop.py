"""The loop against a back end that can be slowed, broken and swapped, and against systemd's socket."""

import threading
import time
from dataclasses import replace

import pytest

from deglare.daemon import capture_worker, encoder, thermometer
from deglare.daemon.live import Pace
from deglare.delivery import sender
from deglare.errors import ConfigError, ModelError
from deglare.frames import Frame, FrameSequence
from tests.support.kiosk import glossy_page
from tests.support.mosquitto import wait_for


def test_systemd_waits_for_an_engine_and_then_hears_only_of_progress(systemd, running, gpu, listener):
    gpu.building.clear()
    with running():
        wait_for(lambda: systemd.count("EXTEND_TIMEOUT_USEC=60000000") >= 2)
        listener.wait_json("status", state="starting")
        assert "READY=1" not in systemd
        gpu.building.set()
        wait_for(lambda: "READY=1" in systemd and "WATCHDOG=1" in systemd[systemd.index("READY=1") :])

        gpu.computing.clear()
        wait_for(lambda: gpu.frames)
        time.sleep(0.5)
        systemd.clear()
        statuses = len(listener.json("status"))
        wait_for(lambda: len(listener.json("status")) > statuses)
        assert "WATCHDOG=1" not in systemd, "the other threads are alive, but the loop is stuck"
        gpu.computing.set()
        wait_for(lambda: "WATCHDOG=1" in systemd)
    wait_for(lambda: "STOPPING=1" in systemd)


def test_the_back_end_and_the_encoder_overlap(running, gpu, listener, monkeypatch):
    encoding, encode = threading.Event(), encoder.encode_jpeg
    monkeypatch.setattr(encoder, "encode_jpeg", lambda *arguments: encoding.wait(90) and encode(*arguments))
    monkeypatch.setattr(
        gpu, "submit", lambda *given, submit=gpu.submit, **how: submit(*given, **how) or time.sleep(0.02)
    )
    with running(fps=200):
        wait_for(lambda: gpu.collected > 10, "frames to be cleaned while the first is encoded")
        encoding.set()
        assert gpu.deepest == 2
        assert listener.command("capture")["ok"]
        wait_for(lambda: listener.payloads("frame"))


def frames_go_on(listener):
    before = len(listener.payloads("frame"))
    wait_for(lambda: len(listener.payloads("frame")) > before + 3, "more live frames")


def test_live_frames_go_on_while_a_cpu_cleans_a_capture(running, gpu, listener, monkeypatch):
    cleaning, may_finish = threading.Event(), threading.Event()
    gpu.is_thread_safe = True
    monkeypatch.setattr(
        capture_worker, "clean_exactly", lambda _, image: (cleaning.set(), may_finish.wait(30), image)[-1]
    )
    with running(automatic=True):
        try:
            assert cleaning.wait(30)
            frames_go_on(listener)
            assert not listener.payloads("capture/result")
        finally:
            may_finish.set()
        listener.wait_json("capture/result", sequence=1)


def test_live_frames_go_on_while_a_capture_is_fitted_to_the_broker(running, listener, monkeypatch):
    fitting, may_finish, fit = threading.Event(), threading.Event(), sender.fit
    monkeypatch.setattr(sender, "PACKET_OVERHEAD", 995_000)
    monkeypatch.setattr(sender, "fit", lambda *given: (fitting.set(), may_finish.wait(30), fit(*given))[-1])
    with running(automatic=True):
        try:
            assert fitting.wait(30)
            frames_go_on(listener)
            assert not listener.payloads("capture/result")
        finally:
            may_finish.set()
        listener.wait_json("capture/result", sequence=1)


def test_a_sequence_gives_a_live_frame_too(running, platen, listener, monkeypatch):
    def sequence():
        return FrameSequence((Frame(platen.pixels, None, 4000, 0, 987_654, time.monotonic()),))

    monkeypatch.setattr(platen, "sequence", sequence)
    with running():
        wait_for(lambda: listener.payloads("frame"))
        assert listener.command("capture")["ok"]
        wait_for(lambda: any(b"987654" in jpeg[:200] for jpeg in listener.payloads("frame")))


def test_a_new_model_is_taken_up_and_a_bad_one_is_not(running, gpu, listener):
    with running():
        listener.wait_json("status", state="running", model="first")
        gpu.model = "damaged"
        listener.wait_json("event", event="fault", code="model")
        assert listener.command("capture")["ok"]
        gpu.model = "second"
        listener.wait_json("status", state="running", model="second", faults=[])


def test_a_missing_page_model_ends_the_daemon_before_a_capture_needs_it(running, tmp_path):
    document = {"lone_damage_model": tmp_path / "gone.onnx"}
    with running(document=document) as daemon, pytest.raises(ModelError, match="lone_damage"):
        daemon.result(90)


def test_a_failed_gpu_ends_the_daemon_and_the_last_status_says_why(running, gpu, listener):
    gpu.broken = True
    with running() as daemon, pytest.raises(ModelError):
        daemon.result(90)
    assert "fell off" in listener.wait_json("status", state="stopped")["faults"][0]["message"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_dead_thread_ends_the_daemon(running, monkeypatch):
    monkeypatch.setattr(encoder, "encode_jpeg", lambda *_: 1 / 0)
    with running() as daemon, pytest.raises(RuntimeError, match="encoder"):
        daemon.result(90)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_thread_that_the_camera_started_is_watched_too(running, platen):
    with running() as daemon, pytest.raises(RuntimeError, match="camera"):
        wait_for(lambda: platen.frames)
        threading.Thread(target=lambda: 1 / 0, name="camera").start()
        daemon.result(90)


def test_a_capture_that_hangs_ends_the_daemon(running, platen, pipeline, monkeypatch):
    monkeypatch.setattr(capture_worker, "LONGEST_JOB_S", 0.2)
    monkeypatch.setattr(
        capture_worker.CaptureWorker,
        "stop",
        lambda self, stop=capture_worker.CaptureWorker.stop: pipeline.open.set() or stop(self),
    )
    pipeline.open.clear()
    platen.pixels = glossy_page(0)
    with running(automatic=True) as daemon, pytest.raises(RuntimeError, match="stuck"):
        daemon.result(90)


def test_the_lights_are_off_while_a_model_is_loaded(running, platen, gpu, listener):
    with running():
        listener.wait_json("status", state="running", model="first")
        listener.messages.clear()
        gpu.building.clear()
        gpu.model = "second"
        listener.wait_json("status", state="starting")
        assert platen.paused
        gpu.building.set()
        listener.wait_json("status", state="running", model="second")
        assert not platen.paused


def test_the_watchdog_is_fed_between_retakes(systemd, running, platen, pipeline, listener):
    pipeline.alter = lambda documents: [replace(documents[0], reasons=("motion",))]
    fed = []
    platen.before_sequence = lambda: time.sleep(0.06) or fed.append(systemd.count("WATCHDOG=1"))
    platen.pixels = glossy_page(0)
    with running(motion_retakes=10):
        listener.wait_json("status", state="running")
        assert listener.command("capture")["ok"]
    assert len(fed) == 11 and len(set(fed)) > 5


def test_a_second_daemon_of_the_same_name_is_refused(running, listener):
    with running():
        listener.wait_json("status", state="running")
        with running() as second, pytest.raises(ConfigError, match="running already"):
            second.result(90)


@pytest.mark.parametrize(
    ("camera_fps", "top", "expected"), [(75, 30, 30), (30, 30, 30), (4, 5, 4), (75, 0, 0)]
)
def test_the_top_rate_holds_whatever_the_cameras(camera_fps, top, expected):
    pace = Pace(top)
    jittery = [100 + (index + 0.1 * (-1) ** index) / camera_fps for index in range(20 * camera_fps)]
    assert sum(map(pace.takes, jittery)) / 20 == pytest.approx(expected, abs=0.2)


def test_a_zone_that_fails_or_is_switched_off_is_left_out(tmp_path, monkeypatch):
    for number, (name, reading) in enumerate({"cpu": "47125\n", "cv0": "-256000\n", "gpu": ""}.items()):
        zone = tmp_path / f"sys/class/thermal/thermal_zone{number}"
        zone.mkdir(parents=True)
        (zone / "type").write_text(f"{name}-thermal\n")
        (zone / "temp").write_text(reading)
    (tmp_path / "var/lib/nvpmodel").mkdir(parents=True)
    (tmp_path / "var/lib/nvpmodel/status").write_text("pmode:0002")
    monkeypatch.setattr(thermometer, "THERMAL_ZONES", tmp_path / "sys/class/thermal")
    monkeypatch.setattr(thermometer, "POWER_MODE", tmp_path / "var/lib/nvpmodel/status")
    board = thermometer.Thermometer()
    board.read()
    assert (board.temperatures, board.power_mode) == ({"cpu-thermal": 47.1}, 2)
