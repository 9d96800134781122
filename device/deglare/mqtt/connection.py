"""Reaching the broker: the one place that turns `[mqtt]` into a paho client."""

import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError, ConfigError

UNANNOUNCED_LIMIT = 1_000_000
"""The packet size assumed of a broker that announces none."""
CONNECT_TIMEOUT_S = 8.0


@dataclass(frozen=True)
class Connection:
    client: Client
    max_packet_bytes: int
    limit_is_announced: bool


class _VersionRefusedError(BrokerError):
    pass


class _NoAnswerError(BrokerError):
    pass


def make_client(config: MqttConfig, client_id: str = "") -> Client:
    """A client with the address, version, TLS and password set, for `loop_start` or `reconnect`.

    It takes version 2 callbacks, and has a clean session: subscribe in `on_connect`.
    """
    protocol = MQTTv5 if config.protocol == "5" else MQTTv311
    client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol)
    if config.username:
        password = _read_password(config.password_file) if config.password_file else None
        client.username_pw_set(config.username, password)
    if config.tls:
        client.tls_set_context(_tls_context(config))
    client.reconnect_delay_set(1, 5)
    client.connect_async(config.host, config.port, config.keepalive_s)
    return client


def connect(
    config: MqttConfig, client_id: str = "", prepare: Callable[[Client], object] = lambda client: None
) -> Connection:
    """Connect and log in now, in 3.1.1 if the broker refuses 5; raises BrokerError.

    `prepare` sees each new client first, to set its will or callbacks. The caller runs the network loop.
    """
    if config.protocol != "5":
        return _connect(config, client_id, prepare)
    with suppress(_VersionRefusedError):
        try:
            return _connect(config, client_id, prepare)
        except _NoAnswerError:
            # amqtt refuses only a bare CONNECT outright. Silence alone may be an outage, and is no reason
            # to spend a long connection without MQTT 5's packet limit and reason codes.
            if client_id:
                _connect(config, "", lambda client: None).client.disconnect()
            raise
    return _connect(config.model_copy(update={"protocol": "3.1.1"}), client_id, prepare)


def _connect(config: MqttConfig, client_id: str, prepare: Callable[[Client], object]) -> Connection:
    client = make_client(config, client_id)
    prepare(client)
    answers: list[tuple[ReasonCode, Properties | None]] = []
    callers_callback = client.on_connect
    client.on_connect = lambda _client, _data, _flags, reason, announced: answers.append((reason, announced))
    deadline = time.monotonic() + CONNECT_TIMEOUT_S
    try:
        client.reconnect()
        while not answers and client.socket() and time.monotonic() < deadline:
            client.loop(0.2)
    except ssl.SSLError as error:
        raise BrokerError(f"TLS with {config.broker} failed: {error}; check the certificates") from error
    except (OSError, UnicodeError) as error:  # the latter for a host name that DNS cannot spell
        raise BrokerError(f"cannot reach the broker at {config.broker}: {error}") from error
    client.on_connect = callers_callback
    if not answers:
        if sock := client.socket():
            sock.close()
            raise _NoAnswerError(f"the broker at {config.broker} does not answer")
        needs = "a client certificate" if config.tls else "mqtts://"
        raise _NoAnswerError(
            f'the broker at {config.broker} hung up; it may need {needs}, or protocol = "3.1.1"'
        )
    reason, announced = answers[0]
    if reason == "Unsupported protocol version":
        raise _VersionRefusedError(f"the broker at {config.broker} does not speak MQTT {config.protocol}")
    if reason.is_failure:
        raise BrokerError(f"the broker at {config.broker} refused us ({reason}); check the name and password")
    limit = getattr(announced, "MaximumPacketSize", None)
    known = [each for each in (limit, config.max_packet_bytes) if each]
    return Connection(client, min(known, default=UNANNOUNCED_LIMIT), limit is not None)


def _read_password(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip("\r\n")
    except OSError as error:
        raise ConfigError(f"cannot read the password file {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise ConfigError(f"the password file {path} is not UTF-8 text") from None


def _tls_context(config: MqttConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise ConfigError(f"cannot use mqtt.ca_file {config.ca_file}: {error.strerror}") from error
    if config.cert_file:
        try:
            # An empty password, so that an encrypted key fails here instead of prompting.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            raise ConfigError(
                f"cannot use the client certificate {config.cert_file} and its key: {error.strerror}; "
                "both must be PEM, and the key unencrypted"
            ) from error
    return context
