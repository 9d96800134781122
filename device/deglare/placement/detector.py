"""Following what is on the platen, from one placement to the next.

Each live frame costs only a thumbnail. The print is compared once each time that the scene comes to rest.
"""

import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from deglare.calibration import Calibration
from deglare.config.daemon import CaptureConfig
from deglare.frames import Frame, FrameSequence
from deglare.mqtt.messages import Platen
from deglare.placement.comparison import Likeness
from deglare.placement.stillness import Stillness
from deglare.placement.survey import Survey
from deglare.placement.thumbnail import Thumbnail
from deglare.sensor import Sensor

_LOOK_EVERY_S = 0.04
_GONE_S = 0.15
"""For so long a bare platen is a removal, even if the next document is already on its way."""


@dataclass(eq=False)
class Placement:
    """One document's stay on the platen."""

    reference: Survey
    """What later scenes are compared with: the last sequence that was captured, or else the first frame."""
    known: Thumbnail
    """A scene that is known to show this document."""
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    moved: bool = False
    """It, or a hand on it, has come to rest elsewhere than in `reference`."""
    doubted: bool = False
    """Glare hides enough for this to be another copy of the form. A sequence would tell."""


class PlacementDetector:
    def __init__(
        self,
        config: CaptureConfig,
        calibration: Calibration | None = None,
        run: Callable[[Callable[[], Likeness]], Likeness] = lambda comparison: comparison(),
    ) -> None:
        """`run` carries out a comparison of two views, which takes as long as several frames."""
        self.calibration, self._run = calibration, run
        self.placement: Placement | None = None
        self.platen: Platen | None = None
        self._automatic, self._stillness = config.automatic, Stillness(config)
        self._looked_at = self._occupied_at = -math.inf
        self._bare_looks = 0
        self._in_view = False

    @property
    def is_settled(self) -> bool:
        """The placement's document is in view and at rest, so that a sequence is worth taking."""
        return self._in_view and self._stillness.is_ready and self._stillness.is_examined

    def would_look(self, exposed_at: float) -> bool:
        """Frames that follow closely on the last look are passed over."""
        return not 0 <= exposed_at - self._looked_at < _LOOK_EVERY_S

    def update(self, frame: Frame, sensor: Sensor) -> None:
        """Take a raw live frame, timed by its `exposed_at`."""
        now = frame.exposed_at
        if not self.would_look(now):
            return
        self._looked_at = now
        scene = Thumbnail(frame, sensor, self.calibration)
        self._stillness.update(scene, now)
        if scene.is_bare:
            self._bare_looks += 1
            if self._bare_looks > 1 and now - self._occupied_at >= _GONE_S:
                self.placement = None
            self.platen, self._in_view = "empty", False
            self._stillness.restart()
            return
        self._occupied_at, self._bare_looks = now, 0
        if self._stillness.is_ready and not self._stillness.is_examined:
            self._stillness.examined(scene)
            dpi = self.calibration.dpi if self.calibration else None
            self._examine(Survey(FrameSequence((frame,), sensor, dpi, None, self.calibration), scene))
        self.platen = self._describe(self._stillness.scene)

    def identify(self, survey: Survey, carefully: bool) -> Placement | None:
        """The placement that a sequence shows. It becomes the present one, and so may begin or end one.

        Unless `carefully`, a settled scene that only quivers, as a held page does, is not compared again.
        """
        certain = self.placement and not (carefully or self.placement.doubted) and self.is_settled
        if certain and self._stillness.quivers and not self.shows_movement(survey):
            return self.placement
        return self._examine(survey)

    def keep(self, survey: Survey) -> None:
        """The sequence that was just identified is to be captured."""
        if self.placement and self._in_view:
            self.placement.reference, self.placement.known = survey, survey.thumbnail
            self.placement.moved = self.placement.doubted = False

    def shows_movement(self, survey: Survey) -> bool:
        """Whether the scene began to move between the last live frame and this sequence."""
        return self._stillness.has_moved_to(survey.thumbnail)

    def wait_anew(self) -> None:
        """The scene is not settled until it has come to rest again."""
        self._stillness.restart()

    def _examine(self, survey: Survey) -> Placement | None:
        scene, placement = survey.thumbnail, self.placement
        self._in_view = survey.has_document
        if not self._in_view:
            if not scene.has_hand:  # a hand can hide all of a card
                self.placement = None
            return None
        if placement and (placement.doubted or not placement.known.matches(scene)):
            # A sequence is taken unasked only with automatic capture.
            likeness = self._run(partial(survey.likeness, placement.reference, final=not self._automatic))
            placement.doubted = likeness == "glare"
            placement = None if likeness == "different" else placement
        if placement is None:
            placement = self.placement = Placement(survey, scene)
        placement.moved = self._stillness.differs(placement.reference.thumbnail, scene)
        if not placement.doubted and not scene.has_hand:
            placement.known = scene
        return placement

    def _describe(self, resting: Thumbnail | None) -> Platen:
        if resting is None:
            return "moving"
        if resting.has_hand:
            return "hand"
        return "empty" if self._stillness.is_examined and not self._in_view else "still"
