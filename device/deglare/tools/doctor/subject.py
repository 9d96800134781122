"""The installation that is examined, and what a check may say of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from deglare.camera.ipc import CameraInfo, Report, Shot
from deglare.config import Config
from deglare.control.wire import Fields
from deglare.errors import DeglareError
from deglare.frames import Frame, FrameSequence
from deglare.tools.rig import Rig


class Skipped(Exception):
    """This check cannot be made, or does not apply."""


@dataclass(frozen=True)
class Finding:
    name: str
    outcome: Literal["ok", "failed", "skipped"]
    detail: str


@dataclass
class Kiosk:
    config: Config
    rig: Rig

    @cached_property
    def report(self) -> Report:
        return self.rig.report()

    @cached_property
    def sequence(self) -> FrameSequence:
        self.working()
        return self.rig.ask("sequence")

    def working(self) -> CameraInfo:
        if not (self.report.flowing and self.report.camera):
            raise Skipped("needs a working camera")
        return self.report.camera

    def all_lit(self) -> Shot:
        """Every bank, at the exposure that suits the paper."""
        exposure_us = self.sequence.frames[0].exposure_us or self.report.exposure_us or 0
        return tuple(range(self.working().banks)), exposure_us

    def expose(self, shots: list[Shot]) -> tuple[Frame, ...]:
        return self.rig.ask("expose", shots=shots).frames

    def status_without(self, error: type[DeglareError], *codes: str) -> Fields:
        """The daemon's status, unless it has one of these faults."""
        status = self.rig.ask("status")
        if messages := [fault["message"] for fault in status["faults"] if fault["code"] in codes]:
            raise error(messages[0])
        return status


Check = Callable[[Kiosk], str]
"""Returns what it found, or raises Skipped, or a DeglareError that names cause and cure."""
