"""What had to be assumed of a real camera and its lights, tried on the one that is there."""

import time

import cv2
import numpy as np

from deglare.errors import CameraError
from deglare.frames import Floats
from deglare.tools.doctor.subject import Kiosk, Skipped
from deglare.tools.measure import shares

_PLACES = ("top left", "top right", "bottom left", "bottom right")
_BLOCK = 8
_POLARIZED = 0.08
"""The spread of a cell's pixels, as a share of full scale, from which light counts as polarized."""
_FEWEST_BLOCKS = 8
_UNPAIRED = 0.35
_RATE_WAIT_S = 20
_LEAST_RATE = 0.85
_SHIFT_FRAMES, _SHIFT_ROUNDS = 10, 3
_SHIFTS = ((1, 0), (-1, 0), (0, 1), (0, -1))
_MOST_DELAY = 0.1
_MOST_AFTERGLOW = 0.02
_LEAST_LIGHT = 0.05


def formats(kiosk: Kiosk) -> str:
    camera, pixels = kiosk.working(), kiosk.sequence.frames[0].pixels
    if camera.pixel_bytes == 2 and pixels.max() <= 4095 and (pixels & 15).any():
        raise CameraError(
            f"{camera.pixel_format} seems to keep its 12 bits at the bottom: set camera.bits = 8"
        )
    offered = " ".join(camera.formats)
    return f"{camera.pixel_format} arrives, from {pixels.min()} to {pixels.max()}; offered: {offered}"


def angle_layout(kiosk: Kiosk) -> str:
    """Under any light, the pixels at 0° and 90° add up to those at 45° and 135°."""
    sensor, (every, exposure_us) = kiosk.working().sensor, kiosk.all_lit()
    frames = kiosk.expose([(every, exposure_us / part) for part in (1, 4, 16)])
    cells = np.concatenate([_polarized_cells(shares(frame)) for frame in frames])
    if len(cells) < _FEWEST_BLOCKS:
        raise Skipped("no polarized glare is in view: bow a glossy sheet so that it mirrors a bank")
    if sensor.kind == "mono":
        raise CameraError('this sensor has polarizers: set camera.sensor = "polarized"')
    excess = [np.abs(2 * (cells[:, 0] + cells[:, other]) - cells.sum(1)).mean() for other in (1, 2, 3)]
    crossed = sensor.layout.index((sensor.layout[0] + 90) % 180)
    if excess[crossed - 1] > _UNPAIRED * max(excess):
        raise CameraError(
            f"the pixel crossed with a cell's top left one is the {_PLACES[1 + int(np.argmin(excess))]}, "
            f"not the {_PLACES[crossed]}: correct camera.layout"
        )
    darkest = int(cells.mean(0).argmin())
    return (
        f"crossed pixels pair up as camera.layout says; glare is darkest at the {_PLACES[darkest]} "
        f"({sensor.layout[darkest]}°), which should be across the banks' polarizers"
    )


def frame_rate(kiosk: Kiosk) -> str:
    camera, deadline = kiosk.working(), time.monotonic() + _RATE_WAIT_S
    while not (report := kiosk.rig.report()).fps:
        if time.monotonic() > deadline:
            raise Skipped("no live frames flow: resume the kiosk")
        time.sleep(0.2)
    expected = min(camera.fps, 1e6 / (report.exposure_us or 1))
    if kiosk.config.camera.trigger == "software":
        expected = min(expected, 1 / (camera.readout_s + (report.exposure_us or 0) / 1e6))
    if report.fps < _LEAST_RATE * expected:
        raise CameraError(
            f"{report.fps:.1f} of {expected:.1f} frames a second arrive: check the cable, "
            "and what else keeps the processor busy"
        )
    return f"{report.fps:.1f} of {expected:.1f} frames a second arrive"


def sequence_time(kiosk: Kiosk) -> str:
    kiosk.all_lit()  # The first sequence learns how the camera dates its frames.
    frames, report = kiosk.rig.ask("sequence").frames, kiosk.rig.report()
    overlapped = kiosk.working().can_overlap and report.stamps_end is not None
    return (
        f"{len(frames)} frames in {1000 * np.ptp([frame.exposed_at for frame in frames]):.0f} ms, "
        + ("overlapped" if overlapped else "one by one")
        + (f", cancelling {report.mains_hz} Hz flicker" if report.mains_hz else "")
    )


def row_shifts(kiosk: Kiosk) -> str:
    """A frame that is out by a row or a column has every polarizer's angle wrong."""
    first, shifted = shares(kiosk.sequence.frames[0]), 0
    for _ in range(_SHIFT_ROUNDS):
        for frame in map(shares, kiosk.expose([kiosk.all_lit()] * _SHIFT_FRAMES)):
            in_place, moved = _misfit(first, frame, 0, 0), min(_misfit(first, frame, *by) for by in _SHIFTS)
            if max(in_place, moved) <= 1.2 * min(in_place, moved):
                raise Skipped("nothing in view would show one: lay down a printed page, and keep it still")
            shifted += moved < in_place
    if shifted:
        raise CameraError(
            f"{shifted} of {_SHIFT_ROUNDS * _SHIFT_FRAMES} triggered frames are a row or a column off: "
            "update the camera's firmware, and report this"
        )
    return f"none in {_SHIFT_ROUNDS * _SHIFT_FRAMES} triggered frames"


def strobe_timing(kiosk: Kiosk) -> str:
    """LEDs that start late give too little to a short exposure. Those that stop late light the next frame."""
    every, long_us = kiosk.all_lit()
    if not every:
        raise Skipped("no banks are configured")
    shots = [(every, long_us), ((), long_us), ((), long_us), (every, long_us / 4), ((), long_us / 4)]
    frames = kiosk.expose(shots)
    usable = shares(frames[0]) < 0.9
    lit, after, dark, short, short_dark = (float(np.mean(shares(f) * usable)) for f in frames)
    long_light, short_light = lit - dark, short - short_dark
    if long_light - short_light < _LEAST_LIGHT:
        raise Skipped("too little light to tell: lay down white paper")
    delay_us = long_us - long_light / (long_light - short_light) * 0.75 * long_us
    afterglow = (after - dark) / long_light
    found = f"the LEDs start {round(delay_us)} µs into an exposure, and leave {afterglow:.1%} in the next"
    if abs(delay_us) > _MOST_DELAY * long_us or afterglow > _MOST_AFTERGLOW:
        raise CameraError(f"{found}: shade the platen from lamps; if that is not it, use faster LED drivers")
    return found


def _polarized_cells(image: Floats) -> np.ndarray:
    """(blocks, 4): the mean cell of each block that is polarized and not clipped."""
    rows, columns = (side // (2 * _BLOCK) for side in image.shape)
    blocks = image[: rows * 2 * _BLOCK, : columns * 2 * _BLOCK].reshape(rows, _BLOCK, 2, columns, _BLOCK, 2)
    cells = blocks.mean((1, 4)).transpose(0, 2, 1, 3).reshape(-1, 4)
    return cells[(blocks.max((1, 2, 4, 5)).ravel() < 0.98) & (np.ptp(cells, axis=1) > _POLARIZED)]


def _misfit(first: Floats, frame: Floats, down: int, right: int) -> float:
    height, width = first.shape
    moved = frame[1 + down : height - 1 + down, 1 + right : width - 1 + right]
    return cv2.norm(first[1:-1, 1:-1], moved, cv2.NORM_L2SQR)
