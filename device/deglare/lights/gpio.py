"""Banks selected by the Jetson's GPIO lines; high selects."""

from deglare.config.lights import LightsConfig
from deglare.lights.protocol import LightsError


class GpioLines:
    """Takes the banks' lines, and drives them low from that moment."""

    def __init__(self, config: LightsConfig) -> None:
        try:
            import gpiod
        except ImportError as error:
            raise LightsError("GPIO lights need gpiod: pip install 'deglare[kiosk]'") from error
        self._lines = config.banks
        self._levels = (gpiod.line.Value.INACTIVE, gpiod.line.Value.ACTIVE)
        low = gpiod.LineSettings(direction=gpiod.line.Direction.OUTPUT, output_value=self._levels[0])
        try:
            self._request = gpiod.request_lines(str(config.chip), {self._lines: low}, consumer="deglare")
        except (OSError, ValueError) as error:
            raise LightsError(
                f"cannot take lines {list(self._lines)} of {config.chip} ({error}): compare lights.banks and "
                "lights.chip with `gpioinfo`, and check that this user may open the chip"
            ) from error

    def select(self, banks: tuple[int, ...]) -> None:
        self._request.set_values({line: self._levels[bank in banks] for bank, line in enumerate(self._lines)})

    def close(self) -> None:
        self.select(())
        self._request.release()


def uses_gpio(config: LightsConfig) -> bool:
    return config.driver == "gpio" and bool(config.banks)


def switch_off(config: LightsConfig) -> None:
    """For after a crash: a line keeps its level when its owner dies."""
    if uses_gpio(config):
        GpioLines(config).close()
