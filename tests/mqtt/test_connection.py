"""Logging in, TLS and versions, against real brokers."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from deglare.client import Kiosk
from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError, ConfigError
from deglare.mqtt.connection import connect, make_client
from deglare.tools.brokers import EmbeddedBroker
from tests.support import require
from tests.support.clock import Clock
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
        with_will = connect(MqttConfig(broker=broker.url), "deglare-k1", ("a/b", b"x"))
        assert with_will.client.protocol == 4


def test_an_absent_broker_is_named():
    url = f"mqtt://127.0.0.1:{free_port()}"
    with pytest.raises(BrokerError, match=f"cannot reach the broker at {url}"):
        connected(broker=url)


def test_a_refused_will_is_named(tmp_path):
    with Mosquitto(tmp_path, "retain_available false") as broker:
        for protocol in ("5", "3.1.1"):
            with pytest.raises(BrokerError, match=r"refuses the kiosk's will.*retain") as refusal:
                connect(MqttConfig(broker=broker.url, protocol=protocol), "k1", ("a/b", b"x"))
            assert "password" not in str(refusal.value)


def test_a_broker_that_needs_a_client_id_says_so(tmp_path):
    with Mosquitto(tmp_path, "allow_zero_length_clientid false") as broker:
        with pytest.raises(BrokerError, match="client_id"):
            connected(broker=broker.url)
        with Kiosk(broker.url, client_id="reader-1"):
            assert "as reader-1 " in (broker.folder / "log").read_text()


def test_a_certificate_from_the_future_points_at_the_clock(tmp_path, keys):
    settings = [f"cafile {keys}/ca.pem", f"certfile {keys}/broker.pem", f"keyfile {keys}/broker.key"]
    clock = Clock(tmp_path)
    clock.set_year(1970)
    with Mosquitto(tmp_path, *settings) as broker:
        command = [sys.executable, "-m", "deglare", "watch", "--broker", f"mqtts://127.0.0.1:{broker.port}"]
        command += ["--ca-file", keys / "ca.pem", "--timeout", "1"]
        done = subprocess.run(command, env=os.environ | clock.env, capture_output=True, text=True)
    assert "not yet valid" in done.stderr and "clock, which says 1970" in done.stderr


def test_the_tls_handshake_names_the_protocol(keys):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keys / "broker.pem", keys / "broker.key")
    context.set_alpn_protocols(["h2", "x-amzn-mqtt-ca"])
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:

        def chosen():
            with server, context.wrap_socket(server.accept()[0], server_side=True) as connection:
                return connection.selected_alpn_protocol()

        answer, url = pool.submit(chosen), f"mqtts://127.0.0.1:{server.getsockname()[1]}"
        with suppress(BrokerError):
            connected(broker=url, ca_file=keys / "ca.pem", alpn="x-amzn-mqtt-ca")
        assert answer.result(60) == "x-amzn-mqtt-ca"


def test_aws_iot_is_known_by_its_host_name():
    config = MqttConfig(broker="mqtts://a1b2-ats.iot.eu-west-1.amazonaws.com:443")
    assert config.is_aws_iot and make_client(config).keepalive == 30
    assert not MqttConfig(broker="mqtts://b-1.mq.eu-west-1.amazonaws.com").is_aws_iot
