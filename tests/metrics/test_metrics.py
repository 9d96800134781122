"""`deglare metrics` and the shipped alert rules, against real Prometheus."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from deglare.client import Kiosk
from deglare.config import Config
from deglare.config.mqtt import MqttConfig
from deglare.delivery.fingerprints import Fingerprints
from deglare.mqtt import topics
from deglare.tools.prometheus import serve_metrics
from tests.client.scripted_kiosk import ScriptedKiosk
from tests.support import require
from tests.support.mosquitto import free_port, wait_for
from tests.support.small_kiosk import SmallKiosk

SHIPPED = Path(__file__).parents[2] / "firmware_config/prometheus"


def get(url):
    return build_opener(ProxyHandler({})).open(url).read().decode()


@pytest.fixture
def exporter(broker):
    with serve_metrics(MqttConfig(broker=broker.url), "127.0.0.1", 0) as url:
        yield url


@pytest.fixture
def query(exporter, tmp_path):
    """Asks a Prometheus that has the shipped files, with its port and its pace changed."""
    require(shutil.which("prometheus"), "prometheus")
    shutil.copy(SHIPPED / "alerts.yml", tmp_path)
    config = (SHIPPED / "prometheus.yml").read_text().replace("127.0.0.1:9746", exporter.split("/")[2])
    (tmp_path / "prometheus.yml").write_text(config.replace("15s", "1s"))
    address = f"127.0.0.1:{free_port()}"

    def query(expression, label):
        try:
            answer = json.loads(get(f"http://{address}/api/v1/query?{urlencode({'query': expression})}"))
        except OSError:  # it is starting
            return {}
        return {each["metric"][label]: float(each["value"][1]) for each in answer["data"]["result"]}

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with subprocess.Popen(["prometheus", *options], cwd=tmp_path) as prometheus:
        yield query
        prometheus.kill()


def test_prometheus_gets_the_counts_and_raises_the_alerts(broker, query, tmp_path):
    with (
        SmallKiosk(tmp_path, broker.url) as kiosk,
        ScriptedKiosk(broker.url, "k2", repeats_status=True) as hot,
    ):
        hot.status(temperatures={"gpu-thermal": 97.0})
        with Kiosk(broker.url, "k1", name="ocr"):
            wait_for(lambda: kiosk.names)
        kiosk.take()
        kiosk.take(verdict="retake", reasons=["glare", "blur"])
        kiosk.age(400)
        wait_for(lambda: query("deglare_captures_total", "verdict") == {"ok": 1, "retake": 1})
        assert query("deglare_retake_reasons_total", "reason") == {"glare": 1, "blur": 1}
        assert query("deglare_owed_captures", "subscriber") == {"ocr": 2}
        wait_for(lambda: query("ALERTS", "alertname").keys() == {"DeglareDeliveriesOverdue", "DeglareHot"})
        kiosk.age(86400)
        wait_for(lambda: query('ALERTS{alertname="DeglareCapturesLost"}', "kiosk") == {"k1": 1})
    wait_for(lambda: query('ALERTS{alertname="DeglareKioskOffline"}', "kiosk").keys() == {"k1", "k2"})


def test_the_slow_rules_fire_when_they_should():
    require(shutil.which("promtool"), "promtool")
    cases = Path(__file__).with_name("rule_cases.yml")
    done = subprocess.run(["promtool", "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_odd_text_stays_a_label_and_nothing_of_a_document_is_served(broker, exporter):
    with ScriptedKiosk(broker.url, repeats_status=True) as kiosk:
        kiosk.publish(topics.STATUS, b"{")
        kiosk.take()
        kiosk.status(model='a"} 1\ndeglare_up{kiosk="x', transaction="Ms Eriksson")
        text = wait_for(lambda: "deglare_info" in (text := get(exporter)) and 'model="a' in text and text)
    assert [line for line in text.splitlines() if line.startswith("deglare_up{")] == [
        'deglare_up{kiosk="k1"} 1.0'
    ]
    assert "Eriksson" not in text


def test_like_kiosks_have_like_fingerprints(tmp_path):
    def readings(device_id, **tables):
        return Fingerprints(
            Config.model_validate({"device": {"id": device_id, "state_dir": tmp_path}, **tables})
        ).readings()

    assert readings("a") == readings("b") != readings("a", capture={"automatic": False})
    assert "calibration_hash" not in readings("a")
    (tmp_path / "calibration.json").write_text("{}")
    assert readings("a")["calibration_hash"] == "44136fa355b3"
