"""Live frames in shared memory: the camera process writes, the daemon reads, and the newest wins.

The memory is an anonymous file. It has no name to leak, and the kernel frees it with its last user.
Each slot has a record lock, which the kernel also drops when its holder dies.
"""

import ctypes
import fcntl
import math
import mmap
import os
import select
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from deglare.frames import Frame

MAX_FRAME_BYTES = 64 << 20
"""Only pages that were written take up memory."""

_SLOTS = 3
_NUMBER = struct.Struct("q")
_HEADER = struct.Struct("4q3d")
_SLOT_BYTES = mmap.PAGESIZE + MAX_FRAME_BYTES
_MFD_CLOEXEC = 1


def _anonymous_file() -> int:
    """Not by os.memfd_create, which a Python that was built for old systems lacks, as conda's is."""
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"deglare-frames", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Ring:
    """Made without arguments by the reader; the writer gets its `descriptors`."""

    def __init__(self, descriptors: tuple[int, int] | None = None) -> None:
        self.descriptors = descriptors or (
            _anonymous_file(),
            os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC),
        )
        self._file, self._wakeup = self.descriptors
        os.ftruncate(self._file, _SLOTS * _SLOT_BYTES)
        self._memory = mmap.mmap(self._file, 0)
        self._memory.madvise(mmap.MADV_DONTDUMP)
        self._seen = 0
        self.unread = 0
        """Frames that were replaced before the reader came for them."""

    def write(self, frame: Frame) -> None:
        numbers = self._numbers()
        # Taking the newest but one leaves the third slot untouched for as long as the reader is quick.
        for slot in sorted(range(_SLOTS), key=lambda slot: -numbers[slot])[1:]:
            with suppress(BlockingIOError), self._locked(slot) as start:
                pixels = frame.pixels
                lights = -1 if frame.lights is None else sum(1 << bank for bank in frame.lights)
                _NUMBER.pack_into(self._memory, start, 0)  # Void, in case we die midway.
                self._pixels(start, pixels.shape, pixels.itemsize)[:] = pixels
                times = (frame.exposure_us or math.nan, frame.gain_db, frame.exposed_at)
                _HEADER.pack_into(self._memory, start + 8, *pixels.shape, pixels.itemsize, lights, *times)
                _NUMBER.pack_into(self._memory, start, max(numbers) + 1)
                break
        os.eventfd_write(self._wakeup, 1)

    def read(self, timeout_s: float) -> Frame | None:
        """A copy of the newest frame, unless it has been read or skipped."""
        if frame := self._read_newest():
            return frame
        wakeup = select.poll()
        wakeup.register(self._wakeup, select.POLLIN)
        return self._read_newest() if wakeup.poll(1000 * max(0, timeout_s)) else None

    def skip(self) -> None:
        """Pass over what has been written so far."""
        newest = max(self._seen, *self._numbers())
        self.unread += newest - self._seen
        self._seen = newest

    def close(self) -> None:
        self._memory.close()
        for descriptor in self.descriptors:
            os.close(descriptor)

    def _read_newest(self) -> Frame | None:
        with suppress(BlockingIOError):
            os.eventfd_read(self._wakeup)
        numbers = self._numbers()
        # A slot that is locked is being rewritten, and the writer will wake us.
        with suppress(BlockingIOError), self._locked(numbers.index(max(numbers))) as start:
            (number,) = _NUMBER.unpack_from(self._memory, start)
            if number > self._seen:
                height, width, size, bits, exposure_us, gain_db, at = _HEADER.unpack_from(
                    self._memory, start + 8
                )
                self.unread += number - self._seen - 1
                self._seen = number
                lights = None if bits < 0 else tuple(b for b in range(bits.bit_length()) if bits >> b & 1)
                pixels = self._pixels(start, (height, width), size).copy()
                return Frame(
                    pixels, lights, None if math.isnan(exposure_us) else exposure_us, gain_db, number, at
                )
        return None

    def _numbers(self) -> list[int]:
        return [_NUMBER.unpack_from(self._memory, slot * _SLOT_BYTES)[0] for slot in range(_SLOTS)]

    def _pixels(self, start: int, shape: tuple[int, ...], size: int) -> Any:
        return np.ndarray(shape, f"u{size}", self._memory, start + mmap.PAGESIZE)

    @contextmanager
    def _locked(self, slot: int) -> Iterator[int]:
        fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
        try:
            yield slot * _SLOT_BYTES
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, slot)
