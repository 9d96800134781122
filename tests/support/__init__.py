"""Real parts and doubles that several test folders share."""

import os

import pytest

from deglare.files.images import open_image


def require(available, what):
    """Skip without `what`, saying so. CI must run everything, so there it fails."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def read_image(path):
    return open_image(path).pixels
