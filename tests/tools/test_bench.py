import json

import pytest

from deglare.inference.bundle import Traffic
from deglare.tools.bench.projection import project
from deglare.tools.bench.stages import time_in_turns
from tests.inference.toy_bundles import toy_bundle
from tests.support.command import deglare
from tests.support.kiosk import write_documents


@pytest.fixture
def document(tmp_path):
    return write_documents(tmp_path, count=1) / "page0"


def test_it_reports_each_stage_the_peer_and_both_streams(document):
    done = deglare("bench", document, "--seconds", 0.2, "--json")
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert {"network", "resize and JPEG", "polanalyser"} <= set(results["stages"])
    assert results["frame_size"] == [512, 384] and results["backend"].startswith("onnxruntime")
    for stream in (results["with_network"], results["without_network"]):
        assert stream["frames"] > 0 and 0 < stream["p50_ms"] <= stream["p99_ms"] and stream["peak_mb"] > 30
    assert "targets" not in results


def test_the_tables_call_a_projection_a_projection(document):
    assert "a projection, not a measurement" in deglare("bench", document, "--seconds", 0.1).stdout


def test_stages_take_turns():
    calls = []
    time_in_turns({name: lambda name=name: calls.append(name) for name in "ab"}, seconds=0)
    assert "".join(calls) == "aaaaabbbbb"


def test_traffic_sets_the_projected_range_unless_another_lane_is_slower():
    def projected(megabytes, jpeg_ms=1):
        traffic = Traffic(megabytes=megabytes, launches=(0, 0))
        return project(toy_bundle(traffic=traffic), jpeg_ms, capture_ms=300, cores=2)

    quick = projected((510, 1020))
    assert (quick.fps_at_best, quick.fps) == pytest.approx((1000 / 10.4, 1000 / 20.4), rel=0.01)
    assert quick.fps_without_overlap < quick.fps
    assert quick.capture_s == pytest.approx((0.31, 0.92), abs=0.01)
    assert projected((510, 1020), jpeg_ms=20).fps_at_best == pytest.approx(1000 / 60)
    assert project(toy_bundle(), 1, 300, 2) is None
