"""The LED banks, and what the sensor makes of their light."""

import numpy as np

from deglare.calibration import load_calibration
from deglare.camera.metering import paper_level, sample
from deglare.errors import CameraError, ConfigError
from deglare.tools.doctor.subject import Kiosk, Skipped
from deglare.tools.measure import shares

_LINEARITY_TOLERANCE = 0.12


def banks(kiosk: Kiosk) -> str:
    camera = kiosk.working()
    if not (banks := range(camera.banks)):
        raise Skipped("none are configured")
    _, exposure_us = kiosk.all_lit()
    frames = kiosk.expose([(lit, exposure_us) for lit in [(), *zip(banks)]])
    dark, *lit = (float(shares(frame).mean()) for frame in frames)
    gains = [level - dark for level in lit]
    least = max(0.002, 0.03 * dark, 0.1 * max(gains))
    if min(gains) < -least:
        raise CameraError("the picture is brighter with the LEDs off: flip lights.line_inverter")
    if dead := [str(bank) for bank in banks if gains[bank] < least]:
        gpio = kiosk.config.lights.driver == "gpio"
        raise CameraError(
            f"no light from bank {', '.join(dead)} (counted from 0): check its supply and wiring"
            + (", and the pinmux, without which a GPIO write does nothing" if gpio else "")
            + ("; if all are dark, try flipping lights.line_inverter" if len(dead) == len(banks) else "")
        )
    return "each adds light: " + ", ".join(f"{gain:.1%}" for gain in gains)


def brightness(kiosk: Kiosk) -> str:
    frame = kiosk.sequence.frames[0]
    level = paper_level(sample(frame.pixels))
    if level > 0.95:
        raise CameraError("overexposed: close the aperture, or shorten camera.exposure_us")
    if level < 0.2:
        raise Skipped(f"only {level:.0%}: lay down white paper; if that is it, open the aperture")
    return f"paper at {level:.0%} of full scale" + (
        f" in {frame.exposure_us:.0f} µs" if frame.exposure_us else ""
    )


def linearity(kiosk: Kiosk) -> str:
    """Halving the exposure must halve the step in brightness, whatever the black level is."""
    every, longest_us = kiosk.all_lit()
    frames = kiosk.expose([(every, longest_us / part) for part in (1, 2, 4)])
    times = [frame.exposure_us or 0 for frame in frames]
    images = [shares(frame)[::3, ::3] for frame in frames]
    usable = (images[0] > 0.2) & (images[0] < 0.9)
    if not all(times):
        raise Skipped("the camera's exposure cannot be set")
    if usable.mean() < 0.02:
        raise Skipped("too dark or too bright to tell: lay down white paper")
    slopes = np.diff([image[usable].mean() for image in images]) / np.diff(times)
    if not abs(slopes[0] - slopes[1]) <= _LINEARITY_TOLERANCE * abs(slopes[1]) or slopes[1] <= 0:
        raise CameraError(
            "brightness does not follow exposure: shade the platen from flickering lamps, and turn off "
            "any gamma or tone curve in the vendor's viewer"
        )
    return f"within {abs(slopes[0] / slopes[1] - 1):.1%}"


def calibration(kiosk: Kiosk) -> str:
    if not (calibration := load_calibration(kiosk.config.device.calibration_file)):
        raise Skipped("none yet: `deglare calibrate` improves captures and gives their dpi")
    if kiosk.report.camera and calibration.shape != kiosk.report.camera.shape:
        raise ConfigError("it is for frames of another size: run `deglare calibrate` again")
    return str(kiosk.config.device.calibration_file)
