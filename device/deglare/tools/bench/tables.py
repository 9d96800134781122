"""The benchmark's results as tables, or as JSON."""

import json
from collections.abc import Iterable
from dataclasses import asdict

from rich import box
from rich.console import Console
from rich.table import Column, Table

from deglare.tools.bench.benchmark import Results
from deglare.tools.bench.projection import Projection
from deglare.tools.bench.stages import NETWORK, PEER


def as_json(results: Results) -> str:
    return json.dumps({"format": 1, **asdict(results)}, indent=2)


def print_tables(results: Results) -> None:
    console = Console(markup=False, highlight=False)
    console.print(f"{results.model} on {results.backend}, {'×'.join(map(str, results.frame_size))} frames")
    console.print(results.machine)
    stages = [
        (name.replace(NETWORK, "model"), each.p50_ms, each.p99_ms, each.cpu_ms)
        for name, each in results.stages.items()
    ]
    console.print(_table(("Each stage alone", "p50 ms", "p99 ms", "CPU ms"), stages))
    streams = [
        (name, each.fps, each.p50_ms, each.p99_ms, each.capture_s, each.peak_mb)
        for name, each in (("model on", results.with_network), ("model off", results.without_network))
    ]
    headings = (f"Exposure to subscriber, {results.broker}", "fps", "p50 ms", "p99 ms", "capture s", "MB")
    console.print(_table(headings, streams))
    if results.orin_projection:
        console.print(_projection_table(results.orin_projection, results))
    if PEER not in results.stages:
        console.print("The comparison needs a mosaic, and `pip install polanalyser matplotlib`.")


def _projection_table(orin: Projection, results: Results) -> Table:
    least, most = results.traffic_mb or (0, 0)
    rows = [
        (f"GPU: {least:.0f} to {most:.0f} MB and {results.gflop:.1f} GFLOP, ms", *orin.layers_ms),
        ("GPU: launches, ms", *orin.launches_ms),
        ("GPU: copies, ms", orin.gpu_copies_ms, orin.gpu_copies_ms),
        ("loop's thread: copies, ms", orin.cpu_copies_ms, orin.cpu_copies_ms),
        ("encoder's thread: resize and JPEG, ms", orin.jpeg_ms, orin.jpeg_ms),
        ("fps, side by side as the daemon runs them", orin.fps_at_best, orin.fps),
        ("fps, one after another", None, orin.fps_without_overlap),
        ("a capture, s", *orin.capture_s),
    ]
    return _table(("Orin Nano Super: a projection, not a measurement", "at best", "at worst"), rows)


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str | float | None, ...]]) -> Table:
    table = Table(headings[0], *(Column(each, justify="right") for each in headings[1:]), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(_cell, row))
    return table


def _cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:.2f}" if value < 10 else f"{value:.1f}" if value < 100 else f"{value:.0f}"
