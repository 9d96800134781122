"""The `[mqtt]` and `[outbox]` tables: how captures reach their subscribers."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from deglare.config.toml_file import Section

PORTS = {"mqtt": 1883, "mqtts": 8883}


class MqttConfig(Section):
    broker: str = Field(
        "mqtt://127.0.0.1:1883", description="`mqtt://HOST:PORT`, or `mqtts://HOST:PORT` for TLS."
    )
    protocol: Literal["5", "3.1.1"] = Field(
        "5", description="The MQTT version to try first. A broker that refuses 5 is asked again in 3.1.1."
    )
    username: str | None = Field(None, examples=["kiosk"], description="The name to log in with.")
    password_file: Path | None = Field(
        None, examples=["kiosk.password"], description="A file that holds the password and nothing else."
    )
    ca_file: Path | None = Field(
        None,
        examples=["broker-ca.pem"],
        description="The authority that signed the broker's certificate. By default the system's.",
    )
    cert_file: Path | None = Field(
        None, examples=["kiosk.pem"], description="A client certificate, where the broker asks for one."
    )
    key_file: Path | None = Field(
        None, examples=["kiosk.key"], description="Its unencrypted key, unless `cert_file` holds that too."
    )
    allow_unencrypted_remote: bool = Field(
        False,
        description="Allow `mqtt://` to another machine. Anyone on the network can then read the documents "
        "and the password.",
    )
    max_packet_bytes: int | None = Field(
        None,
        ge=16_384,
        examples=[1_000_000],
        description="The largest packet to send; images are fitted to it. By default the limit that the "
        "broker announces, or 1,000,000 where it announces none. An announced limit is never exceeded.",
    )
    keepalive_s: int = Field(
        20, ge=2, le=3600, description="A broker that is silent for twice this long counts as gone."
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
            plain = url.path in ("", "/") and not url.query and not url.fragment
            if url.scheme in PORTS and url.hostname and url.port != 0 and plain:
                return broker
        raise ValueError("write it as mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")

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
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("ca_file and cert_file need a broker address that starts with mqtts://")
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
        return urlsplit(self.broker).scheme == "mqtts"

    @property
    def local(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"


class OutboxConfig(Section):
    expiry_s: float = Field(
        300.0, ge=1, le=30 * 86400, description="How long a capture is held if nobody acknowledges it."
    )
    max_captures: int = Field(200, ge=1, le=1000, description="The most captures to hold.")
    max_megabytes: float = Field(256.0, gt=0, description="The most room that they may take.")
    folder: Path | None = Field(
        None,
        examples=["/var/lib/deglare/outbox"],
        description="By default captures are held under `device.runtime_dir`, in RAM, where they outlive a "
        "crash but not a power cut. A folder on a disk outlives both, and stores documents unencrypted.",
    )
