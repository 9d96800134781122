"""Live frames giving way to a capture, on a clock that the test moves."""

from types import SimpleNamespace

import numpy as np
import pytest

from deglare.daemon import live
from deglare.frames import Frame
from deglare.sensor import Sensor

STEP_S = 0.002


class Rig:
    """The clock, the back end and the encoder."""

    depth, is_connected = 1, True

    def __init__(self, frame_s):
        self.now, self.frame_s, self.published = 100.0, frame_s, []
        self.stream = live.LiveStream(1000, SimpleNamespace(backend=self), self)

    def monotonic(self):
        return self.now

    def submit(self, image):
        self.image = image

    def collect(self):
        self.now += self.frame_s
        return self.image

    def offer(self, _):
        self.published.append(self.now)

    def run(self, seconds, capturing=False):
        """The gaps between the frames that were published."""
        self.published, end = self.published[-1:], self.now + seconds
        while self.now < end:
            self.now += STEP_S
            if capturing:
                self.stream.give_way()
            self.stream.submit(Frame(np.zeros((2, 2), np.uint8), exposed_at=self.now), Sensor("mono"), None)
        return np.diff(self.published)


@pytest.mark.parametrize("frame_s", [0.01, 0.04, 0.2])
def test_frames_rest_during_a_capture_and_its_delivery(frame_s, monkeypatch):
    rig = Rig(frame_s)
    monkeypatch.setattr(live, "time", rig)
    assert rig.run(40 * frame_s) == pytest.approx(frame_s + STEP_S)

    rest_s = min(live.SPARING_FRAMES * frame_s, live.LONGEST_SPARING_S)
    rig.frame_s *= 2  # the capture slows them, which must not lengthen the rest
    assert rig.run(2, capturing=True) == pytest.approx(rest_s + rig.frame_s, abs=2 * STEP_S)

    while not rig.run(STEP_S / 2, capturing=True).size:
        pass
    rig.stream.give_way()
    first, *later = rig.run(2)
    assert first == pytest.approx(min(rest_s, live.DELIVERY_S) + rig.frame_s, abs=2 * STEP_S)
    assert later == pytest.approx([rig.frame_s + STEP_S] * len(later))
