import json

import pytest

from deglare.tools.bench.projection import project
from deglare.tools.bench.stages import time_in_turns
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
    assert (results["frame_size"], results["backend"]) == ([512, 384], "onnxruntime")
    for stream in (results["with_network"], results["without_network"]):
        assert stream["frames"] > 0 and 0 < stream["p50_ms"] <= stream["p99_ms"] and stream["peak_mb"] > 30
    assert "targets" not in results


def test_the_tables_call_a_projection_a_projection(document):
    assert "a projection, not a measurement" in deglare("bench", document, "--seconds", 0.1).stdout


def test_stages_take_turns():
    calls = []
    time_in_turns({name: lambda name=name: calls.append(name) for name in "ab"}, seconds=0)
    assert "".join(calls) == "aaaaabbbbb"


def test_the_slowest_lane_sets_the_projected_rate():
    assert project(6, 30, jpeg_here_ms=20).fps == pytest.approx(1000 / 60)
    quick = project(6, 30, jpeg_here_ms=1)
    assert quick.fps == pytest.approx(1000 / (quick.convolutions_ms + quick.lstm_ms + quick.gpu_copies_ms))
    assert quick.fps_without_overlap < quick.fps
