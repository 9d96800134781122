"""The names under `deglare/<device-id>/`."""

ROOT = "deglare"

AVAILABILITY = "availability"
STATUS = "status"
FRAME = "frame"
RAW_FRAME = "frame/raw"
CAPTURE_IMAGE = "capture/image"
CAPTURE_RESULT = "capture/result"
EVENT = "event"
COMMAND = "command"
DELIVERY_COMMAND = "command/delivery"
"""Takes only `ack` and `resend`, so that an access list can allow those without the other commands."""
REPLY = "reply"

ONLINE = b"online"
OFFLINE = b"offline"


def topic(device_id: str, name: str) -> str:
    """One kiosk's topic, or with the id `+` a filter for every kiosk's."""
    return f"{ROOT}/{device_id}/{name}"


def split(full_topic: str) -> tuple[str, str]:
    """The device id and the name in one of our topics."""
    device_id, _, name = full_topic.removeprefix(ROOT + "/").partition("/")
    return device_id, name
