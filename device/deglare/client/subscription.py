"""A subscriber's connection to the broker: it reconnects, subscribes again, and survives bad messages."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.reasoncodes import ReasonCode

from deglare.config.load import DEFAULT_FILE, load_config
from deglare.config.mqtt import MqttConfig
from deglare.mqtt import topics
from deglare.mqtt.connection import connect
from deglare.mqtt.messages import Action, Command

log = logging.getLogger(__name__)

FLUSH_S = 3.0
CAPTURE_TOPICS = (
    topics.AVAILABILITY,
    topics.STATUS,
    topics.CAPTURE_IMAGE,
    topics.CAPTURE_RESULT,
    topics.EVENT,
    topics.REPLY,
)
"""All that a kiosk publishes but its live frames."""
DENIED = "the broker does not let this account give that command; the operator's may"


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


def _filters(device_id: str | None, names: Iterable[str]) -> frozenset[str]:
    return frozenset(topics.topic(device_id or "+", name) for name in names)


class Subscription:
    """Both callbacks run on the network thread.

    `on_message` takes a device id, a topic's name and the payload. `on_change` is called after `problem` or
    `denials` has changed.
    """

    def __init__(
        self,
        config: MqttConfig,
        device_id: str | None,
        names: Iterable[str],
        on_message: Callable[[str, str, bytes], None],
        on_change: Callable[[], None],
    ) -> None:
        self.config = config
        self.problem: str | None = f"not yet connected to {config.broker}"
        """Why no messages arrive; None while they do."""
        self.closed = False
        self.denials = 0
        """How many commands the broker's access list has refused. Only MQTT 5 tells."""
        self._filters = _filters(device_id, names)
        self._on_message = on_message
        self._on_change = on_change
        self._client: Client | None = None
        self._last_sent: MQTTMessageInfo | None = None

    def open(self) -> None:
        """Raises BrokerError if the first attempt fails. From then on the connection mends itself."""
        self._client = client = connect(self.config).client
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._connected(reason)
        client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: self._subscribed(reasons)
        client.on_publish = lambda _client, _data, _mid, reason, _properties: self._published(reason)
        client.on_disconnect = lambda *_: self._report(
            self.problem or f"lost the broker at {self.config.broker}"
        )
        client.on_message = lambda _client, _data, message: self._received(message)
        self._subscribe(self._filters)
        client.loop_start()

    def close(self) -> None:
        self.closed = True
        if client := self._client:
            if self._last_sent and not self.problem:
                with suppress(RuntimeError):  # the connection broke first
                    self._last_sent.wait_for_publish(FLUSH_S)
            client.on_disconnect = None
            client.disconnect()
            client.loop_stop()
        self._client, self.problem = None, "the connection is closed"

    def listen(self, device_id: str | None, *names: str) -> None:
        """Subscribe to more of one kiosk's topics, or with None to every kiosk's."""
        filters = _filters(device_id, names)
        self._filters |= filters
        self._subscribe(filters)

    def ignore(self, device_id: str | None, *names: str) -> None:
        filters = _filters(device_id, names)
        self._filters -= filters
        if self._client:
            self._client.unsubscribe(list(filters))

    def send(
        self, device_id: str, action: Action, sequence: int | None = None, command_id: str | None = None
    ) -> bool:
        """False while the broker is away: paho would keep the command, to act when nobody expects it."""
        if self.problem or not (client := self._client):
            return False
        name = topics.DELIVERY_COMMAND if action in ("ack", "resend") else topics.COMMAND
        command = Command(id=command_id or uuid4().hex, action=action, sequence=sequence)
        payload = command.model_dump_json(exclude_none=True)
        self._last_sent = client.publish(topics.topic(device_id, name), payload, qos=1)
        return True

    def _subscribe(self, filters: frozenset[str]) -> None:
        if self._client:
            self._client.subscribe([(each, 1) for each in filters])

    def _connected(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._report(f"{self.config.broker} refused us ({reason})")
        else:
            self._subscribe(self._filters)

    def _subscribed(self, reasons: list[ReasonCode]) -> None:
        if any(reason.is_failure for reason in reasons):
            log.warning("%s does not let this account read all that it asked for", self.config.broker)
        self._report(None)

    def _published(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self.denials += 1
            if self.denials == 1:
                log.warning("%s denied a command (%s): check its access list", self.config.broker, reason)
            self._on_change()

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            if problem:
                log.warning("%s; trying again", problem)
            self.problem = problem
            self._on_change()

    def _received(self, message: MQTTMessage) -> None:
        # An exception would end paho's thread while the connection still looked sound.
        try:
            device_id, name = topics.split(message.topic)
            # The demo's broker also hands out retained messages that only others asked for.
            if self._filters & {message.topic, topics.topic("+", name)}:
                self._on_message(device_id, name, bytes(message.payload))
        except ValueError:
            log.warning("ignored a message on %r: it is malformed, or of a newer format", message.topic)
        except Exception:
            log.exception("failed to handle a message on %r", message.topic)
