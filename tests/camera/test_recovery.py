"""The daemon outlasts whatever the camera does, and says what happened."""

import time

import psutil
import pytest

from tests.camera.helpers import camera_processes, daemon_on, next_frame
from tests.support.mosquitto import Listener, Mosquitto, wait_for
from tests.support.virtual_camera import Count, Fault, Knob

CODES = {
    Fault.UNPLUGGED: "no_camera",
    Fault.SILENT: "no_frames",
    Fault.INCOMPLETE: "incomplete_frames",
    Fault.HANG: "camera_hung",
    "lose a frame": "lost_frames",
}


def holdings(pid):
    """What could leak: processes, descriptors and shared memory."""
    daemon = psutil.Process(pid)
    shared = sorted(region.path for region in daemon.memory_maps(grouped=False) if region.perms.endswith("s"))
    return [daemon.num_fds(), shared, [child.num_fds() for child in daemon.children(recursive=True)]]


def fault_run(blackfly, folder, rounds):
    """For each fault, the longest time from its end to the next frame at a subscriber."""

    def named():
        return [fault["code"] for status in listener.json("status")[-1:] for fault in status["faults"]]

    def fresh_frames():
        listener.messages[:] = [each for each in listener.messages if each.topic.endswith("status")][-1:]
        wait_for(lambda: listener.payloads("frame"), "frames")

    slowest_s = dict.fromkeys(CODES, 0.0)
    blackfly.fault = Fault.UNPLUGGED
    with Mosquitto(folder) as broker, Listener(broker.url) as listener:
        with daemon_on(blackfly, folder, broker, fps=20) as kiosk:
            wait_for(lambda: named() == ["no_camera"] and listener.json("status")[-1]["state"] == "waiting")
            assert "waiting for a camera" in kiosk.log
            blackfly.fault = Fault.NONE
            fresh_frames()
            before = holdings(kiosk.process.pid)
            for turn in range(rounds):
                for fault, code in CODES.items():
                    wait_for(lambda: not named(), "the last fault to clear")
                    if isinstance(fault, Fault):
                        blackfly.fault = fault
                    else:
                        blackfly[Knob.LOSE_NEXT] = 1
                    wait_for(lambda code=code: code in named(), code)
                    time.sleep(turn * 0.37)  # So that the fault ends in every phase of the recovery.
                    blackfly.fault, ended = Fault.NONE, time.monotonic()
                    fresh_frames()
                    slowest_s[fault] = max(slowest_s[fault], time.monotonic() - ended)
            wait_for(lambda: holdings(kiosk.process.pid) == before, f"holdings to return to {before}", 20)
            (process,) = camera_processes(kiosk.process.pid)
            assert kiosk.stop() == 0
        assert not process.is_running() and blackfly.lit() == ()
    return slowest_s


def test_each_fault_is_named_and_outlasted(virtual, tmp_path):
    fault_run(virtual(), tmp_path, rounds=1)


@pytest.mark.faults
@pytest.mark.timeout(3600)
def test_each_fault_twenty_times(virtual, tmp_path):
    slowest_s = fault_run(virtual(), tmp_path, rounds=20)
    print("\nlongest time to resume:", {CODES[fault]: f"{took:.1f} s" for fault, took in slowest_s.items()})
    assert max(slowest_s.values()) <= 5


@pytest.mark.faults
def test_a_camera_that_stays_silent_is_reset(virtual, connect):
    blackfly = virtual()
    blackfly.fault = Fault.WEDGED
    next_frame(connect(blackfly))
    assert blackfly[Count.RESETS] == 1 and blackfly[Count.LIGHT_CHANGES] == 1
