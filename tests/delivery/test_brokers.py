"""The delivery rules, with the real kiosk's side and the real client, on each kind of broker."""

import itertools
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace
from uuid import uuid4

import pytest

from deglare.client import Kiosk
from deglare.config.mqtt import MqttConfig
from deglare.errors import BrokerError
from deglare.mqtt import aws_iot
from deglare.mqtt.probe import round_trip
from deglare.tools.brokers import EmbeddedBroker
from tests.support.command import deglare
from tests.support.mosquitto import Listener, Mosquitto, free_port, wait_for, websockets
from tests.support.rabbitmq import RabbitMQ
from tests.support.small_kiosk import SmallKiosk, noise

PATIENCE_S = 90


@pytest.fixture(scope="module")
def rabbitmq(tmp_path_factory):
    with RabbitMQ(tmp_path_factory.mktemp("rabbitmq")) as broker:
        yield broker


@pytest.fixture(params=["mosquitto", "128 KB", "websockets", "rabbitmq"])
def url(request, tmp_path):
    if request.param == "rabbitmq":
        yield request.getfixturevalue("rabbitmq").url
        return
    port = free_port()
    settings = {
        "128 KB": ["max_packet_size 131072"],
        "websockets": websockets(port),
    }
    with Mosquitto(tmp_path, *settings.get(request.param, [])) as broker:
        yield f"ws://127.0.0.1:{port}/mqtt" if request.param == "websockets" else broker.url


@pytest.fixture
def small(tmp_path, url):
    with SmallKiosk(tmp_path, url, f"k{uuid4().hex[:6]}") as small:
        yield small


def receive(kiosk, count):
    got = []
    for capture in itertools.islice(kiosk.captures(PATIENCE_S), count):
        kiosk.ack(capture)
        got.append((capture.image, capture.result))
    return sorted(got, key=lambda each: each[1].sequence)


def enrol(small, url, *names):
    for name in names:
        with Kiosk(url, name=name):
            wait_for(lambda: name in small.names)  # noqa: B023


def test_each_name_gets_everything_whatever_the_others_acknowledge(url, small):
    enrol(small, url, "archive", "ocr")
    with Kiosk(url, name="ocr") as ocr, Kiosk(url) as plain:
        sent = [small.take() for _ in range(6)]
        assert receive(plain, 6) == sent == receive(ocr, 6)
    wait_for(lambda: small.subscribers.readings()["held"] == [])
    small.age(23 * 3600)
    with Kiosk(url, name="archive") as archive:
        assert receive(archive, 6) == sent
    wait_for(lambda: not small.outbox.held())
    assert small.subscribers.readings()["losses"] == {}


def test_a_subscriber_without_a_name_or_a_device_id_fetches_what_it_missed(url, small):
    sent = [small.take() for _ in range(6)]
    wait_for(lambda: small.is_idle)
    with Kiosk(url) as kiosk:
        assert receive(kiosk, 6) == sent
    wait_for(lambda: not small.outbox.held())


def test_watch_asks_for_a_capture_of_each_item_and_enrols_nobody(url, small, tmp_path):
    small.items = 2
    done = deglare("watch", "--broker", url, "--capture", "-o", tmp_path / "inbox")
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("inbox/*.ocr.png"))) == 2
    wait_for(lambda: not small.outbox.held())
    assert small.names == set()


@pytest.mark.parametrize("url", ["mosquitto", "128 KB", "rabbitmq"], indirect=True)
@pytest.mark.parametrize("name", [None, "ocr"])
def test_a_large_image_arrives_whole(url, tmp_path, name):
    image = noise(1, side=1900)  # no JPEG of it fits in 1 MB
    with SmallKiosk(tmp_path, url, f"k{uuid4().hex[:6]}") as small, Kiosk(url, name=name) as kiosk:
        sent = small.take(image)
        assert receive(kiosk, 1) == [sent]


def test_a_kiosk_sends_large_packets_through_a_websocket(tmp_path):
    port = free_port()
    with (
        Mosquitto(tmp_path, *websockets(port)) as broker,
        SmallKiosk(tmp_path, f"ws://127.0.0.1:{port}", max_packet_bytes=16_000_000) as small,
        Kiosk(broker.url) as kiosk,  # Mosquitto 2.0.11 writes only 50 KB a second to a WebSocket
    ):
        sent = small.take(noise(1, side=1900))
        assert receive(kiosk, 1) == [sent]


def test_workers_share_the_captures_and_take_over_from_one_that_goes(url, small):
    got, stop = {0: [], 1: [], 2: []}, threading.Event()
    holding = threading.Barrier(3)

    def work(kiosk, mine):
        while not stop.is_set():
            for capture in kiosk.captures(0.2):
                mine.append((capture.image, capture.result))
                if len(mine) == 1:
                    holding.wait(PATIENCE_S)  # so each of the three must be given one

    with ExitStack() as stack:
        with Kiosk(url, name="ocr") as quitter:
            sent = [small.take() for _ in range(3)]
            next(quitter.captures(PATIENCE_S))
        workers = [stack.enter_context(Kiosk(url, name="ocr")) for _ in got]
        stack.callback(stop.set)
        for kiosk, mine in zip(workers, got.values(), strict=True):
            threading.Thread(target=work, args=[kiosk, mine]).start()
        sent += [small.take() for _ in range(30)]
        wait_for(lambda: not small.outbox.held())
    assert sorted(itertools.chain(*got.values()), key=lambda each: each[1].sequence) == sent
    assert all(got.values())


