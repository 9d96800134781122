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


def test_a_frame_with_the_last_exposure_is_taken_again(virtual, connect):
    blackfly = virtual()
    stripes(blackfly)
    blackfly[Knob.EXPOSURE_LAG] = True
    camera = connect(blackfly, exposure_us=2000)
    next_frame(camera)
    frames = camera.expose([((0,), 1000), ((1,), 8000), ((0, 1), 500)]).frames
    assert [frame.exposure_us for frame in frames] == [1000, 8000, 500]
    assert all(agrees_with_its_label(frame, 2) for frame in frames)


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
