"""A subscriber's connection to the broker: it reconnects, subscribes again, and survives bad messages."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from uuid import uuid4

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.reasoncodes import ReasonCode

from deglare.config.mqtt import MqttConfig
from deglare.mqtt import topics
from deglare.mqtt.connection import connect
from deglare.mqtt.messages import Action, Command

log = logging.getLogger(__name__)

FLUSH_S = 3.0
DENIED = "the broker does not let this account give that command; the operator's may"


class Link:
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
        self.denials = 0
        """How many commands the broker's access list has refused. Only MQTT 5 tells."""
        self._device_id = device_id or "+"
        self._names = frozenset(names)
        self._on_message = on_message
        self._on_change = on_change
        self._client: Client | None = None
        self._last_sent: MQTTMessageInfo | None = None

    def open(self) -> None:
        """Raises BrokerError if the first attempt fails. From then on the link mends itself."""
        self._client = client = connect(self.config).client
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._connected(reason)
        client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: self._subscribed(reasons)
        client.on_publish = lambda _client, _data, _mid, reason, _properties: self._published(reason)
        client.on_disconnect = lambda *_: self._report(self.problem or f"lost {self.config.broker}")
        client.on_message = lambda _client, _data, message: self._received(message)
        self._subscribe(self._names)
        client.loop_start()

    def close(self) -> None:
        if client := self._client:
            if self._last_sent and not self.problem:
                with suppress(RuntimeError):  # the connection broke first
                    self._last_sent.wait_for_publish(FLUSH_S)
            client.on_disconnect = None
            client.disconnect()
            client.loop_stop()
        self._client, self.problem = None, "the connection is closed"

    def listen(self, *names: str) -> None:
        self._names = self._names.union(names)
        self._subscribe(names)

    def ignore(self, *names: str) -> None:
        self._names = self._names.difference(names)
        if self._client:
            self._client.unsubscribe([topics.topic(self._device_id, name) for name in names])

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

    def _subscribe(self, names: Iterable[str]) -> None:
        if self._client:
            self._client.subscribe([(topics.topic(self._device_id, name), 1) for name in names])

    def _connected(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._report(f"{self.config.broker} refused us ({reason})")
        else:
            self._subscribe(self._names)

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
            self._on_message(*topics.split(message.topic), bytes(message.payload))
        except ValueError:
            log.warning("ignored a message on %r: it is malformed, or of a newer format", message.topic)
        except Exception:
            log.exception("failed to handle a message on %r", message.topic)
