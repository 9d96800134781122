"""Stands in for the kernel's side of gpiod: a virtual camera's `state` file is the GPIO chip.

A copy of this file is the `sitecustomize` of processes that drive the virtual banks.
"""

import ctypes
import fcntl
import mmap
import os
from pathlib import Path

import gpiod

NAMES = ("PAC.06", "PQ.05", "PQ.06", "PH.00", "PG.06", "PN.01", "PY.00", "PY.01")
LEVELS_WORD = 15  # Knob.GPIO_LEVELS; the copy cannot import it.


class Request:
    """As on a Jetson, lines keep their level when their owner dies, and have one owner at a time."""

    def __init__(self, path, config, consumer=None):
        self._fd = os.open(path, os.O_RDWR)
        fcntl.lockf(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._words = memoryview(mmap.mmap(self._fd, 0)).cast("q")
        self._camera = ctypes.PyDLL(Path(path).with_name("virtual.cti"))
        for lines, settings in config.items():
            assert settings.direction is gpiod.line.Direction.OUTPUT
            self.set_values(dict.fromkeys(lines, settings.output_value))

    def set_values(self, values):
        levels = self._words[LEVELS_WORD]
        for line, value in values.items():
            bit = 1 << (line if isinstance(line, int) else NAMES.index(line))
            levels = levels | bit if value is gpiod.line.Value.ACTIVE else levels & ~bit
        self._camera.before_gpio()
        self._words[LEVELS_WORD] = levels

    def release(self):
        os.close(self._fd)
        del self._words


if __name__ == "sitecustomize":
    gpiod.request_lines = Request
