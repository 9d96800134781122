"""Proves that a broker carries this kiosk's messages, by sending one there and back."""

import time
from collections.abc import Callable
from uuid import uuid4

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError
from deglare.mqtt import topics
from deglare.mqtt.connection import connect, kiosk_client_id
from deglare.mqtt.messages import Reply

PATIENCE_S = 4.0


def round_trip(config: MqttConfig, device_id: str) -> str:
    """Say how the trip went, or raise BrokerError. It disturbs no daemon that runs under the same id."""
    connection = connect(config, f"{kiosk_client_id(config, device_id)}-doctor")
    try:
        seconds = _travel(connection.client, config.broker, device_id)
    finally:
        connection.client.disconnect()
    size_kb = connection.max_packet_bytes / 1000
    return (
        f"{config.broker} returned a message in {1000 * seconds:.0f} ms; packets of up to {size_kb:,.0f} KB"
    )


def _travel(client: Client, broker: str, device_id: str) -> float:
    verdicts: dict[int, list[ReasonCode]] = {}
    heard: list[MQTTMessage] = []
    client.on_subscribe = lambda _client, _data, mid, reasons, _: verdicts.update({mid: reasons})
    client.on_publish = lambda _client, _data, mid, reason, _: verdicts.update({mid: [reason]})
    client.on_message = lambda _client, _data, message: heard.append(message)

    def came(condition: Callable[[], object]) -> bool:
        deadline = time.monotonic() + PATIENCE_S
        while not condition() and client.socket() and time.monotonic() < deadline:
            client.loop(0.1)
        return bool(condition())

    def check(mid: int | None, what: str) -> None:
        if not came(lambda: mid in verdicts) or any(each.is_failure for each in verdicts[mid or 0]):
            raise BrokerError(f"{broker} does not let this account {what}; check its access list")

    probe, token = topics.topic(device_id, topics.PROBE), uuid4().hex.encode()
    for name in (topics.COMMAND, topics.DELIVERY_COMMAND, topics.PROBE):
        topic = topics.topic(device_id, name)
        check(client.subscribe(topic, 1)[1], f"read {topic}")
    # Of the kiosk's real topics, only this one can take a message that misleads no subscriber.
    topic, reply = topics.topic(device_id, topics.REPLY), Reply(id=token.decode(), ok=True)
    check(client.publish(topic, reply.model_dump_json(exclude_none=True), 1).mid, f"write {topic}")
    began = time.monotonic()
    check(client.publish(probe, token, 1).mid, f"write {probe}, which only this check needs")
    if not came(lambda: token in [message.payload for message in heard]):
        cure = f"let this account read and write {probe}"
        cure += ", and on RabbitMQ take the dots out of device.id" if "." in device_id else ""
        raise BrokerError(f"{broker} did not return a message; {cure}")
    if changed := [each.topic for each in heard if each.payload == token and each.topic != probe]:
        raise BrokerError(f"{broker} turns {probe} into {changed[0]}; take the dots out of device.id")
    return time.monotonic() - began
