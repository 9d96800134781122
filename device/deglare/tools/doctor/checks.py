"""Checks an installation part by part. Each failure names its cure."""

from collections.abc import Iterator

from deglare.errors import DeglareError
from deglare.tools.doctor import camera_checks, light_checks, sandbox, service_checks, trials
from deglare.tools.doctor.subject import Check, Finding, Kiosk, Skipped

CHECKS: dict[str, Check] = {
    "daemon": service_checks.daemon,
    "producer": camera_checks.producer,
    "camera": camera_checks.camera_works,
    "USB speed": camera_checks.usb_speed,
    "usbfs": camera_checks.usbfs,
    "chunks": camera_checks.chunks,
    "clock": camera_checks.clock,
    "banks": light_checks.banks,
    "brightness": light_checks.brightness,
    "linearity": light_checks.linearity,
    "calibration": light_checks.calibration,
    "GPU, model": service_checks.model,
    "GPU clock": service_checks.gpu_clock,
    "broker": service_checks.broker,
}
FIRST_POWER_ON: dict[str, Check] = {
    "formats": trials.formats,
    "angle layout": trials.angle_layout,
    "frame rate": trials.frame_rate,
    "sequence": trials.sequence_time,
    "row shifts": trials.row_shifts,
    "strobe": trials.strobe_timing,
    "sandbox": sandbox.golden_image,
}


def examine(kiosk: Kiosk, checks: dict[str, Check]) -> Iterator[Finding]:
    for name, check in checks.items():
        try:
            yield Finding(name, "ok", check(kiosk))
        except Skipped as reason:
            yield Finding(name, "skipped", str(reason))
        except DeglareError as error:
            yield Finding(name, "failed", str(error))
        except Exception as error:  # Hardware that nobody foresaw is what a report is for.
            yield Finding(name, "failed", f"the check itself broke, which is a bug: {error!r}")
