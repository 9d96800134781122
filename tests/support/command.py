"""The `deglare` command, in a process of its own."""

import subprocess
import sys


def deglare(*arguments, typed=""):
    command = [sys.executable, "-m", "deglare", *map(str, arguments)]
    return subprocess.run(command, input=typed, capture_output=True, text=True, check=False)
