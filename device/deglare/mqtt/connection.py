"""Reaching the broker: the one place that turns `[mqtt]` into a paho client."""

import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from paho.mqtt.client import Client, MQTTv5, MQTTv311, WebsocketConnectionError
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError, ConfigError
from deglare.mqtt import aws_iot

UNANNOUNCED_LIMIT = 1_000_000
"""The packet size assumed of a broker that announces none."""
CONNECT_TIMEOUT_S = 8.0
_NOT_YET_VALID, _EXPIRED = 9, 10  # OpenSSL's verdicts on a certificate


@dataclass(frozen=True)
class Connection:
    client: Client
    max_packet_bytes: int
    shares: bool
    """Whether the broker says that it has shared subscriptions."""


class _VersionRefusedError(BrokerError):
    pass


class _NoAnswerError(BrokerError):
    pass


class _HungUpError(_NoAnswerError):
    pass


class RefusedError(BrokerError):
    """The broker is there, and does not let us in."""


class _Client(Client):
    def _sock_send(self, buf: bytes | bytearray) -> int:
        # paho discards a packet of which its WebSocket could write only a part, and most images are such.
        if sent := super()._sock_send(buf):
            return sent
        self._call_socket_register_write()
        raise BlockingIOError


def kiosk_client_id(config: MqttConfig, device_id: str) -> str:
    return config.client_id or f"deglare-{device_id}"


def make_client(config: MqttConfig, client_id: str = "") -> Client:
    """A client with the address, version, TLS and password set, for `loop_start` or `reconnect`.

    It takes version 2 callbacks, and has a clean session: subscribe in `on_connect`.
    """
    protocol = MQTTv5 if config.protocol == "5" else MQTTv311
    path = config.websocket_path
    client = _Client(
        CallbackAPIVersion.VERSION2, client_id, protocol=protocol, transport="websockets" if path else "tcp"
    )
    if path:
        client.ws_set_options(path)
    if config.username:
        password = _read_password(config.password_file) if config.password_file else None
        client.username_pw_set(config.username, password)
    if config.tls:
        client.tls_set_context(_tls_context(config))
    client.reconnect_delay_set(1, 5)
    keepalive_s = config.keepalive_s
    if config.is_aws_iot:
        keepalive_s = min(max(keepalive_s, aws_iot.KEEPALIVE_S[0]), aws_iot.KEEPALIVE_S[1])
    client.connect_async(config.host, config.port, keepalive_s)
    return client


def connect(config: MqttConfig, client_id: str = "", will: tuple[str, bytes] | None = None) -> Connection:
    """Connect and log in now, in 3.1.1 if the broker refuses 5; raises BrokerError.

    `will` is a topic and its retained payload. The caller sets the callbacks, and runs the network loop.
    """
    try:
        return _connect(config, client_id, will)
    except _VersionRefusedError:
        if config.protocol != "5":
            raise
    except (_NoAnswerError, RefusedError) as failure:
        if not _needs_older_version(config, client_id, will, failure):
            raise
    return connect(_older(config), client_id, will)


def _older(config: MqttConfig) -> MqttConfig:
    return config.model_copy(update={"protocol": "3.1.1"})


def _needs_older_version(
    config: MqttConfig, client_id: str, will: tuple[str, bytes] | None, failure: BrokerError
) -> bool:
    """Find the cause of a failure by asking for less. Raises BrokerError if that is the will."""
    if config.protocol == "5" and isinstance(failure, _HungUpError):  # as RabbitMQ before 3.13 does
        _connect(_older(config), client_id, None).client.disconnect()
        try:
            _connect(config, client_id, None).client.disconnect()
        except (_HungUpError, _VersionRefusedError):
            return True
    # amqtt refuses only a bare CONNECT outright. Silence alone may be an outage, and is no reason
    # to spend a long connection without MQTT 5's packet limit and reason codes.
    elif client_id and config.protocol == "5" and isinstance(failure, _NoAnswerError):
        with suppress(RefusedError):
            try:
                _connect(config, "", None).client.disconnect()
            except _VersionRefusedError:
                return True
    if will:
        _connect(config, client_id, None).client.disconnect()
        try:  # once more, since the broker may only have been starting
            _connect(config, client_id, will).client.disconnect()
        except (_NoAnswerError, RefusedError):
            raise BrokerError(
                f"the broker at {config.broker} takes the login, but refuses the kiosk's will; let it retain "
                f"messages, and let this account write {will[0]}"
            ) from failure
    return False


def _connect(config: MqttConfig, client_id: str, will: tuple[str, bytes] | None) -> Connection:
    client = make_client(config, client_id)
    if will:
        client.will_set(*will, qos=1, retain=True)
    answers: list[tuple[ReasonCode, Properties | None]] = []
    client.on_connect = lambda _client, _data, _flags, reason, announced: answers.append((reason, announced))
    deadline = time.monotonic() + CONNECT_TIMEOUT_S
    try:
        client.reconnect()
        while not answers and client.socket() and time.monotonic() < deadline:
            client.loop(0.2)
    except ssl.SSLError as error:
        raise BrokerError(f"TLS with {config.broker} failed: {error}; {_tls_cure(error)}") from error
    except WebsocketConnectionError as error:
        raise BrokerError(f"{config.broker} takes no WebSocket; check the port and the path") from error
    except (ValueError, KeyError) as error:  # a host name that DNS cannot spell, or an invalid packet
        raise BrokerError(f"cannot reach the broker at {config.broker}: {error!r}") from error
    except OSError as error:
        raise BrokerError(f"cannot reach the broker at {config.broker}: {error}") from error
    client.on_connect = None
    if not answers:
        if sock := client.socket():
            sock.close()
            raise _NoAnswerError(f"the broker at {config.broker} does not answer")
        needs = "a client certificate" if config.tls else "mqtts://"
        raise _HungUpError(f"the broker at {config.broker} hung up; it may need {needs}")
    reason, announced = answers[0]
    if reason == "Unsupported protocol version":
        raise _VersionRefusedError(f"the broker at {config.broker} does not speak MQTT {config.protocol}")
    if reason.is_failure:
        cure = "check the name and password"
        if reason == "Client identifier not valid" or (reason == "Unspecified error" and not client_id):
            cure = "it may need a client id: set mqtt.client_id, or give --client-id"
        raise RefusedError(f"the broker at {config.broker} refused us ({reason}); {cure}")
    limits = [getattr(announced, "MaximumPacketSize", None), config.max_packet_bytes]
    limits.append(aws_iot.MAX_PACKET_BYTES if config.is_aws_iot else None)
    shares = config.protocol == "5" and getattr(announced, "SharedSubscriptionAvailable", 1) == 1
    return Connection(client, min(filter(None, limits), default=UNANNOUNCED_LIMIT), shares)


def _tls_cure(error: ssl.SSLError) -> str:
    clock = f"this machine's clock, which says {datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC"
    cures = {_NOT_YET_VALID: f"set {clock}", _EXPIRED: f"renew the certificate, or set {clock}"}
    return cures.get(getattr(error, "verify_code", 0), "check the certificates")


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
    if config.alpn:
        context.set_alpn_protocols([config.alpn])
    elif config.is_aws_iot and config.port == 443 and not config.websocket_path:
        protocol = aws_iot.ALPN_WITH_CERTIFICATE if config.cert_file else aws_iot.ALPN_WITH_PASSWORD
        context.set_alpn_protocols([protocol])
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
