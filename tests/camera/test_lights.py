"""When the LEDs are on, and above all when they are off."""

import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from deglare.config.lights import LightsConfig
from deglare.errors import CameraError
from deglare.lights.banks import DutyLimit
from tests.camera.helpers import camera_processes, next_frame, wait_fault
from tests.support.mosquitto import wait_for
from tests.support.virtual_camera import Count, Fault, Knob, Wiring

HOLD_THE_CAMERA = """
import sys
from deglare.camera.genicam import GenICamCamera, CameraConfig, LightsConfig
configs = CameraConfig.model_validate_json(sys.argv[1]), LightsConfig.model_validate_json(sys.argv[2])
camera = GenICamCamera(*configs)
input()
"""


@pytest.mark.parametrize(
    ("wiring", "fps", "between_frames"),
    [(Wiring.GPIO_STROBED, 75, ()), (Wiring.CAMERA, 30, (0, 1)), (Wiring.GPIO, 75, (0, 1))],
)
def test_idle_light_is_steady_or_too_fast_to_see(virtual, connect, wiring, fps, between_frames):
    blackfly = virtual(wiring=wiring)
    camera = connect(blackfly, fps=fps)
    next_frame(camera)
    changes = blackfly[Count.LIGHT_CHANGES]
    blackfly.show(0, [0.1, 0.1])  # Not even while the exposure adapts.
    next_frame(camera, lambda frame: frame.exposure_us > 8000)
    assert blackfly[Count.LIGHT_CHANGES] == changes
    assert (blackfly.lit(), blackfly.lit(exposing=False)) == ((0, 1), between_frames)

    camera.set_paused(True)
    wait_for(lambda: blackfly.lit() == (), "darkness")
    assert camera.latest(0.1) is None
    assert len(camera.sequence().frames) == 4 and blackfly.lit() == ()
    camera.set_paused(False)
    assert next_frame(camera).lights == (0, 1)
    camera.close()
    assert blackfly.lit() == ()


def test_leds_left_on_go_off_at_start_even_without_a_camera(virtual, connect):
    blackfly = virtual(wiring=Wiring.GPIO)
    blackfly[Knob.GPIO_LEVELS], blackfly.fault = 0b11, Fault.UNPLUGGED
    wait_fault(connect(blackfly), "no_camera")
    assert blackfly.lit() == ()


def test_the_bank_on_line1_is_dark_at_power_up_and_at_every_later_start(virtual, connect):
    blackfly = virtual()
    assert blackfly.lit(exposing=False) == (0,)  # as it leaves the factory
    camera = connect(blackfly)
    next_frame(camera)
    camera.close()
    flashes = blackfly[Count.FLASHES]
    blackfly.fault = Fault.UNPLUGGED
    blackfly.fault = Fault.NONE
    assert blackfly.lit(exposing=False) == blackfly.lit() == ()
    next_frame(connect(blackfly))
    assert (blackfly[Count.FLASHES], blackfly[Count.SAVES]) == (flashes, 1)


def test_a_camera_that_cannot_save_its_lines_is_not_reset_to_a_lit_bank(virtual, connect):
    blackfly = virtual(without=("UserSetSave",))
    next_frame(connect(blackfly))
    assert blackfly[Count.FLASHES] == 0


@pytest.mark.parametrize("wiring", [Wiring.GPIO, Wiring.CAMERA])
def test_leds_go_off_after_a_crash(virtual, connect, wiring):
    blackfly = virtual(wiring=wiring)
    camera = connect(blackfly, fps=30)
    next_frame(camera)
    camera_processes()[0].send_signal(signal.SIGSEGV)
    assert "status -11" in wait_fault(camera, "camera_crashed")
    if wiring is Wiring.GPIO:
        assert blackfly.lit() == ()
    next_frame(camera, lambda _: not camera.health().fault)

    camera_processes()[0].kill()
    camera.close()
    assert blackfly.lit() == ()


@pytest.mark.parametrize("fault", [Fault.NONE, pytest.param(Fault.HANG, marks=pytest.mark.faults)])
def test_the_camera_process_dies_with_its_parent(virtual, fault):
    blackfly = virtual()
    configs = [config.model_dump_json() for config in (blackfly.camera_config(), blackfly.lights_config())]
    with subprocess.Popen([sys.executable, "-c", HOLD_THE_CAMERA, *configs], stdin=subprocess.PIPE) as parent:
        wait_for(lambda: blackfly.lit() == (0, 1), "light")
        (child,) = camera_processes(parent.pid)
        blackfly.fault, taken = fault, blackfly[Count.EXPOSURES]
        wait_for(lambda: blackfly[Count.EXPOSURES] > taken + 20)
        parent.kill()
    wait_for(lambda: not child.is_running() or child.status() == "zombie", "the camera process to end")
    assert fault is Fault.HANG or blackfly.lit() == ()


def test_steady_light_rests_past_the_duty_limit(virtual, connect):
    blackfly = virtual(wiring=Wiring.GPIO)
    camera = connect(blackfly, lights={"max_duty": 0.01, "duty_window_s": 60})
    assert "max_duty" in wait_fault(camera, "lights_duty")
    assert blackfly.lit() == ()
    with pytest.raises(CameraError, match="resting"):
        camera.sequence()


def test_a_strobe_keeps_its_exposure_within_the_duty_limit(virtual, connect):
    blackfly = virtual()
    blackfly.show(0, [0.01, 0.01])
    camera = connect(blackfly, lights={"max_duty": 0.1})
    assert max(next_frame(camera).exposure_us for _ in range(20)) * 75 <= 0.1e6
    assert camera.sequence().frames


@given(st.floats(0.01, 1), st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_the_duty_limit_holds_whatever_is_asked(max_duty, wishes):
    limit, lit_s, step_s = DutyLimit(max_duty, window_s=2), 0, 0.05
    for step in range(1, 400):
        duty = 0 if limit.resting else wishes[step % len(wishes)]
        limit.account(step_s, duty)
        lit_s += duty * step_s
        assert lit_s <= max_duty * (step * step_s + 2) + step_s
        assert not limit.resting or max(wishes) > max_duty


def test_the_leds_come_back_after_their_rest():
    limit = DutyLimit(0.25, window_s=8)
    for elapsed_s, duty, resting in [(1.9, 1, False), (0.2, 1, True), (6, 0, True), (0.5, 0, False)]:
        limit.account(elapsed_s, duty)
        assert limit.resting == resting


@pytest.mark.parametrize(
    "settings",
    [{"banks": [1, 1]}, {"banks": range(9)}, {"driver": "camera", "banks": ["Line1"], "strobe": "Line2"}],
)
def test_impossible_wiring_is_refused(settings):
    with pytest.raises(ValidationError):
        LightsConfig(**settings)
