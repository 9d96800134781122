"""The names under `deglare/<device-id>/`."""

ROOT = "deglare"

AVAILABILITY = "availability"
STATUS = "status"
FRAME = "frame"
RAW_FRAME = "frame/raw"
CAPTURE_IMAGE = "capture/image"
CAPTURE_PART = "capture/image/part"
"""A level deeper, so that subscribers to `capture/+` get only images and results."""
CAPTURE_RESULT = "capture/result"
EVENT = "event"
COMMAND = "command"
DELIVERY_COMMAND = "command/delivery"
"""Takes only the delivery commands, so that an access list can allow those without the others."""
REPLY = "reply"
PROBE = "probe"
"""Carries the round trip of `deglare doctor`."""

ONLINE = b"online"
OFFLINE = b"offline"


def topic(device_id: str, name: str) -> str:
    """One kiosk's topic, or with the id `+` a filter for every kiosk's."""
    return f"{ROOT}/{device_id}/{name}"


def addressed(name: str, worker: str | None) -> str:
    """The name under which one of the `capture/` messages goes to one worker, or with None to everyone."""
    return name.replace("capture/", f"capture/to/{worker}/") if worker else name


def split(full_topic: str) -> tuple[str, str]:
    """The device id and the name in one of our topics."""
    device_id, _, name = full_topic.removeprefix(ROOT + "/").partition("/")
    return device_id, name
