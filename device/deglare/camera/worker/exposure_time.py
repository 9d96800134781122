"""The sensor's exposure time. A change may reach the sensor one frame late."""

from dataclasses import dataclass

from deglare.camera.worker.nodes import Nodes
from deglare.frames import Frame


@dataclass(eq=False)
class Setting:
    """One exposure time, from when it is set until the next."""

    us: float | None
    """As the camera rounded it; None if the camera has no such setting."""
    former_s: float = 0.0
    in_force: bool = False

    @property
    def seconds(self) -> float:
        return (self.us or 0) / 1e6

    @property
    def longest_s(self) -> float:
        """How long the next frame may be exposed for."""
        return self.seconds if self.in_force else max(self.seconds, self.former_s)

    def matches(self, exposure_us: float | None) -> bool:
        """Sensors round an exposure to whole rows."""
        return abs((exposure_us or 0) - (self.us or 0)) <= 20 + 0.02 * (self.us or 0)

    def admits(self, frame: Frame) -> bool:
        """Whether the next frame to be begun under this setting had it. Without chunks the first may not."""
        had = self.matches(frame.exposure_us) if frame.exposure_us else self.in_force or self.us is None
        self.in_force = had or not frame.exposure_us
        return had


class ExposureTime:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._asked_us: float | None = None
        self.setting = Setting(nodes.get("ExposureTime"))

    def set(self, exposure_us: float) -> Setting:
        if exposure_us != self._asked_us:
            self._asked_us = exposure_us
            if (rounded_us := self._nodes.set_nearest("ExposureTime", exposure_us)) != self.setting.us:
                self.setting = Setting(rounded_us, self.setting.longest_s)
        return self.setting
