"""The loop against a back end that can be slowed, broken and swapped, and against systemd's socket."""

import socket
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from deglare.config import Config
from deglare.daemon import captures, encoder, model_loader, thermometer
from deglare.daemon.live import Pace
from deglare.daemon.start import run_daemon
from deglare.errors import ConfigError, ModelError
from tests.support.mosquitto import wait_for


class Gpu:
    """Two frames deep. `building` and `computing` block it while they are clear."""

    name, depth, model = "double", 2, "first"

    def __init__(self):
        self.building, self.computing = threading.Event(), threading.Event()
        self.building.set()
        self.computing.set()
        self.frames, self.deepest, self.collected, self.broken = deque(), 0, 0, False

    def open(self, *_):
        self.building.wait()
        if self.model == "damaged":
            raise ModelError("the bundle is damaged")
        return self

    def submit(self, image):
        self.frames.append(image)
        self.deepest = max(self.deepest, len(self.frames))

    def collect(self):
        self.computing.wait()
        if self.broken:
            raise ModelError("the GPU fell off the bus")
        self.collected += 1
        return self.frames.popleft()

    def close(self):
        pass


@pytest.fixture
def gpu(monkeypatch):
    gpu = Gpu()
    monkeypatch.setattr(model_loader, "open_backend", gpu.open)
    monkeypatch.setattr(model_loader, "model_stamp", lambda *_: gpu.model)
    return gpu


@pytest.fixture
def running(tmp_path, broker, documents, gpu):
    """The daemon on a thread; yields its future."""

    @contextmanager
    def running(fps=20, automatic=False):
        config = {
            "device": {"id": "k1", "state_dir": tmp_path / "state", "runtime_dir": tmp_path / "run"},
            "mqtt": {"broker": broker.url},
            "frames": {"max_fps": 1000},
            "capture": {"automatic": automatic, "still_s": 0.1},
            "replay": {"fps": fps, "hold_s": 100_000},
        }
        stop = threading.Event()
        with ThreadPoolExecutor() as pool:
            try:
                yield pool.submit(run_daemon, Config.model_validate(config), documents, stop)
            finally:
                gpu.building.set()
                gpu.computing.set()
                stop.set()

    return running


@pytest.fixture
def systemd(tmp_path, monkeypatch, broker):
    """The assignments that have been notified. The broker starts first, or it would notify too."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(str(tmp_path / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        monkeypatch.setenv("WATCHDOG_USEC", "200000")
        heard = []

        def listen():
            while datagram := server.recv(4096):
                heard.extend(datagram.decode().split("\n"))

        threading.Thread(target=listen, daemon=True).start()
        yield heard
        server.shutdown(socket.SHUT_RD)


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
    monkeypatch.setattr(gpu, "submit", lambda image, submit=gpu.submit: submit(image) or time.sleep(0.02))
    with running(fps=200):
        wait_for(lambda: gpu.collected > 10, "frames to be cleaned while the first is encoded")
        encoding.set()
        assert gpu.deepest == 2
        assert listener.command("capture")["ok"]
        wait_for(lambda: listener.payloads("frame"))


def test_a_new_model_is_taken_up_and_a_bad_one_is_not(running, gpu, listener):
    with running():
        listener.wait_json("status", state="running", model="first")
        gpu.model = "damaged"
        listener.wait_json("event", event="fault", code="model")
        assert listener.command("capture")["ok"]
        gpu.model = "second"
        listener.wait_json("status", state="running", model="second", faults=[])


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


def test_a_second_daemon_of_the_same_name_is_refused(running, listener):
    with running():
        listener.wait_json("status", state="running")
        with running() as second, pytest.raises(ConfigError, match="running already"):
            second.result(90)


@pytest.mark.parametrize("automatic", [True, False])
@pytest.mark.parametrize(("moves", "reasons"), [(2, []), (9, ["motion"])])
def test_a_sequence_that_moved_is_taken_again(running, listener, monkeypatch, automatic, moves, reasons):
    taken, process = [], captures.process

    def shaky(*arguments):
        taken.append(process(*arguments))
        return [replace(taken[-1][0], reasons=("motion",) * (len(taken) <= moves))]

    monkeypatch.setattr(captures, "process", shaky)
    with running(automatic=automatic):
        listener.wait_json("status", state="running")
        if not automatic:
            listener.command("capture")
        assert listener.wait_json("capture/result", sequence=1)["reasons"] == reasons
        assert len(taken) == 3


def test_a_document_that_breaks_the_pipeline_does_not_stop_the_kiosk(running, listener, monkeypatch):
    with running():
        listener.wait_json("status", state="running")
        with monkeypatch.context() as broken:
            broken.setattr(captures, "process", lambda *_: 1 / 0)
            assert listener.command("capture")["error"]["code"] == "failed"
        listener.wait_json("event", event="fault", code="capture_failed")
        assert listener.command("capture")["sequence"] == 1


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
