import json

import numpy as np
import pytest

from deglare.config.load import load_config
from deglare.inference import board
from deglare.tools.doctor import camera_checks, checks
from deglare.tools.doctor.subject import Kiosk
from deglare.tools.rig import open_rig
from tests.camera.helpers import camera_processes
from tests.support.command import deglare
from tests.support.mosquitto import free_port, wait_for
from tests.support.virtual_camera import Fault, Knob, VirtualCamera


@pytest.fixture
def virtual(tmp_path):
    return VirtualCamera(tmp_path / "camera", (128, 160))


@pytest.fixture
def examine(tmp_path, virtual, monkeypatch):
    """Without a daemon. The findings as text, by name."""

    def examine(broker_url, usbfs_mb=1000, bundle="installed", lights="", which=checks.CHECKS):
        (tmp_path / "usbfs").write_text(f"{usbfs_mb}\n")
        monkeypatch.setattr(camera_checks, "USBFS", tmp_path / "usbfs")
        rest = f'\n[device]\nstate_dir = "."\nruntime_dir = "."\n[model]\nbundle = "{bundle}"'
        (tmp_path / "doctor.toml").write_text(virtual.toml() + lights + rest)
        config = load_config(tmp_path / "doctor.toml", {"mqtt.broker": broker_url})
        with open_rig(config) as rig:
            return {
                each.name: f"{each.outcome}: {each.detail}"
                for each in checks.examine(Kiosk(config, rig), which)
            }

    return examine


def test_a_sound_rig_passes(examine, broker, virtual):
    virtual[Knob.PEDESTAL] = 200
    findings = examine(broker.url)
    others = [name for name, text in findings.items() if not text.startswith("ok")]
    assert others == ["daemon", "calibration", "GPU clock"]


def test_each_failure_names_its_cure(examine, virtual):
    virtual[Knob.LINK_SPEED], virtual[Knob.TONE_CURVE], virtual[Knob.DEAD_BANKS] = 60_000_000, True, 0b10
    findings = examine(f"mqtt://127.0.0.1:{free_port()}", usbfs_mb=16, bundle="gone.deglare")
    for name, cure in {
        "USB speed": "USB 3 cable",
        "usbfs": "echo 1000",
        "banks": "bank 1 (counted from 0): check its supply",
        "linearity": "gamma",
        "GPU, model": "gone.deglare",
        "broker": "cannot reach",
    }.items():
        assert findings[name].startswith("failed") and cure in findings[name]


def test_chunks_that_the_camera_offers_but_that_cannot_be_read_are_not_claimed(examine, virtual):
    virtual[Knob.PADS_CHUNKS] = True
    findings = examine(None, which={name: checks.CHECKS[name] for name in ("chunks", "clock")})
    assert "cannot be read" in findings["chunks"] and findings["clock"].startswith("ok: in use")


def test_a_gpu_clock_that_is_held_low_is_found(examine, tmp_path, monkeypatch):
    clock = tmp_path / "sys/class/devfreq/17000000.gpu"
    clock.mkdir(parents=True)
    (clock / "cur_freq").write_text("306000000")
    (clock / "max_freq").write_text("1020000000")
    monkeypatch.setattr(board, "ROOT", tmp_path)
    monkeypatch.setattr(board, "is_jetson", lambda: True)  # for the check alone: the CPU still runs the model
    monkeypatch.setattr("deglare.tools.doctor.service_checks.SENSOR_SHAPE", (128, 160))
    findings = examine(None, which={"GPU clock": checks.CHECKS["GPU clock"]})
    assert findings["GPU clock"].startswith("failed") and "jetson_clocks" in findings["GPU clock"]


def show_glossy_print(virtual, cell):
    """With glare on the right, of these strengths in each cell."""
    height, width = virtual.shape
    page = np.where(np.random.default_rng(0).random(virtual.shape) < 0.1, 0.03, 0.25)
    glare = np.tile(cell, (height // 2, width // 2)) * (np.arange(width) > 0.7 * width)
    virtual.show(0.01, [page + glare, page])


def test_the_trials_find_a_wrong_layout_shifted_rows_and_slow_leds(examine, virtual):
    show_glossy_print(virtual, [[0.3, 0], [0.15, 0.15]])
    virtual[Knob.SHIFT_EVERY], virtual[Knob.LED_DELAY_US] = 7, 900
    findings = examine(None, bundle="none", which=checks.FIRST_POWER_ON)
    for name, words in {
        "angle layout": "is the top right, not the bottom right",
        "row shifts": "a row or a column off",
        "strobe": "faster LED drivers",
    }.items():
        assert findings[name].startswith("failed") and words in findings[name]


def test_a_report_has_versions_and_results_and_no_secret(virtual, tmp_path):
    show_glossy_print(virtual, [[0, 0.15], [0.15, 0.3]])
    (tmp_path / "password").write_text("open-sesame")
    mqtt = f'broker = "mqtt://localhost:{free_port()}"\nusername = "branch-17"\npassword_file = "password"'
    rest = f'[mqtt]\n{mqtt}\n[device]\nstate_dir = "."\nruntime_dir = "."\n[model]\nbundle = "none"'
    (tmp_path / "doctor.toml").write_text(virtual.toml(fps=10) + rest)
    command = ["doctor", "--config", tmp_path / "doctor.toml", "--report"]
    assert "cannot write" in deglare(*command, tmp_path / "no/folder.json").stderr
    print(deglare(*command, tmp_path / "report.json").stdout)

    text = (tmp_path / "report.json").read_text()
    assert len(text) < 30_000 and not any(word in text for word in ("open-sesame", "branch-17", "localhost"))
    report = json.loads(text)
    found = {finding["name"]: finding for finding in report["findings"]}
    assert list(found) == [*checks.CHECKS, *checks.FIRST_POWER_ON]
    for name in ("formats", "angle layout", "linearity", "sequence", "row shifts", "strobe"):
        assert found[name]["outcome"] == "ok", found[name]
    assert "top left (90°)" in found["angle layout"]["detail"]
    assert "of 10.0 frames a second" in found["frame rate"]["detail"]
    assert "mqtt://HOST" in found["broker"]["detail"]
    assert report["packages"]["numpy"] == np.__version__ and report["camera"]["uses_clock"]


def test_the_wrong_polarity_is_found(examine, broker):
    assert (
        "flip lights.line_inverter"
        in examine(broker.url, bundle="none", lights="line_inverter = false")["banks"]
    )


def test_without_a_camera_the_rest_is_still_checked(examine, broker, virtual):
    virtual.fault = Fault.UNPLUGGED
    findings = examine(broker.url, bundle="none")
    assert findings["camera"].startswith("failed: waiting for a camera")
    assert findings["banks"].startswith("skipped") and findings["broker"].startswith("ok")


def test_with_the_daemon_running_the_checks_go_through_it(running, virtual, broker):
    with running(virtual) as kiosk:
        before = camera_processes(kiosk.process.pid)
        broker.kill()
        wait_for(lambda: "no_broker" in kiosk.log, "the daemon to miss its broker")
        result = deglare("doctor", "--config", kiosk.config)
        assert camera_processes(kiosk.process.pid) == before
    print(result.stdout)
    outcomes = {line[8:21].strip(): line[:8].strip() for line in result.stdout.splitlines()}
    assert {outcomes[name] for name in ("daemon", "camera", "banks", "linearity")} == {"ok"}
    assert (outcomes["broker"], result.returncode) == ("failed", 1)
