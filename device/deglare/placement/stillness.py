"""For how long the scene has been at rest, and whether it has changed since it was last examined."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

from deglare.config.daemon import CaptureConfig
from deglare.placement.thumbnail import Thumbnail

_AT_REST_S = 0.1
_FINE_CHECK_EVERY_S = 0.2
_METERING_S = 0.7
"""How much longer an overexposed scene waits. The bare platen left the camera at its longest exposure."""


@dataclass
class _Rest:
    """A stretch of time in which at most `share` of the frame has moved by over `reach` coarse pixels."""

    reach: int
    share: float
    scene: Thumbnail | None = None
    since: float = math.inf

    def holds(self, scene: Thumbnail) -> bool:
        return self.scene is not None and self.scene.moved(scene, self.reach) <= self.share

    def update(self, scene: Thumbnail, now: float) -> None:
        if not self.holds(scene):
            self.scene, self.since = scene, now


class Stillness:
    """A document that lies is `still`. One that is held wavers, and is only `calm`."""

    def __init__(self, config: CaptureConfig) -> None:
        self._config = config
        self._still, self._calm = _Rest(reach=1, share=0.002), _Rest(reach=3, share=0.01)
        self._now = self._examined_at = self._checked_at = -math.inf
        self._examined: Thumbnail | None = None
        self._checked: Thumbnail | None = None
        self._latest: deque[Thumbnail] = deque(maxlen=3)

    def update(self, scene: Thumbnail, now: float) -> None:
        self._now = now
        self._latest.append(scene)
        self._still.update(scene, now)
        if self._still.since == now or self._calm.scene is None:
            self._calm.update(scene, now)
        if self._examined and self._is_still and now - self._checked_at >= _FINE_CHECK_EVERY_S:
            # One entry can change with no movement seen. What changes all the time, as tremor does, is none.
            if not self._examined.matches(scene) and self._checked and self._checked.matches(scene):
                self._examined = None
            self._checked, self._checked_at = scene, now

    def examined(self, scene: Thumbnail) -> None:
        self._examined, self._examined_at = scene, self._now
        self._checked, self._checked_at = scene, self._now

    def restart(self) -> None:
        """The scene must come to rest anew."""
        self._still.scene = self._calm.scene = self._examined = None
        self._still.since = self._calm.since = math.inf

    @property
    def scene(self) -> Thumbnail | None:
        """As it was when it came to rest; None while it moves."""
        return self._still.scene if self._now - self._still.since >= _AT_REST_S else None

    @property
    def is_ready(self) -> bool:
        """It has rested for long enough to be captured."""
        rested_s = self._now - min(self._calm.since, self._still.since)
        if rested_s < self._config.still_s + _METERING_S and self._latest and self._latest[-1].is_overexposed:
            return False
        if rested_s >= self._config.still_s + self._config.hand_wait_s:
            return True
        return self._is_still and not (self._still.scene and self._still.scene.has_hand)

    @property
    def is_examined(self) -> bool:
        rested_anew = self._is_still and self._still.since > self._examined_at
        return self._examined is not None and self._calm.since <= self._examined_at and not rested_anew

    @property
    def quivers(self) -> bool:
        """Tremor or flicker makes each frame differ a little from the last. A swap does so only once."""
        return len(self._latest) == 3 and not any(one.matches(other) for one, other in pairwise(self._latest))

    def has_moved_to(self, scene: Thumbnail) -> bool:
        """Whether a frame that was taken after the last live one shows the scene on the move."""
        return not (self._still.holds(scene) or self._calm.holds(scene))

    def differs(self, before: Thumbnail, after: Thumbnail) -> bool:
        return before.moved(after, self._still.reach) > self._still.share

    @property
    def _is_still(self) -> bool:
        return self._now - self._still.since >= self._config.still_s
