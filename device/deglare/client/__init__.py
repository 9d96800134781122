"""Whole captures from a kiosk, for a Python program.

    from deglare.client import Kiosk

    with Kiosk("mqtt://127.0.0.1:1883", name="archive") as kiosk:
        for capture in kiosk.captures():
            print(capture.result.verdict, capture.save("inbox"))

Importing this loads neither OpenCV nor an inference runtime.
"""

from deglare.client.intake import KioskError
from deglare.client.kiosk import Kiosk
from deglare.client.received import LiveFrame, ReceivedCapture

__all__ = ["Kiosk", "KioskError", "LiveFrame", "ReceivedCapture"]
