from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from deglare.calibration import Bank, Calibration
from deglare.frames import Frame, FrameSequence
from deglare.imaging import alignment, fusion
from deglare.imaging.exposures import Exposures
from deglare.imaging.fusion import training_pairs
from deglare.imaging.mosaic import intensity
from deglare.sensor import Sensor
from tests.document.scenes import HALF, on_page, psnr, scene, sequence

GLOSSY = {"seed": 3, "shape": HALF, "kind": "letter", "film": "wavy"}


def fuse(frames):
    return fusion.fuse(Exposures.of(frames), frames)


def quality(image, choices=GLOSSY):
    """Without the polarizers' pattern, which is the network's to remove."""
    truth = scene(**choices)
    return psnr(intensity(image), intensity(truth.truth()), on_page(image.shape, truth.corners))


def changed(capture, change, which=None):
    frames = [change(f) if which is None or i in which else f for i, f in enumerate(capture.frames)]
    return replace(capture, frames=tuple(frames))


@pytest.mark.parametrize("polarized", [True, False])
@pytest.mark.parametrize("film", ["wavy", "creased"])
def test_glare_goes(film, polarized):
    choices = GLOSSY | {"film": film}
    capture = sequence(**choices, polarized=polarized)
    fused = fuse(capture)
    assert quality(capture.frames[0].pixels, choices) < 30
    assert quality(fused.mosaic, choices) > 40
    assert not fused.moved
    assert not fused.blind.any()


def test_a_ceiling_lamp_is_subtracted():
    choices = GLOSSY | {"ceiling_lamp": True}
    capture = sequence(**choices)
    without_dark = replace(capture, frames=tuple(frame for frame in capture.frames if frame.lights))
    assert quality(fuse(capture).mosaic, choices) > max(38, quality(fuse(without_dark).mosaic, choices) + 3)


@pytest.mark.parametrize(
    "describe",
    [
        lambda c: replace(c, frames=c.frames[::-1]),
        lambda c: replace(c, frames=c.frames[2:]),
        lambda c: changed(c, lambda f: replace(f, exposure_us=None)),
        lambda c: changed(replace(c, frames=c.frames[:1] + c.frames[2:]), lambda f: Frame(f.pixels)),
        lambda c: changed(c, lambda f: replace(f, exposure_us=f.exposure_us / 2, gain_db=6.02), {2, 4}),
        lambda c: changed(
            c, lambda f: replace(f, pixels=scene(**GLOSSY).frame(f.lights, 17000), exposure_us=17000), {3}
        ),
        lambda c: changed(
            replace(c, sensor=Sensor(bits=12, black_level=4080)),
            lambda f: replace(f, pixels=f.pixels.astype(np.uint16) * 241 + 4080),
        ),
    ],
    ids=["reversed", "banks only", "untimed", "undescribed", "gain", "mixed exposures", "16 bits"],
)
def test_however_the_sequence_was_taken(describe):
    fused = fuse(describe(sequence(**GLOSSY)))
    assert not fused.moved
    assert quality(fused.mosaic) > 38


@pytest.mark.parametrize("banks", [1, 2, 6])
def test_any_number_of_banks(banks):
    choices = GLOSSY | {"banks": banks}
    capture = sequence(**choices)
    gain = quality(fuse(capture).mosaic, choices) - quality(capture.frames[0].pixels, choices)
    assert gain > (8 if banks > 1 else -0.1)


def test_overexposed_paper_is_recovered_from_the_banks():
    bright = Frame(scene(**GLOSSY).frame(None, 12000), (0, 1, 2, 3), 12000)
    fused = fuse(changed(sequence(**GLOSSY), lambda _: bright, {0}))
    assert quality(fused.mosaic) > 38


