"""A subscriber's connection to the broker: it reconnects, subscribes again, and survives bad messages."""

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.reasoncodes import ReasonCode

from deglare.config.load import DEFAULT_FILE, load_config
from deglare.config.mqtt import MqttConfig
from deglare.mqtt import aws_iot, topics
from deglare.mqtt.connection import connect
from deglare.mqtt.messages import DELIVERY_ACTIONS, Command

log = logging.getLogger(__name__)

FLUSH_S = 3.0
CAPTURE_TOPICS = (
    topics.AVAILABILITY,
    topics.STATUS,
    topics.CAPTURE_IMAGE,
    topics.CAPTURE_PART,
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
    """Both callbacks run on paho's thread.

    `on_message` takes a device id, a topic's name, the payload, and whether the broker had retained it.
    `on_change` is called after `problem` or `denials` has changed. A `worker` also gets what is addressed to
    it, and shares the images with the others of its `group` where the broker can deal them out.
    """

    def __init__(
        self,
        config: MqttConfig,
        device_id: str | None,
        names: Iterable[str],
        on_message: Callable[[str, str, bytes, bool], None],
        on_change: Callable[[], None],
        group: str | None = None,
        worker: str | None = None,
    ) -> None:
        self.config = config
        self.problem: str | None = f"not yet connected to {config.broker}"
        """Why no messages arrive; None while they do."""
        self.refused = False
        """Whether the problem is that the broker does not let us in."""
        self.closed = False
        self.denials = 0
        """How many commands the broker's access list has refused. Only MQTT 5 tells."""
        self._filters = _filters(device_id, names)
        self._images = topics.topic(device_id or "+", topics.CAPTURE_IMAGE)
        self._group, self._to_us = group, topics.addressed("capture/", worker)
        if worker:
            self._filters |= _filters(device_id, [self._to_us + "#"])
        self._unconfirmed: dict[int | None, list[str]] = {}
        self._on_message = on_message
        self._on_change = on_change
        self._client: Client | None = None
        self._last_sent: MQTTMessageInfo | None = None

    def open(self) -> None:
        """Raises BrokerError if the first attempt fails. From then on the connection mends itself."""
        connection = connect(self.config, self.config.client_id or "")
        self._client = client = connection.client
        if not connection.shares:
            self._group = None
        twin = " (does another program use this client id?)" if self.config.client_id else ""
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._connected(reason)
        client.on_subscribe = lambda _client, _data, mid, reasons, _properties: self._subscribed(mid, reasons)
        client.on_publish = lambda _client, _data, _mid, reason, _properties: self._published(reason)
        client.on_disconnect = lambda *_: self._report(
            self.problem or f"lost the broker at {self.config.broker}" + twin
        )
        client.on_message = lambda _client, _data, message: self._received(message)
        self._unconfirmed = self._subscribe(self._filters)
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

    def send(self, device_id: str, command: Command) -> bool:
        """False while the broker is away: paho would keep the command, to act when nobody expects it."""
        if self.problem or not (client := self._client):
            return False
        name = topics.DELIVERY_COMMAND if command.action in DELIVERY_ACTIONS else topics.COMMAND
        payload = command.model_dump_json(exclude_none=True)
        self._last_sent = client.publish(topics.topic(device_id, name), payload, qos=1)
        return True

    def _subscribe(self, filters: Iterable[str]) -> dict[int | None, list[str]]:
        """The filters that were asked for, by the id of their request."""
        if not (client := self._client):
            return {}
        shared = {self._images: f"$share/{self._group}/{self._images}"} if self._group else {}
        # Status last: what it makes a subscriber ask for must be able to reach it.
        ordered = sorted(
            (shared.get(each, each) for each in filters), key=lambda f: f.endswith(topics.STATUS)
        )
        size = aws_iot.FILTERS_PER_SUBSCRIBE
        batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
        return {client.subscribe([(each, 1) for each in batch])[1]: batch for batch in batches}

    def _connected(self, reason: ReasonCode) -> None:
        self.refused = reason.is_failure
        if reason.is_failure:
            self._report(f"{self.config.broker} refused us ({reason})")
        else:
            self._unconfirmed = self._subscribe(self._filters)

    def _subscribed(self, mid: int, reasons: list[ReasonCode]) -> None:
        for each, reason in zip(self._unconfirmed.pop(mid, []), reasons, strict=False):
            if reason.is_failure and each.startswith("$share/"):
                self._group = None  # every worker then gets every image, and the kiosk decides between them
                self._unconfirmed |= self._subscribe([self._images])
            elif reason.is_failure:
                log.warning("%s does not let this account read %s", self.config.broker, each)
        if not self._unconfirmed:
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
            name = name.replace(self._to_us, "capture/", 1)
            # The demo's broker also hands out retained messages that only others asked for.
            if self._filters & {topics.topic(device_id, name), topics.topic("+", name)}:
                self._on_message(device_id, name, bytes(message.payload), message.retain)
        except ValueError:
            log.warning("ignored a message on %r: it is malformed, or of a newer format", message.topic)
        except Exception:
            log.exception("failed to handle a message on %r", message.topic)
