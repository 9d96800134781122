"""Whether two views show the same document, down to one digit."""

from typing import Literal

import cv2
import numpy as np

from deglare.frames import Floats, Grey
from deglare.imaging.levels import CLIPPED
from deglare.placement.marks import INKED, Marks
from deglare.placement.masks import exceeds, grown, square
from deglare.placement.registration import register

Likeness = Literal["same", "different", "glare"]
"""`glare`: the frames may show the same, but glare hides enough for an entry."""

_OTHER_LEVEL = 1.2
"""Paper that is this much lighter in one view is under glare there, or under a hand in the other."""
_UNEVEN_LIGHT = 1.15
"""How much more or less light a place may get after a move, beyond the page as a whole."""
_ON_DOCUMENT = 0.3
"""Of white. Below it lies the platen."""
_EDGE_PX, _MARGIN_PX, _FINGER_PX = 3, 6, 30
"""How far a page's edge, glare or shade, and a hand reach beyond where they are seen."""
_BOLD_PX = 25
_CONTRAST_KEPT = 0.8
"""The share of a stroke's contrast that the other view must show."""
_CHANGE = 24
"""Of 255, how much ink must be missing beyond that. A 5 and a 6 in bold type of 9 points give about 30."""
_CHANGE_IN_GLARE, _CHANGE_IN_BANKS_GLARE = 60, 45
"""The same where glare fades strokes too: in a frame, and where every bank has some."""
_SMALLEST_ENTRY = 20
"""In pixels."""
_SEEN, _SEEN_BESIDE_A_HAND = 0.5, 0.15
"""The share of the print that must have been compared. What a hand hides is compared once it has gone."""


def compare_frames(before: Marks, after: Marks, hand: bool, final: bool) -> Likeness:
    """`hand` says that one of the views has a hand in it. If `final`, the answer is never `glare`."""
    places = _register(before, after)
    if isinstance(places, str):
        return places
    overlay = _Overlay(before, after.warped(places), hand)
    if not final and overlay.may_hide_an_entry and overlay.in_the_clear < _CHANGE_IN_GLARE:
        return "glare"
    return "different" if overlay.differs(_CHANGE_IN_GLARE) else "same"


def compare_sequences(before: tuple[Marks, Marks], after: tuple[Marks, Marks], hand: bool) -> Likeness:
    """Each is the marks of its banks, and of its frame with all of them lit."""
    places = _register(before[0], after[0])
    if isinstance(places, str):
        return places
    banks = _Overlay(before[0], after[0].warped(places), hand)
    if banks.differs(_CHANGE_IN_BANKS_GLARE):
        return "different"
    all_lit = _Overlay(before[1], after[1].warped(places), hand)
    in_both = int(np.minimum(all_lit.changed, banks.changed).max())  # glare seldom fools both alike
    return "different" if in_both >= _CHANGE or all_lit.in_the_clear >= _CHANGE_IN_GLARE else "same"


def _register(before: Marks, after: Marks) -> Floats | Likeness:
    """Where each pixel has gone, or the answer if that cannot be found."""
    if before.ink.shape != after.ink.shape:
        return "different"
    if max(map(_inked, (before.ink, after.ink))) < _SMALLEST_ENTRY:
        return "same"  # two blank pages
    if (places := register(before.ink, after.ink)) is not None:
        return places
    return "different" if before.has_print() or after.has_print() else "same"


class _Overlay:
    """Two views in one geometry. `changed` is how much ink one has that the other lacks."""

    def __init__(self, first: Marks, second: Marks, hand: bool) -> None:
        outside = ~exceeds(second.paper, 0)  # or black, and so no paper
        outside[0] = outside[-1] = outside[:, 0] = outside[:, -1] = 255
        platen = ~(_above(first, _ON_DOCUMENT) | _above(second, _ON_DOCUMENT))
        on_document = ~(grown(platen, _EDGE_PX) | grown(outside, _MARGIN_PX))
        mismatch = _other_level(first, second)
        visible = on_document & ~grown(mismatch | _burnt(first) | _burnt(second), _MARGIN_PX)
        glare = (first.glare | second.glare) & on_document
        beside_hand = grown(mismatch, _FINGER_PX) if hand else None
        missing = np.maximum(_missing(first, second, beside_hand), _missing(second, first, beside_hand))

        self.changed: Grey = np.asarray(cv2.bitwise_and(visible, cv2.GaussianBlur(missing, (3, 3), 0)))
        self.in_the_clear = int((self.changed & ~grown(glare, _MARGIN_PX)).max())
        hiding = glare if hand else glare | (mismatch & on_document)
        self.may_hide_an_entry = np.count_nonzero(hiding) >= _SMALLEST_ENTRY
        seen = _inked(first.ink & visible) / max(min(_inked(first.ink), _inked(second.ink)), 1)
        self._enough_seen = seen >= (_SEEN_BESIDE_A_HAND if hand else _SEEN)

    def differs(self, change_in_glare: int) -> bool:
        """In doubt, it does."""
        return not self._enough_seen or self.in_the_clear >= _CHANGE or self.changed.max() >= change_in_glare


def _other_level(first: Marks, second: Marks) -> Grey:
    """Where the paper's level differs between the views by more than their light does."""
    coarse = [view.paper[::8, ::8].astype(np.float32) + 2 for view in (first, second)]
    lit = (coarse[0] > _ON_DOCUMENT * first.white) & (coarse[1] > _ON_DOCUMENT * second.white)
    ratio = coarse[0] / coarse[1]
    usual = float(np.median(ratio[lit])) if lit.any() else 1.0
    ratio = np.clip(ratio, usual / _UNEVEN_LIGHT, usual * _UNEVEN_LIGHT)
    light, weight = (cv2.blur(each, (15, 15)) for each in (ratio * lit, lit.astype(np.float32)))
    gain = cv2.resize((light + 0.01 * usual) / (weight + 0.01), first.ink.shape[::-1])
    mine, theirs = first.paper, cv2.multiply(second.paper, gain, dtype=cv2.CV_8U)

    def lighter(one: np.ndarray, other: np.ndarray) -> Grey:
        # A page's edge is forgiven, and light print on a dark ground, and the dip that bold type leaves.
        filled = cv2.morphologyEx(other, cv2.MORPH_CLOSE, square(_BOLD_PX)).clip(0, round(first.white))
        other = np.maximum(grown(other, 3), filled)
        return exceeds(one, cv2.convertScaleAbs(other, None, _OTHER_LEVEL, 0.04 * first.white + 2))

    return lighter(mine, theirs) | lighter(theirs, mine)


def _missing(view: Marks, other: Marks, beside_hand: Grey | None) -> Grey:
    missing: Grey = np.asarray(cv2.addWeighted(view.ink, _CONTRAST_KEPT, other.possible_ink, -1, 0))
    if beside_hand is not None:  # skin may be as light as paper; a changed entry has ink of its own nearby
        missing &= ~beside_hand | exceeds(grown(other.ink, 5), INKED)
    return missing


def _burnt(view: Marks) -> Grey:
    """Where glare has clipped. An overexposed page is clipped all over, and still shows its print."""
    return exceeds(view.paper, max(_OTHER_LEVEL * view.white, CLIPPED))


def _above(view: Marks, share_of_white: float) -> Grey:
    return exceeds(view.paper, share_of_white * view.white)


def _inked(ink: Grey) -> int:
    return cv2.countNonZero(exceeds(ink, INKED))
