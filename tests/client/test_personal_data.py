"""What was read from a document travels in `capture/result`, and shows nowhere else."""

import logging

from deglare.client import Kiosk
from deglare.config.mqtt import MqttConfig
from deglare.tools.prometheus import FleetCollector
from tests.support.command import deglare
from tests.support.mosquitto import wait_for
from tests.support.small_kiosk import SmallKiosk

SECRET = "ERIKSSON"
READ = {
    "barcodes": [{"format": "QRCode", "text": SECRET, "base64": "", "corners": []}],
    "mrz": {"type": "TD3", "lines": [f"P<UTO{SECRET}<<ANNA"], "valid": True, "surname": SECRET},
}


def test_it_reaches_no_log_status_event_metric_ledger_or_plain_line(broker, listener, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    metrics = FleetCollector(MqttConfig(broker=broker.url), None)
    metrics.subscription.open()
    with SmallKiosk(tmp_path, broker.url) as kiosk:
        with Kiosk(broker.url, name="away") as client:
            kiosk.take(**READ)
            shown = [repr(next(client.captures(90)))]
        for name, options in {"files": [], "pdf": ["--pdf"]}.items():
            done = deglare(
                "watch", "--broker", broker.url, "-o", tmp_path / name, "--name", name, "--count", 1, *options
            )
            assert "capture 1" in done.stdout
            shown += [done.stdout, done.stderr]
        kiosk.age(25 * 3600)
        listener.wait_json("event", event="expired")
        wait_for(lambda: "captures_total" in str(list(metrics.collect())))
        shown += [str(list(metrics.collect())), caplog.text, (tmp_path / "k1.json").read_text()]
    metrics.subscription.close()
    shown += [str(each.payload) for each in listener.messages if not each.topic.endswith("/result")]
    assert SECRET not in str(shown)
    (result,) = tmp_path.glob("files/*.json")
    assert result.read_text().count(SECRET) == 3