@pytest.mark.parametrize("polarized", [True, False])
def test_calibration_or_polarization_explains_light_that_is_not_smooth(polarized):
    ripples = np.broadcast_to(np.sin(np.arange(HALF[1]) / 25) * 0.25, HALF)
    shades = [1 + ripples, 1 - ripples, 1 + 0 * ripples, 1 + 0 * ripples]
    capture = sequence(**GLOSSY, polarized=polarized)
    frames = [
        replace(
            f, pixels=np.where(f.pixels < 250, f.pixels * shade, 255).clip(0, 255).round().astype(np.uint8)
        )
        for f, shade in zip(capture.frames[2:], shades, strict=True)
    ]
    capture = replace(capture, frames=tuple(frames))
    banks = {
        i: Bank(shading=cv2.resize(np.float32(shade), (77, 4)).tolist()) for i, shade in enumerate(shades)
    }
    calibrated = replace(capture, calibration=Calibration(shape=HALF, banks=banks))
    with_it, without = quality(fuse(calibrated).mosaic), quality(fuse(capture).mosaic)
    # Polarization tells such light from glare. A plain camera needs the calibration for that.
    assert min(with_it, without) > 48 if polarized else with_it > without + 4


@pytest.mark.parametrize(("degrees", "shift"), [(0, (1, 0)), (0, (2.5, -4)), (0.6, (14, 9))])
def test_a_nudge_is_aligned_away(degrees, shift):
    move = cv2.getRotationMatrix2D((600, 500), degrees, 1) + np.c_[np.zeros((2, 2)), shift]

    def nudge(frame):
        return replace(frame, pixels=cv2.warpAffine(frame.pixels, move, HALF[::-1], flags=cv2.INTER_CUBIC))

    fused = fuse(changed(sequence(**GLOSSY), nudge, {4, 5}))
    assert not fused.moved
    assert quality(fused.mosaic) > 38


def hand(frame):
    return replace(frame, pixels=cv2.circle(frame.pixels.copy(), (600, 500), 130, 25, -1))


def bend(frame):
    y, x = np.mgrid[: HALF[0], : HALF[1]].astype(np.float32)
    return replace(
        frame, pixels=cv2.remap(frame.pixels, x + (x / 500) ** 2, y + (x / 600) ** 3, cv2.INTER_NEAREST)
    )


def turn_page(frame):
    return replace(frame, pixels=frame.pixels[::-1, ::-1].copy())


@pytest.mark.parametrize("disturb", [hand, bend, turn_page])
def test_other_movement_gives_one_frame_and_no_ghosts(disturb):
    capture = changed(sequence(**GLOSSY), disturb, {5})
    fused = fuse(capture)
    assert fused.moved
    assert np.array_equal(fused.mosaic, capture.frames[0].pixels)
    assert training_pairs(capture) == []


def test_what_every_frame_clipped_is_blind():
    def sunlit(frame):
        return replace(frame, pixels=cv2.rectangle(frame.pixels.copy(), (500, 400, 80, 40), 255, -1))

    blind = fuse(changed(sequence(**GLOSSY), sunlit)).blind
    assert cv2.boundingRect(blind) == pytest.approx((500, 400, 80, 40), abs=2)


def test_training_targets_have_their_frames_own_light():
    truth, capture = scene(**GLOSSY), sequence(**GLOSSY)
    lit = [frame for frame in capture.frames if frame.lights]
    for frame, pair in zip(lit, training_pairs(capture), strict=True):
        wanted = cv2.blur(truth.diffuse(frame.lights) * frame.exposure_us / 4000, (4, 4))
        assert np.array_equal(pair.frame, frame.pixels)
        assert pair.valid.mean() > 0.99
        assert np.abs(cv2.blur(pair.target, (4, 4)) - wanted)[on_page(HALF, truth.corners)].mean() < 2


def test_a_still_page_is_not_called_moved_when_tracking_is_misled(monkeypatch):
    capture = sequence(1, kind="form", film="wavy")
    monkeypatch.setattr(alignment, "_track", lambda *_: np.array([[1.0, 0, 1.5], [0, 1, 0]]))
    assert not fuse(capture).moved


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 4), st.integers(16, 41), st.integers(16, 41))),
    st.permutations([(0, 1), (), (0,), (1,), None, ()]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_frames_fuse_to_their_own_size(images, lights):
    fused = fuse(
        FrameSequence(tuple(Frame(image, each, 1000) for image, each in zip(images, lights, strict=False)))
    )
    assert fused.mosaic.shape == fused.blind.shape == images.shape[1:]
    assert fused.mosaic.dtype == np.uint8
