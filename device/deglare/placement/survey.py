"""What one frame or sequence shows. Each answer is worked out only if it is asked for."""

from functools import cached_property

from deglare.frames import FrameSequence
from deglare.imaging.levels import to_grey
from deglare.placement.comparison import Likeness, compare_frames, compare_sequences
from deglare.placement.marks import Marks, bank_marks, frame_marks
from deglare.placement.thumbnail import Thumbnail


class Survey:
    def __init__(self, sequence: FrameSequence, thumbnail: Thumbnail | None = None) -> None:
        self.sequence = sequence
        self.thumbnail = thumbnail or Thumbnail(sequence.reference, sequence.sensor, sequence.calibration)
        self._banks = [frame for frame in sequence.frames if len(frame.lights or ()) == 1]
        self._sees_under_glare = len(self._banks) > 1

    @cached_property
    def has_document(self) -> bool:
        scene = self.thumbnail
        if scene.is_bare:
            return False
        return (scene.has_object and not scene.has_hand) or self._marks.has_print(scene.foreign)

    def likeness(self, earlier: "Survey", final: bool = False) -> Likeness:
        """`glare` only where a sequence would tell more, and never if `final`."""
        hand = self.thumbnail.has_hand or earlier.thumbnail.has_hand
        if self._sees_under_glare and earlier._sees_under_glare:
            before, after = ((each._bank_marks, each._marks) for each in (earlier, self))
            return compare_sequences(before, after, hand)
        return compare_frames(earlier._marks, self._marks, hand, final or not earlier._sees_under_glare)

    @cached_property
    def _marks(self) -> Marks:
        sequence = self.sequence
        return frame_marks(to_grey(sequence.reference.pixels, sequence.sensor, sequence.calibration))

    @cached_property
    def _bank_marks(self) -> Marks:
        sensor, calibration = self.sequence.sensor, self.sequence.calibration
        return bank_marks([to_grey(frame.pixels, sensor, calibration) for frame in self._banks], self._marks)
