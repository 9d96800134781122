import pytest

from deglare.config.load import load_config
from deglare.tools.doctor import checks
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

    def examine(broker_url, usbfs_mb=1000, bundle="installed", lights=""):
        (tmp_path / "usbfs").write_text(f"{usbfs_mb}\n")
        monkeypatch.setattr(checks, "USBFS", tmp_path / "usbfs")
        rest = f'\n[device]\nstate_dir = "."\nruntime_dir = "."\n[model]\nbundle = "{bundle}"'
        (tmp_path / "doctor.toml").write_text(virtual.toml() + lights + rest)
        config = load_config(tmp_path / "doctor.toml", {"mqtt.broker": broker_url})
        with open_rig(config) as rig:
            return {
                each.name: f"{each.outcome}: {each.detail}" for each in checks.Doctor(config, rig).examine()
            }

    return examine


def test_a_sound_rig_passes(examine, broker, virtual):
    virtual[Knob.PEDESTAL] = 200
    findings = examine(broker.url)
    assert [name for name, text in findings.items() if not text.startswith("ok")] == ["daemon", "calibration"]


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
