"""The steps of `deglare model install`, `list` and `rollback`.

None of them talks to the daemon, which notices a change of model by itself.
"""

import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from deglare.config import Config
from deglare.config.device import SYSTEM_STATE
from deglare.errors import InputError, ModelError
from deglare.inference.backends import INPUTS, open_bundle
from deglare.inference.bundle import Bundle, read_bundle
from deglare.inference.protocol import Backend, clean
from deglare.inference.store import KINDS, ModelStore, shipped
from deglare.sensor import SENSOR_SHAPE, ModelKind

_TIMED_FRAMES, _LONGEST_TIMING_S = 20, 2.0
_SMOOTH_FPS = 10


def install(path: Path, config: Config) -> None:
    bundle = read_bundle(path)
    _check_camera_feeds(bundle, config)
    store = _store(config)
    store.check_writable()  # before a build that takes minutes
    _try_out(bundle, config, timed=True)
    store.switch_to(bundle)
    _announce(bundle, config)


def rollback(kind: ModelKind | None, config: Config) -> None:
    store = _store(config)
    changed = [each for each in KINDS if kind in (None, each) and len(store.history(each)) > 1]
    if not changed:
        raise InputError(f"nothing to roll back: the shipped {kind + ' ' if kind else ''}model is in use")
    if len(changed) > 1:
        raise InputError("both kinds of model have been installed; choose with --kind mosaic or --kind grey")
    store.check_writable()
    *installed, last_resort = store.history(changed[0])[1:]
    for path in installed:
        try:
            bundle = _try_out(read_bundle(path), config)
            break
        except ModelError as error:
            print(f"Passing over a model that no longer works: {error}", file=sys.stderr)
    else:
        path, bundle = last_resort, _try_out(read_bundle(last_resort), config)
    store.go_back_to(changed[0], path)
    _announce(bundle, config)


def show(config: Config) -> None:
    store = _store(config)
    for kind in KINDS:
        for age, path in enumerate(store.history(kind)):
            try:
                bundle = read_bundle(path)
                what = f"{bundle.label:<32} {bundle.manifest.gflop:5.1f} GFLOP"
            except ModelError as error:
                what = str(error)
            origin = "shipped" if path == shipped(kind) else "installed"
            print(f"{kind:<7} {'earlier' if age else 'in use':<8} {origin:<10} {what}")
    _warn_if_overridden(config)


def _store(config: Config) -> ModelStore:
    """On an installed kiosk, a user's own folder is not the one that is meant."""
    device = config.device
    if (
        "state_dir" not in device.model_fields_set
        and device.state_dir != SYSTEM_STATE
        and SYSTEM_STATE.exists()
    ):
        raise InputError(f"this kiosk's models are in {SYSTEM_STATE}; run the command with sudo")
    return ModelStore(device.state_dir)


def _check_camera_feeds(bundle: Bundle, config: Config) -> None:
    kind = bundle.manifest.kind
    if kind == "rgb" or (kind == "mosaic" and config.camera.sensor == "mono"):
        raise ModelError(
            f"{bundle.label} is a model for {INPUTS[kind]}, which this kiosk's camera does not give; "
            "`deglare clean --model` runs it on files"
        )


def _try_out(bundle: Bundle, config: Config, timed: bool = False) -> Bundle:
    """Opening it leaves its engine in the cache, so that the daemon's switch is quick."""
    with closing(open_bundle(bundle, config.model, config.device.state_dir)) as backend:
        print(f"{bundle.label} passes its self-test on {backend.name}.")
        if timed:
            fps = _frame_rate(backend)
            print(f"Expect up to {fps:.1f} live frames a second at {SENSOR_SHAPE[1]}×{SENSOR_SHAPE[0]}.")
            if fps < _SMOOTH_FPS:
                print("The live view will be slow with this model, and captures late.", file=sys.stderr)
    return bundle


def _frame_rate(backend: Backend) -> float:
    """A model too large for a whole frame is timed on a strip of one."""
    rows = min(SENSOR_SHAPE[0], backend.most_pixels // SENSOR_SHAPE[1])
    frame = np.full((rows, SENSOR_SHAPE[1]), 128, np.uint8)
    times: list[float] = []
    while len(times) < 2 or (len(times) < _TIMED_FRAMES and sum(times) < _LONGEST_TIMING_S):
        start = time.perf_counter()
        clean(backend, frame)
        times.append(time.perf_counter() - start)
    return rows / SENSOR_SHAPE[0] / min(times)


def _announce(bundle: Bundle, config: Config) -> None:
    print(f"{bundle.label} is now the {bundle.manifest.kind} model in {config.device.state_dir}.")
    _warn_if_overridden(config)


def _warn_if_overridden(config: Config) -> None:
    if config.model.bundle != "installed":
        print(
            f'The configuration says model.bundle = "{config.model.bundle}", so the kiosk uses that instead. '
            'Set it to "installed".',
            file=sys.stderr,
        )
