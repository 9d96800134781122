"""The `[mqtt]` and `[outbox]` tables: how captures reach their subscribers."""

import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from deglare.config.toml_file import Section

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
EXPIRY_S = 300.0
OWED_EXPIRY_S = 86400.0


class MqttConfig(Section):
    broker: str = Field(
        "mqtt://127.0.0.1:1883",
        description="`mqtt://HOST:PORT`, or `mqtts://HOST:PORT` for TLS. For WebSockets, "
        "`ws://HOST:PORT/PATH` or `wss://HOST:PORT/PATH`.",
    )
    protocol: Literal["5", "3.1.1"] = Field(
        "5", description="The MQTT version to try first, 5 or 3.1.1. If the broker refuses 5, 3.1.1 is tried."
    )
    client_id: str | None = Field(
        None,
        min_length=1,
        max_length=128,
        examples=["front-desk"],
        description="The MQTT client id, which no two connections may share. By default a kiosk uses "
        "`deglare-` and its device id, and a subscriber lets the broker choose.",
    )
    username: str | None = Field(None, examples=["kiosk"], description="The name to log in with.")
    password_file: Path | None = Field(
        None, examples=["kiosk.password"], description="A file that holds the password and nothing else."
    )
    ca_file: Path | None = Field(
        None,
        examples=["broker-ca.pem"],
        description="The certificate of the authority that signed the broker's certificate. By default the "
        "system's authorities are trusted.",
    )
    cert_file: Path | None = Field(
        None, examples=["kiosk.pem"], description="A client certificate, where the broker asks for one."
    )
    key_file: Path | None = Field(
        None,
        examples=["kiosk.key"],
        description="The client certificate's unencrypted key, unless `cert_file` holds that too.",
    )
    alpn: str | None = Field(
        None,
        pattern="^[!-~]{1,255}$",
        examples=["x-amzn-mqtt-ca"],
        description="The protocol to name in the TLS handshake, for a broker that shares port 443. For AWS "
        "IoT on that port, it is set automatically.",
    )
    aws_iot: bool | None = Field(
        None,
        examples=[True],
        description="Stay within AWS IoT Core's limits on size and rate. This is on by default for AWS "
        "IoT's host names; set it for a custom domain.",
    )
    allow_unencrypted_remote: bool = Field(
        False,
        description="Allow `mqtt://` or `ws://` to another machine. Anyone on the LAN can then read the "
        "documents and the password.",
    )
    max_packet_bytes: int | None = Field(
        None,
        ge=16_384,
        examples=[1_000_000],
        description="The largest packet to send; images are fitted to it. By default the limit that the "
        "broker announces, or 1,000,000 where it announces none. An announced limit is never exceeded.",
    )
    keepalive_s: int = Field(
        20,
        ge=2,
        le=3600,
        description="The MQTT keep-alive, in seconds. A broker that is silent for twice this long counts as"
        " disconnected.",
    )
    max_commands_per_s: float = Field(
        50.0, ge=1, description="Commands beyond this rate are refused, after a burst of ten seconds' worth."
    )

    @field_validator("broker")
    @classmethod
    def _is_a_url(cls, broker: str) -> str:
        if "@" in broker:
            raise ValueError(
                "a name or password in the address would show in the process list; "
                "set mqtt.username and mqtt.password_file instead"
            )
        with suppress(ValueError):
            url = urlsplit(broker)
            plain = (url.path in ("", "/") or url.scheme in ("ws", "wss")) and not url.query + url.fragment
            if url.scheme in PORTS and url.hostname and url.port != 0 and plain:
                return broker
        raise ValueError(
            "write it as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS; ws:// and wss:// also work"
        )

    @field_validator("protocol", mode="before")
    @classmethod
    def _five_needs_no_quotes(cls, protocol: object) -> object:
        return "5" if protocol == 5 else protocol

    @model_validator(mode="after")
    def _is_safe(self) -> "MqttConfig":
        if not (self.tls or self.local or self.allow_unencrypted_remote):
            raise ValueError(
                f"{self.broker} would carry documents over the network unencrypted; use mqtts://, "
                "or set allow_unencrypted_remote = true under [mqtt]"
            )
        if (self.ca_file or self.cert_file or self.alpn) and not self.tls:
            raise ValueError("alpn, ca_file and cert_file need a broker address that starts with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.password_file and not self.username:
            raise ValueError("password_file needs username")
        return self

    @property
    def host(self) -> str:
        return urlsplit(self.broker).hostname or ""

    @property
    def port(self) -> int:
        url = urlsplit(self.broker)
        return url.port or PORTS[url.scheme]

    @property
    def tls(self) -> bool:
        return urlsplit(self.broker).scheme in ("mqtts", "wss")

    @property
    def websocket_path(self) -> str | None:
        url = urlsplit(self.broker)
        return (url.path or "/mqtt") if url.scheme in ("ws", "wss") else None

    @property
    def is_aws_iot(self) -> bool:
        if self.aws_iot is None:
            return bool(re.search(r"\.iot\.[\w-]+\.amazonaws\.com(\.cn)?$", self.host))
        return self.aws_iot

    @property
    def local(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"


class OutboxConfig(Section):
    expiry_s: float | None = Field(
        None,
        ge=1,
        le=30 * 86400,
        examples=[3600],
        description="How many seconds a capture is held at most. The default is 24 hours if a named "
        "subscriber has yet to acknowledge it, and otherwise 5 minutes.",
    )
    forget_after_s: float = Field(
        7 * 86400.0,
        ge=600,
        description="A named subscriber that is away for this long is forgotten, and nothing is held for it.",
    )
    max_captures: int = Field(200, ge=1, le=1000, description="The most captures to hold.")
    max_megabytes: float = Field(256.0, gt=0, description="The most space that the held captures may take.")
    folder: Path | None = Field(
        None,
        examples=["/var/lib/deglare/outbox"],
        description="Where captures are held. By default they are in RAM, under `device.runtime_dir`, and "
        "survive a crash but not a power cut. On a disk they survive both, but are stored "
        "unencrypted.",
    )

    def lifetime_s(self, owed: bool) -> float:
        return self.expiry_s or (OWED_EXPIRY_S if owed else EXPIRY_S)
