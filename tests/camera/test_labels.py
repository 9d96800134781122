"""Each frame carries the light and the exposure that it really had."""

import pytest

from deglare.errors import CameraError
from tests.camera.helpers import agrees_with_its_label, next_frame, stripes
from tests.support.virtual_camera import Count, Fault, Knob, Wiring

OLD_CAMERA = ("TimestampLatch", "ChunkModeActive")


def run_sequences(blackfly, camera, count):
    """How many were mislabelled, and how many did not complete."""
    every = tuple(range(blackfly.banks))
    wrong = failed = 0
    for _ in range(count):
        live = next_frame(camera)
        try:
            frames = camera.sequence().frames
        except CameraError:
            failed += 1
            continue
        assert [frame.lights for frame in frames] == [every, (), *zip(every)][: 2 if every == (0,) else None]
        wrong += not all(agrees_with_its_label(frame, blackfly.banks) for frame in (live, *frames))
    return wrong, failed


@pytest.mark.parametrize(
    ("rig", "trigger"),
    [
        ({"wiring": Wiring.GPIO_STROBED, "banks": 4}, "free"),
        ({"wiring": Wiring.GPIO, "banks": 8}, "software"),
        ({"wiring": Wiring.GPIO, "banks": 1, "without": (*OLD_CAMERA, "TriggerSource")}, "free"),
        ({"wiring": Wiring.CAMERA, "without": OLD_CAMERA}, "free"),
    ],
)
def test_labels_survive_lost_and_late_frames(virtual, connect, rig, trigger):
    blackfly = virtual(**rig)
    stripes(blackfly)
    blackfly[Knob.LOSE_PERMILLE], blackfly[Knob.LATE_PERMILLE] = 80, 40
    camera = connect(blackfly, exposure_us=2000, trigger=trigger)
    assert run_sequences(blackfly, camera, 4) == (0, 0)
    assert blackfly[Count.LOST] > 0


@pytest.mark.parametrize(
    "habits", ["", "STAMPS_START", "HOLDS_TRIGGERS EXPOSURE_LAG PADS_CHUNKS", "HOLDS_TRIGGERS STAMPS_START"]
)
def test_labels_survive_triggers_that_act_late(virtual, connect, habits):
    blackfly = virtual(wiring=Wiring.GPIO, banks=4)
    stripes(blackfly)
    for habit in habits.split():
        blackfly[Knob[habit]] = True
    blackfly[Knob.SLOW_PERMILLE] = 250
    assert run_sequences(blackfly, connect(blackfly, exposure_us=2000), 6) == (0, 0)


@pytest.mark.parametrize("without", [(), ("ChunkModeActive",), OLD_CAMERA])
def test_a_frame_with_the_last_exposure_is_taken_again(virtual, connect, without):
    blackfly = virtual(without=without)
    stripes(blackfly)
    blackfly[Knob.EXPOSURE_LAG] = True
    camera = connect(blackfly, exposure_us=2000)
    next_frame(camera)
    frames = camera.expose([((0,), 1000), ((1,), 8000), ((0, 1), 500)]).frames
    assert [frame.exposure_us for frame in frames] == [1000, 8000, 500]
    assert all(agrees_with_its_label(frame, 2) for frame in frames)


@pytest.mark.parametrize("trigger", ["free", "software"])
def test_live_frames_without_chunks_keep_their_exposure_while_it_adapts(virtual, connect, trigger):
    blackfly = virtual()
    blackfly[Knob.EXPOSURE_LAG] = blackfly[Knob.PADS_CHUNKS] = True
    blackfly.show(0.25)
    camera, levels = connect(blackfly, trigger=trigger, fps=10), []

    def adapted(frame):
        levels.append(frame.pixels.mean() / 256 * 4000 / frame.exposure_us)
        return frame.exposure_us > 8000

    next_frame(camera, adapted)
    assert levels == pytest.approx([0.25] * len(levels), abs=0.01)


def test_no_lit_frame_outlasts_the_on_time_limit(virtual, connect):
    blackfly = virtual()
    blackfly[Knob.ON_TIME_US] = 100_000
    blackfly.show(0, [0.01, 0.01])
    camera = connect(blackfly, exposure_us=80_000)
    next_frame(camera)
    for frame in camera.sequence().frames:
        expected = 2.56 * len(frame.lights) * frame.exposure_us / 4000
        assert frame.pixels.mean() == pytest.approx(expected, abs=1.5)
    assert camera.expose([((), 150_000)]).frames
    with pytest.raises(CameraError, match="on_time_limit_ms"):
        camera.expose([((0,), 150_000)])


def test_a_sequence_that_gets_no_frames_ends_in_the_dark(virtual, connect):
    blackfly = virtual(wiring=Wiring.GPIO)
    camera = connect(blackfly)
    next_frame(camera)
    camera.set_paused(True)
    blackfly.fault = Fault.INCOMPLETE
    with pytest.raises(CameraError, match="USB 3 cable"):
        camera.sequence()
    assert blackfly.lit() == ()


@pytest.mark.faults
@pytest.mark.timeout(3600)
def test_a_thousand_sequences_with_lost_frames(virtual, connect):
    blackfly = virtual(wiring=Wiring.GPIO_STROBED, banks=4)
    stripes(blackfly)
    blackfly[Knob.LOSE_PERMILLE], blackfly[Knob.LATE_PERMILLE] = 100, 20
    wrong, failed = run_sequences(blackfly, connect(blackfly, exposure_us=2000), 1000)
    print(f"\n1000 sequences, {blackfly[Count.LOST]} frames lost: {wrong} mislabelled, {failed} incomplete")
    assert wrong == 0 and failed <= 10
