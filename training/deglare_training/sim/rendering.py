"""A document lying in the kiosk, from which any frame can be taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from deglare.frames import Floats, Frame, FrameSequence, Grey
from deglare.sensor import Sensor
from deglare_training.sim import sensor
from deglare_training.sim.fields import Shape, resized
from deglare_training.sim.film import Film
from deglare_training.sim.lamps import Lamp
from deglare_training.sim.lens import Flare
from deglare_training.sim.relief import Obstacle, Relief
from deglare_training.sim.sheen import Sheen
from deglare_training.sim.sheet import MM_PER_INCH, Box, Page, box_outline
from deglare_training.sim.unsteady import Mains, Tremor

EXPOSURE_US = 4000.0
"""With every bank lit, this exposure gives white paper the scene's `level`."""
FRAME_GAP_S = 0.0234
"""From one frame of a sequence to the next."""

Lights = Sequence[int] | None
"""The banks that are lit. None means every bank."""


@dataclass(frozen=True)
class Scene:
    seed: int
    page: Page
    homography: np.ndarray
    """From the page's pixels to the frame's."""
    reflectance: Floats
    """The page on its platen, as the lens sees it."""
    film: Film
    banks: list[Lamp]
    room: Lamp
    x: Floats
    y: Floats
    level: float
    emission: Floats | None = None
    """A screen's own light, as Stokes maps."""
    relief: Relief | None = None
    obstacles: tuple[Obstacle, ...] = ()
    sheens: tuple[Sheen, ...] = ()
    hand: NDArray[np.bool_] | None = None
    """True for each pixel that shows a hand."""
    vignetting: float = 0.0
    """The share of the light that the lens loses in the corners."""
    flare: Flare | None = None
    polarizers: sensor.Polarizers = sensor.PERFECT
    mains: Mains | None = None
    tremor: Tremor | None = None

    @property
    def cells(self) -> Shape:
        return self.y.size, self.x.size

    @property
    def shape(self) -> Shape:
        return 2 * self.y.size, 2 * self.x.size

    @property
    def corners(self) -> np.ndarray:
        """(4, 2) in frame pixels, clockwise from the upright page's top left."""
        height, width = self.page.pixels.shape
        return self.outline((0, 0, width, height))

    def outline(self, box: Box) -> np.ndarray:
        """The corners, in the frame, of a box on the page."""
        return box_outline(box, self.homography)

    @property
    def dpi(self) -> float:
        height, width = self.page.pixels.shape
        area = cv2.contourArea(self.corners.astype(np.float32))
        return self.page.dpi * math.sqrt(area / (height * width))

    @property
    def cells_per_mm(self) -> float:
        return self.dpi / MM_PER_INCH / 2

    def _lamps(self, lights: Lights, room: float) -> list[tuple[Lamp, float]]:
        """Each lamp that is lit, with its strength."""
        banks = self.banks if lights is None else [self.banks[bank] for bank in lights]
        return [(self.room, room), *((bank, 1.0) for bank in banks)]

    def _reaching(self, lamp: Lamp, light: Floats) -> Floats:
        """What the obstacles leave of a lamp's light."""
        for obstacle in self.obstacles:
            light = light * obstacle.unshadowed(lamp, broad=lamp is self.room)
        return light

    def _vignetted(self, light: Floats, x: Floats, y: Floats) -> Floats:
        if not self.vignetting:
            return light
        return np.multiply(light, 1 - self.vignetting / 2 * (x * x + y * y), dtype=np.float32)

    def _lighting(self, lights: Lights, room: float) -> Floats:
        """What white paper would give, on a grid that is as coarse as the scene allows."""
        x, y = self.x[:, ::8], self.y[::8]
        parts = []
        for lamp, strength in self._lamps(lights, room):
            light = self._vignetted(lamp.shading(x, y) * strength, x, y)
            if self.relief or self.obstacles:
                light = self._reaching(lamp, resized(light, self.cells))
            parts.append(light * self.relief.facing(lamp) if self.relief else light)
        return np.sum(parts, axis=0) * self.level

    def diffuse(self, lights: Lights = None, room: float = 1.0) -> Floats:
        """The light from the page itself, in grey levels. `room` is the room's strength."""
        return self.reflectance * resized(self._lighting(lights, room), self.shape)

    def glare(self, lights: Lights = None, room: float = 1.0) -> Floats:
        """All other light, as Stokes maps in grey levels."""
        stokes = np.zeros((3, *self.cells), np.float32)
        for lamp, strength in self._lamps(lights, room):
            sheens = () if lamp is self.room else self.sheens
            if lamp.radiance:
                light = lamp.glare(self.film, self.x, self.y)
                for sheen in sheens:
                    light += sheen.glare(lamp)
                stokes += self._reaching(lamp, light) * strength
        if self.emission is not None:
            stokes += self.emission
        stokes = self._vignetted(stokes * self.level, self.x, self.y)
        return stokes + self.flare.veil(stokes, self.diffuse(lights, room)) if self.flare else stokes

    def truth(self) -> Grey:
        """Every bank and the room's mean light, with no glare, flare or noise. Shade and hands stay."""
        return sensor.quantised(self.diffuse())

    def moment(self, lights: Lights) -> float:
        """Seconds from a sequence's first frame to the one with these lights."""
        if lights is None or len(lights) == len(self.banks):
            return 0.0
        return FRAME_GAP_S * (2 + lights[0] if lights else 1)

    def frame(
        self,
        lights: Lights = None,
        exposure_us: float = EXPOSURE_US,
        polarized: bool = True,
        at_s: float | None = None,
    ) -> Grey:
        """`at_s` is when the exposure starts, for flicker and tremor; left out, its place in a sequence."""
        when = self.moment(lights) if at_s is None else at_s
        room = self.mains.strength(when, exposure_us / 1e6) if self.mains else 1.0
        diffuse, glare = self.diffuse(lights, room), self.glare(lights, room)
        if self.tremor:
            diffuse = self.tremor.moved(diffuse, when)
            glare = np.stack([self.tremor.moved(plane, when, scale=0.5) for plane in glare])
        if polarized:
            light = diffuse + sensor.through_polarizers(glare, self.polarizers)
            light = light if self.polarizers.gain is None else light * self.polarizers.gain
        else:
            light = diffuse + sensor.without_polarizers(glare)
        key = [self.seed, *((0,) if lights is None else (1, len(lights), *lights))]
        rng = np.random.default_rng(key if at_s is None else [*key, round(abs(at_s) * 1e6)])
        return sensor.quantised(sensor.with_noise(rng, light * (exposure_us / EXPOSURE_US)))

    def capture(self, polarized: bool = True) -> FrameSequence:
        """The kiosk's sequence: every bank, none, then each alone at a longer exposure."""
        every = tuple(range(len(self.banks)))
        plan = [(every, EXPOSURE_US), ((), EXPOSURE_US)]
        if len(every) > 1:
            plan += [((bank,), EXPOSURE_US * len(every) / 2) for bank in every]
        frames = tuple(Frame(self.frame(lights, time, polarized), lights, time) for lights, time in plan)
        kind = Sensor("polarized" if polarized else "mono")
        return FrameSequence(frames, kind, round(self.dpi, 1), f"{self.page.kind}-{self.seed}")
