"""A sequence is quick, and cancels the flicker of lamps on the mains."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.camera.mains import Mains
from deglare.frames import Frame
from deglare.sensor import SENSOR_SHAPE
from tests.camera.helpers import next_frame
from tests.support.mosquitto import wait_for
from tests.support.virtual_camera import Count, Knob, Wiring
from tests.support.virtual_camera.state import READOUT_US

FOUR_BANKS = {"wiring": Wiring.GPIO_STROBED, "banks": 4}


def overlaps(frames):
    """Whether each exposure began before the frame ahead of it had been read out."""
    ends_us = 1e6 * np.array([frame.exposed_at for frame in frames])
    gaps_us = np.diff(ends_us) - [frame.exposure_us for frame in frames[1:]]
    return bool(((gaps_us > 0) & (gaps_us < READOUT_US)).all())


@pytest.mark.parametrize(("knob", "value"), [("REARM_US", 0), ("STAMPS_START", 1), ("REARM_US", 2500)])
def test_frames_are_exposed_during_each_others_readout(virtual, connect, knob, value):
    blackfly = virtual(**FOUR_BANKS)
    blackfly[Knob[knob]] = value
    camera = connect(blackfly, exposure_us=4000)
    next_frame(camera)
    wait_for(lambda: overlaps(camera.sequence().frames), "a sequence with no pause and no retake")


@pytest.mark.parametrize(("mains_hz", "exposure_us"), [(50, 5000), (60, 4000), (50, 2000)])
def test_the_dark_and_bank_frames_hold_equal_shares_of_a_flickering_lamp(
    virtual, connect, mains_hz, exposure_us
):
    """The first two get whole pulses of the lamp. The last is too short for that, and is timed."""
    blackfly = virtual(**FOUR_BANKS)
    left = np.arange(blackfly.shape[1]) < blackfly.shape[1] // 2
    blackfly.show(400 / exposure_us, [800 / exposure_us * left] * 4)
    blackfly[Knob.MAINS_HZ] = mains_hz
    camera = connect(blackfly, exposure_us=exposure_us)
    wait_for(lambda: camera.report().mains_hz == mains_hz, "the mains' frequency")

    def steady():
        room = [frame.pixels[:, ~left].mean() for frame in camera.sequence().frames[1:]]
        return np.ptp(room) < 0.06 * np.mean(room)

    if exposure_us > 2000:
        assert all(steady() for _ in range(3))
    else:
        wait_for(lambda: steady() and steady(), "two sequences that the machine did not hold up")


@given(st.sampled_from([None, 50, 60]), st.floats(0, 1), st.floats(-0.1, 0.1), st.integers(0, 1000))
def test_the_mains_are_told_from_noise_and_movement(mains_hz, phase, error_hz, seed):
    random, mains = np.random.default_rng(seed), Mains(None)
    times = 1000 + np.arange(100) / 75
    levels = 100 + random.normal(0, 0.1, times.size)
    if mains_hz:
        levels += 2 * np.sin(2 * np.pi * (2 * (mains_hz + error_hz) * times + phase))
    else:
        levels += np.cumsum(random.normal(0, 2, times.size))
    for time, level in zip(times, levels, strict=True):
        mains.watch(Frame(np.full((4, 4), 256 * level, np.uint16), (), 4000, exposed_at=time))
    assert mains.hz == mains_hz


@pytest.mark.acceptance
@pytest.mark.parametrize(("chunks", "mains_hz"), [(True, None), (False, None), (True, 50), (True, 60)])
def test_a_four_bank_sequence_spans_100_ms(virtual, connect, chunks, mains_hz):
    blackfly = virtual(shape=SENSOR_SHAPE, **FOUR_BANKS)
    blackfly.show(3 / 256, [33 / 256] * 4)  # With this much room light, a bank needs 15 ms.
    camera = connect(blackfly, exposure_us=4000, chunks=chunks, mains_hz=mains_hz)
    spans_ms = []
    for _ in range(21):
        next_frame(camera)
        frames = camera.sequence().frames
        spans_ms.append(1000 * np.ptp([frame.exposed_at for frame in frames]))
    print(
        f"\nchunks {chunks}, mains {mains_hz}: {[round(f.exposure_us / 1000, 1) for f in frames]} ms; "
        f"first to last frame {np.median(spans_ms):.1f} ms (median of 21; least {min(spans_ms):.1f}), "
        f"{blackfly[Count.EARLY_TRIGGERS]} early triggers"
    )
    assert np.median(spans_ms) <= 100
