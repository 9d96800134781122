"""Which broker a subscriber talks to, and as whom."""

import os
from pathlib import Path

from deglare.config.load import DEFAULT_FILE, load_config
from deglare.config.mqtt import MqttConfig

OPERATOR = DEFAULT_FILE.parent / "accounts" / "operator.toml"
"""install.sh writes this for its own broker."""


def subscriber_config(config: str | Path | None, device_id: str | None, **settings: object) -> MqttConfig:
    """The `[mqtt]` table of the file `config`, overridden by those `settings` that are not None.

    With neither a file nor a broker, that is the installed broker's operator. The daemon's own file
    is never the default: its account may not read images.
    """
    # A password meant for this machine's broker must not be offered to another.
    if config is None and settings.get("broker") is None and OPERATOR.exists():
        config = OPERATOR
    overrides = {f"mqtt.{key}": value for key, value in settings.items()}
    overrides["device.id"] = device_id  # only to have it checked: it goes into topics
    return load_config(Path(config or os.devnull), overrides).mqtt
