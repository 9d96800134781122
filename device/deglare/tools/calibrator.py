"""Guides an installer through the measurements. Each may be skipped, and then keeps its old value."""

from collections.abc import Callable
from typing import Any

from deglare.calibration import Bank, Calibration
from deglare.errors import CameraError
from deglare.frames import Frame, FrameSequence
from deglare.imaging.levels import to_grey
from deglare.tools import chart, measure
from deglare.tools.rig import Rig

_LONG_US = 50_000
_CLOSE_ENOUGH_DEG = 3
_GLARE_EXPOSURES = (1, 1 / 4, 1 / 16, 1 / 64)
"""Against the paper's. Glare can be a hundred times brighter."""


class Calibrator:
    def __init__(
        self,
        rig: Rig,
        old: Calibration | None,
        ready: Callable[[str], bool],
        say: Callable[[str], object],
        square_mm: float = chart.SQUARE_MM,
    ) -> None:
        """`ready` shows an instruction, and returns False if the installer skips that step."""
        self._rig, self._ready, self._say, self._square_mm = rig, ready, say, square_mm
        report = rig.report()
        if not (report.flowing and report.camera and report.exposure_us):
            raise CameraError(report.message or "the camera does not start: run `deglare doctor`")
        self._banks = range(report.camera.banks)
        self._polarized = report.camera.sensor.kind == "polarized"
        self._paper_us = report.exposure_us
        shape = report.camera.shape
        self._first = self._result = old if old and old.shape == shape else Calibration(shape=shape)
        self._defects: dict[str, list[tuple[int, int]]] = {}

    def run(self) -> Calibration | None:
        """None if nothing was measured."""
        self._step("Put the cap on the lens.", self._covered)
        self._step("Take the cap off. Lay down a blank, matte white sheet that fills the view.", self._blank)
        if self._polarized and self._banks:
            self._step(
                "Lay down a glossy sheet, such as photo paper, with no film over it. "
                "Bow it until the camera sees every bank's glare.",
                self._glossy,
            )
        self._step(
            "Lay down the printed chart, flat. (`deglare calibrate --chart FILE` makes it.)", self._chart
        )
        self._step("Clear the platen.", self._empty)
        return None if self._result is self._first else self._result

    def _step(self, instruction: str, take: Callable[[], str | None]) -> None:
        """Until it has worked or is skipped. `take` returns a new instruction to go round again."""
        following: str | None = instruction
        while following and self._ready(following):
            try:
                following = take()
            except CameraError as error:
                self._say(f"That did not work: {error}.")

    def _covered(self) -> None:
        short, *long = self._expose([((), 100), ((), _LONG_US), ((), _LONG_US)]).frames
        black = measure.black_level(short, long[0])
        hot = measure.hot_pixels(long, black)
        self._keep(black_level=round(black, 5))
        self._keep_defects("hot", hot)
        self._say(f"Black level: {black:.2%} of full scale. Hot pixels: {len(hot)}.")

    def _blank(self) -> None:
        lit, *others = self._rig.ask("sequence").frames
        on_sheet = measure.sheet_mask(lit, self._black)
        dead = measure.dead_pixels(lit, self._black)
        alone = others[1:] or [lit]
        shadings = [
            measure.shading(measure.own_light(alone[bank], others[0], self._black), on_sheet, bank)
            for bank in self._banks
        ]
        self._paper_us = lit.exposure_us or self._paper_us
        self._keep_defects("dead", dead)
        self._say(f"Dead pixels: {len(dead)}.")
        for bank, grid in enumerate(shadings):
            self._keep_bank(bank, shading=grid)
            self._say(
                f"Bank {bank} lights the view from {min(map(min, grid)):.0%} to {max(map(max, grid)):.0%}."
            )

    def _glossy(self) -> str | None:
        times_us = [self._paper_us * share for share in _GLARE_EXPOSURES]
        dark = self._expose([((), time_us) for time_us in times_us])
        settled = True
        for bank in self._banks:
            lit = self._expose([((bank,), time_us) for time_us in times_us])
            angle = measure.polarizer_angle(list(zip(lit.frames, dark.frames, strict=True)), lit.sensor)
            if angle is None:
                self._say(f"Bank {bank}: no polarized glare. Tilt the sheet; is its polarizer fitted?")
                settled = False
                continue
            self._keep_bank(bank, polarizer_deg=round(angle, 1))
            turn = measure.turn_to_align(angle)
            advice = "good"
            if abs(turn) > _CLOSE_ENOUGH_DEG:
                advice, settled = f"turn it by {turn:+.0f}°, to {round(angle + turn) % 180}°", False
            self._say(f"Bank {bank}: polarizer at {angle:.1f}°; {advice}.")
        return None if settled else "Adjust, and measure again. If an angle gets worse, turn the other way."

    def _chart(self) -> None:
        sequence = self._rig.ask("sequence")
        lens, dpi = chart.measure_chart(to_grey(sequence.frames[0].pixels, sequence.sensor), self._square_mm)
        self._keep(lens=lens, dpi=dpi)
        corner = (lens.centre[0] ** 2 + lens.centre[1] ** 2) / lens.focal_px**2
        self._say(f"{dpi:.0f} dpi. Distortion in the corners: {lens.k1 * corner:+.2%}.")

    def _empty(self) -> None:
        lit: Frame = self._rig.ask("sequence").frames[0]
        self._keep(platen=measure.platen(lit, self._black))
        self._say("The empty platen is recorded.")

    @property
    def _black(self) -> float:
        return self._result.black_level or 0.0

    def _expose(self, shots: list[tuple[tuple[int, ...], float]]) -> FrameSequence:
        return self._rig.ask("expose", shots=shots)

    def _keep(self, **values: object) -> None:
        self._result = self._result.model_copy(update=values)

    def _keep_bank(self, bank: int, **values: Any) -> None:
        old = self._result.banks.get(bank, Bank(shading=[[1.0]]))
        self._keep(banks=self._result.banks | {bank: old.model_copy(update=values)})

    def _keep_defects(self, kind: str, found: list[tuple[int, int]]) -> None:
        """The old list does not say which kind each was, so it stays until both have been measured."""
        self._defects[kind] = found
        old = self._first.defects if len(self._defects) < 2 else []
        self._keep(defects=sorted(set(old).union(*self._defects.values())))
