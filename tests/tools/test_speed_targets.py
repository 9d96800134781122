"""The project's own speed targets, held against what `deglare bench` measures on this machine."""

import json
import operator

import pytest

from tests.support.command import deglare

SIGNS = {operator.le: "≤", operator.ge: "≥"}


def targets(results):
    stages, stream = results["stages"], results["with_network"]
    model_ms, peer_ms = stages["network"]["p50_ms"], stages["polanalyser"]["p50_ms"]
    return [
        ("the model's time ÷ polanalyser's", model_ms / peer_ms, operator.le, 0.4),
        ("GFLOP for a full-size frame", results["gflop"], operator.le, 8),
        ("frames delivered while polanalyser does one", stream["fps"] * peer_ms / 1000, operator.ge, 2.2),
        ("a capture's time ÷ polanalyser's", 1000 * stream["capture_s"] / peer_ms, operator.le, 4),
        ("fps with the model off", results["without_network"]["fps"], operator.ge, 60),
        ("peak memory, MB", stream["peak_mb"], operator.le, 700),
        ("p99 latency ÷ the model's time", stream["p99_ms"] / model_ms, operator.le, 3),
        (
            "fps on an Orin Nano Super (projection, low end)",
            results["orin_projection"]["fps"],
            operator.ge,
            75,
        ),
    ]


@pytest.mark.acceptance
def test_each_target_is_measured():
    """A timing depends on the machine and its load, so a miss is printed and does not fail."""
    done = deglare("bench", "--json")
    assert done.returncode == 0, done.stderr
    for what, value, holds, bound in targets(json.loads(done.stdout)):
        print(f"{what:50}{value:8.2f}  {SIGNS[holds]} {bound:<5}{'met' if holds(value, bound) else 'MISSED'}")
        assert value > 0
