"""The two ways to wire the banks."""

from deglare.config.lights import LightsConfig
from deglare.lights.gpio import GpioLines
from deglare.lights.protocol import Drive, Outputs, Switch


def _drive(lit: bool, strobed: bool) -> Drive:
    return ("strobe" if strobed else "steady") if lit else "off"


class GpioSwitch:
    """A GPIO line selects each bank, and one camera output, if wired, gates them all."""

    def __init__(self, lines: GpioLines, outputs: Outputs, gate: str | None) -> None:
        self._lines, self._outputs, self._gate = lines, outputs, gate

    def light(self, banks: tuple[int, ...], strobed: bool) -> None:
        self._lines.select(banks)  # First, since it still works once the camera is gone.
        if self._gate:
            self._outputs.drive(self._gate, _drive(bool(banks), strobed))


class CameraSwitch:
    """Each bank has a camera output to itself."""

    def __init__(self, outputs: Outputs, lines: list[str]) -> None:
        self._outputs, self._lines = outputs, lines

    def light(self, banks: tuple[int, ...], strobed: bool) -> None:
        for bank, line in enumerate(self._lines):
            self._outputs.drive(line, _drive(bank in banks, strobed))


def camera_lines(config: LightsConfig) -> list[str]:
    """The camera outputs that this wiring uses. With any, the LEDs can be strobed."""
    if config.driver == "camera":
        return [str(line) for line in config.banks]
    return [config.strobe] if config.strobe else []


def make_switch(config: LightsConfig, gpio: GpioLines | None, outputs: Outputs) -> Switch:
    return GpioSwitch(gpio, outputs, config.strobe) if gpio else CameraSwitch(outputs, camera_lines(config))