def test_the_round_trip_passes(url):
    assert "returned a message" in round_trip(MqttConfig(broker=url), "k1")


def test_the_round_trip_catches_a_dotted_id_on_rabbitmq(rabbitmq):
    with pytest.raises(BrokerError, match=r"dots out of device\.id"):
        round_trip(MqttConfig(broker=rabbitmq.url), "desk.1")


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_the_round_trip_catches_a_broker_that_denies_everything(tmp_path, protocol):
    with (
        Mosquitto(tmp_path, acl="topic other/#\n") as broker,
        pytest.raises(BrokerError, match="deglare/k1/"),
    ):
        round_trip(MqttConfig(broker=broker.url, protocol=protocol), "k1")


def test_the_installed_access_list_allows_names_parts_and_the_round_trip(tmp_path, pytestconfig):
    (secret := tmp_path / "secret").write_text("hunter2")
    acl = (pytestconfig.rootpath / "firmware_config/broker/acl").read_text()
    users = dict.fromkeys(["kiosk", "capture-reader"], "hunter2")
    kiosk, reader = ({"username": name, "password_file": secret} for name in users)
    with (
        Mosquitto(tmp_path, "max_packet_size 131072", users=users, acl=acl) as broker,
        SmallKiosk(tmp_path, broker.url, **kiosk) as small,
    ):
        round_trip(MqttConfig(broker=broker.url, **kiosk), "k1")
        sent = [small.take(noise(1, side=800))]
        wait_for(lambda: small.is_idle)
        with Kiosk(broker.url, name="ocr", **reader) as client:
            sent.append(small.take())
            assert receive(client, 2) == sent
            assert client.leave() == ["k1"]
        assert not (small.names or small.outbox.held() or small.faults.current)


def test_the_broker_deals_each_image_to_one_worker(tmp_path):
    with Mosquitto(tmp_path, "log_type all") as broker, SmallKiosk(tmp_path, broker.url) as small:
        with Kiosk(broker.url, name="ocr") as first, Kiosk(broker.url, name="ocr") as second:
            for _ in range(10):
                small.take()
            wait_for(lambda: len(first._session.inbox.waiting) == len(second._session.inbox.waiting) == 5)
        lines = (broker.folder / "log").read_text().splitlines()
    assert sum("Sending PUBLISH" in line and "/capture/image'" in line for line in lines) == 10


def test_names_work_on_the_demos_broker(tmp_path):
    with EmbeddedBroker() as broker, SmallKiosk(tmp_path, broker.url, protocol="3.1.1") as small:
        sent = [small.take()]
        wait_for(lambda: small.is_idle)
        with Kiosk(broker.url, name="ocr") as kiosk:
            sent.append(small.take())
            assert receive(kiosk, 2) == sent


def test_the_demos_broker_sends_a_subscriber_only_its_own_topics():
    with EmbeddedBroker() as broker, Listener(broker.url, protocol="3.1.1") as everything:
        for name in "status", "availability":
            everything.client.publish(f"deglare/k1/{name}", b"kept", qos=1, retain=True).wait_for_publish()
        wait_for(lambda: len(everything.messages) == 2)
        with Listener(broker.url, names=["status"], protocol="3.1.1") as one:
            everything.client.publish("deglare/k1/status", b"new", qos=1)
            wait_for(lambda: b"new" in one.payloads("status"))
    assert [each.payload for each in one.messages] == [b"kept", b"new"]


def test_a_kiosk_stays_within_the_limits_of_aws_iot(tmp_path, broker, monkeypatch):
    from paho.mqtt.client import Client

    left, publish = [], Client.publish

    def record(client, topic, payload, qos=0, retain=False, properties=None):
        if not topic.endswith("/delivery"):
            left.append(SimpleNamespace(at=time.monotonic(), topic=topic, size=len(payload), retain=retain))
        return publish(client, topic, payload, qos, retain, properties)

    monkeypatch.setattr(Client, "publish", record)
    with (
        SmallKiosk(tmp_path, broker.url, status_every_s=0.05, aws_iot=True) as small,
        Kiosk(broker.url) as kiosk,
        Listener(broker.url, names=["reply"]) as listener,
    ):
        sent = small.take(noise(1, side=1000))
        for sequence in range(150):
            listener.client.publish(
                "deglare/k1/command/delivery", f'{{"action": "ack", "sequence": {sequence + 9}}}'
            )
        assert receive(kiosk, 1) == [sent]
    for first in left:
        second = [each for each in left if first.at <= each.at < first.at + 1]
        assert first.size <= aws_iot.MAX_PACKET_BYTES
        assert len(second) <= 100 and sum(each.size for each in second) <= 512_000
        assert sum(each.retain for each in second if each.topic == first.topic) <= 1
