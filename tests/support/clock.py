"""A calendar clock that a test can step, for processes that it starts with `env`."""

import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import require

YEAR_S = 365.25 * 86400


class Clock:
    def __init__(self, folder):
        require(shutil.which("gcc"), "gcc")
        if sys.version_info < (3, 11):
            pytest.skip("Python 3.10 times its locks by the calendar, in calls that clock.c does not reach")
        library, self._offset = folder / "clock.so", folder / "clock-offset"
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True
        )
        self._offset.write_bytes(bytes(8))
        self.env = {"LD_PRELOAD": str(library), "CLOCK_OFFSET_FILE": str(self._offset)}

    def set_year(self, year):
        with self._offset.open("r+b") as file:
            file.write(struct.pack("q", round((year - 1970) * YEAR_S + 86400 - time.time())))
