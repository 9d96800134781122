"""What one run of the benchmark found, and how that stands against the product's targets."""

from dataclasses import dataclass

from deglare.bench.projection import Projection
from deglare.bench.stages import CAMERA_FPS, NETWORK, PEER, Timing
from deglare.bench.stream import Stream


@dataclass(frozen=True)
class Target:
    what: str
    value: float | None
    """None where this run could not measure it."""
    bound: str
    met: bool | None


@dataclass(frozen=True)
class Results:
    machine: str
    frame_size: tuple[int, int]
    """Width and height."""
    model: str
    backend: str
    broker: str
    gflop: float
    lstm_steps: int
    stages: dict[str, Timing]
    with_network: Stream
    without_network: Stream
    orin_projection: Projection | None
    """None on a Jetson, which measures the real thing."""

    def targets(self) -> list[Target]:
        network_ms, stream = self.stages[NETWORK].p50_ms, self.with_network
        peer = self.stages.get(PEER)
        targets = [
            _at_most("network's time ÷ polanalyser's", network_ms / peer.p50_ms if peer else None, 1),
            _at_most("GFLOP for a full-size frame", self.gflop, 8),
            _at_least(
                "frames delivered while polanalyser does one",
                stream.fps * peer.p50_ms / 1000 if peer else None,
                0.8,
            ),
            _at_most(
                "capture's time ÷ polanalyser's", 1000 * stream.capture_s / peer.p50_ms if peer else None, 10
            ),
            _at_least("fps with the network off", self.without_network.fps, 60),
            _at_most("peak memory, MB", stream.peak_mb, 700),
            _at_most("p99 latency ÷ network's time", stream.p99_ms / network_ms, 3),
        ]
        if self.orin_projection:
            targets.append(
                _at_least("fps on an Orin Nano Super (projection)", self.orin_projection.fps, CAMERA_FPS)
            )
        return targets


def _at_most(what: str, value: float | None, bound: float) -> Target:
    return Target(what, value, f"≤ {bound}", None if value is None else value <= bound)


def _at_least(what: str, value: float | None, bound: float) -> Target:
    return Target(what, value, f"≥ {bound}", None if value is None else value >= bound)
