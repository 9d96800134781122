"""Logging in, TLS and versions, against real brokers."""

import shutil
import subprocess

import pytest

from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError, ConfigError
from deglare.mqtt.connection import connect
from deglare.tools.brokers import EmbeddedBroker
from tests.support import require
from tests.support.mosquitto import Mosquitto, free_port


def connected(**settings):
    connection = connect(MqttConfig(**settings))
    assert connection.client.is_connected()
    connection.client.disconnect()
    return connection


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    require(shutil.which("openssl"), "openssl")
    folder = tmp_path_factory.mktemp("keys")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for name, more in {
        "ca": "",
        "stranger": "",
        "kiosk": signed,
        "broker": f"{signed} -addext subjectAltName=IP:127.0.0.1",
    }.items():
        command = (
            f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        )
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


def test_tls_checks_both_sides(tmp_path, keys):
    settings = [f"cafile {keys}/ca.pem", f"certfile {keys}/broker.pem", f"keyfile {keys}/broker.key"]
    with Mosquitto(tmp_path, *settings, "require_certificate true") as broker:
        server = {"broker": f"mqtts://127.0.0.1:{broker.port}", "ca_file": keys / "ca.pem"}
        both = server | {"cert_file": keys / "kiosk.pem", "key_file": keys / "kiosk.key"}
        connected(**both)
        for wrong, said in [
            (server, "certificate"),
            (both | {"ca_file": keys / "stranger.pem"}, "verify failed"),
            (both | {"broker": f"mqtts://localhost:{broker.port}"}, "mismatch"),
            ({"broker": broker.url}, "mqtts://"),
        ]:
            with pytest.raises(BrokerError, match=said):
                connected(**wrong)
        with pytest.raises(ConfigError, match="client certificate"):
            connected(**both | {"key_file": keys / "stranger.key"})


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_password_comes_from_a_file(tmp_path, protocol):
    secret = tmp_path / "secret"
    with Mosquitto(tmp_path, users={"kiosk": "s3cret word"}) as broker:
        settings = {"broker": broker.url, "protocol": protocol, "username": "kiosk", "password_file": secret}
        with pytest.raises(ConfigError, match="password file"):
            connected(**settings)
        secret.write_text("s3cret word\r\n", encoding="utf-8-sig")
        connected(**settings)
        secret.write_text("mistyped")
        with pytest.raises(BrokerError, match="name and password") as refusal:
            connected(**settings)
        assert "mistyped" not in str(refusal.value)


def test_the_packet_limit_is_the_least_of_those_known(tmp_path):
    with Mosquitto(tmp_path, "max_packet_size 2000000") as broker:
        for settings, limit in [
            ({}, 2_000_000),
            ({"max_packet_bytes": 50_000}, 50_000),
            ({"max_packet_bytes": 9_000_000}, 2_000_000),
            ({"protocol": "3.1.1"}, 1_000_000),
        ]:
            assert connected(broker=broker.url, **settings).max_packet_bytes == limit


def test_a_broker_without_mqtt_5_is_asked_again():
    with EmbeddedBroker() as broker:
        assert connected(broker=broker.url).client.protocol == 4
        with_will = connect(
            MqttConfig(broker=broker.url), "deglare-k1", lambda client: client.will_set("a/b", b"x", 1)
        )
        assert with_will.client.protocol == 4


def test_an_absent_broker_is_named():
    url = f"mqtt://127.0.0.1:{free_port()}"
    with pytest.raises(BrokerError, match=f"cannot reach the broker at {url}"):
        connected(broker=url)
