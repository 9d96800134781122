"""Turns the `status` of every kiosk on a broker into Prometheus's metrics. It reads no capture."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.registry import Collector

from deglare.client.presence import AnyStatus, Presence
from deglare.client.subscription import Subscription
from deglare.config.mqtt import MqttConfig
from deglare.errors import InputError
from deglare.mqtt import topics
from deglare.mqtt.messages import Percentiles

METRICS = {
    "broker_up": ("gauge", "Whether `deglare metrics` is connected to the broker."),
    "up": ("gauge", "Whether the kiosk is connected, and has sent a status in the last ten seconds."),
    "info": ("gauge", "The kiosk's release, model, back end, and hashes of its settings and calibration."),
    "state": ("gauge", "The state that the kiosk is in."),
    "fault": ("gauge", "Each fault that the kiosk has now."),
    "uptime_seconds": ("gauge", "Since the daemon started."),
    "calibration_timestamp_seconds": ("gauge", "When the kiosk was calibrated."),
    "captures": ("counter", "Captures, by verdict."),
    "retake_reasons": ("counter", "Reasons given for a retake."),
    "losses": ("counter", "Captures that left the outbox unacknowledged, by the event that said so."),
    "held_captures": ("gauge", "Captures in the outbox that have had no ack without a name."),
    "owed_captures": ("gauge", "Captures that a named subscriber has not acknowledged."),
    "subscriber_away_seconds": (
        "gauge",
        "Since a named subscriber last spoke. An idle one does each minute.",
    ),
    "capture_seconds": ("gauge", "From exposure to the outbox, over the last 100 captures."),
    "frame_latency_seconds": ("gauge", "From exposure to the broker, over the last five seconds."),
    "frames_per_second": ("gauge", "Live frames sent."),
    "temperature_celsius": ("gauge", "By thermal zone."),
}
_LOSSES = ("expired", "evicted", "unacknowledged")

Sample = tuple[str, dict[str, str], float]


def _samples(status: AnyStatus) -> Iterator[Sample]:
    facts = ("version", "model", "backend", "config_hash", "calibration_hash")
    yield "info", {key: getattr(status, key) or "" for key in facts}, 1
    yield "state", {"state": status.state}, 1
    yield from (("fault", {"code": code}, 1) for code in {fault.code for fault in status.faults})
    yield "uptime_seconds", {}, status.uptime_s
    if status.calibrated_at:
        yield "calibration_timestamp_seconds", {}, status.calibrated_at.timestamp()
    yield from (("captures", {"verdict": key}, count) for key, count in status.verdicts.items())
    yield from (("retake_reasons", {"reason": key}, count) for key, count in status.reasons.items())
    # From zero, or Prometheus would not see the first loss as an increase.
    yield from (("losses", {"event": key}, status.losses.get(key, 0)) for key in _LOSSES)
    yield "held_captures", {}, len(status.held)
    for name, account in (status.subscribers or {}).items():
        yield "owed_captures", {"subscriber": name}, account.owed
        yield "subscriber_away_seconds", {"subscriber": name}, account.away_s
    yield from _percentiles("capture_seconds", status.capture_ms)
    yield from _percentiles("frame_latency_seconds", status.latency_ms)
    yield "frames_per_second", {}, status.fps
    yield from (("temperature_celsius", {"zone": zone}, c) for zone, c in status.temperatures.items())


def _percentiles(name: str, milliseconds: Percentiles | None) -> Iterator[Sample]:
    if milliseconds:
        yield name, {"percentile": "50"}, milliseconds.p50 / 1000
        yield name, {"percentile": "99"}, milliseconds.p99 / 1000


class FleetCollector(Collector):
    def __init__(self, config: MqttConfig, device_id: str | None) -> None:
        self._lock = threading.Lock()
        self._kiosks: dict[str, Presence] = {}
        names = (topics.AVAILABILITY, topics.STATUS)
        self.subscription = Subscription(config, device_id, names, self._receive, lambda: None)

    def collect(self) -> Iterator[Metric]:
        now, connected = time.monotonic(), not self.subscription.problem
        samples: list[Sample] = [("broker_up", {}, connected)]
        with self._lock:
            for device_id, kiosk in sorted(self._kiosks.items()):
                is_up = connected and kiosk.word(now) == "online"
                # A kiosk that is away has no readings: its last ones would pass for current.
                samples.append(("up", {"kiosk": device_id}, is_up))
                for name, labels, value in _samples(kiosk.status) if is_up and kiosk.status else []:
                    samples.append((name, {"kiosk": device_id, **labels}, value))
        metrics = {name: Metric(f"deglare_{name}", text, kind) for name, (kind, text) in METRICS.items()}
        for name, labels, value in samples:
            metric = metrics[name]
            metric.add_sample(metric.name + "_total" * (metric.type == "counter"), labels, float(value))
        yield from metrics.values()

    def _receive(self, device_id: str, name: str, payload: bytes, retained: bool) -> None:
        with self._lock:
            if payload:
                self._kiosks.setdefault(device_id, Presence()).add(name, payload, retained, time.monotonic())
            else:  # its owner has retired it
                self._kiosks.pop(device_id, None)


@contextmanager
def serve_metrics(config: MqttConfig, address: str, port: int, device_id: str | None = None) -> Iterator[str]:
    """Serve in threads of its own, and yield the address to scrape.

    Raises BrokerError if the broker is away now, and InputError if the port cannot be had.
    """
    collector, registry = FleetCollector(config, device_id), CollectorRegistry()
    registry.register(collector)
    try:
        server, _ = start_http_server(port, address, registry)
    except OSError as error:
        raise InputError(
            f"cannot serve on {address}, port {port}: {error.strerror}; see --address and --port"
        ) from error
    try:
        collector.subscription.open()
        yield f"http://{f'[{address}]' if ':' in address else address}:{server.server_port}/metrics"
    finally:
        collector.subscription.close()
        server.shutdown()
        server.server_close()
