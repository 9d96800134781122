"""Putting the daemon's parts together, and taking them apart in the opposite order."""

import logging
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import cv2

from deglare.calibration import Calibration, load_calibration
from deglare.camera.protocol import Camera
from deglare.camera.replay import ReplayCamera
from deglare.config import Config
from deglare.control.server import ControlServer
from deglare.daemon.captures import Captures
from deglare.daemon.encoder import Encoder
from deglare.daemon.folders import claim_outbox
from deglare.daemon.ledger import Ledger
from deglare.daemon.live import LiveStream
from deglare.daemon.loop import Daemon
from deglare.daemon.model import Model
from deglare.daemon.orders import Orders
from deglare.daemon.status import Meter, Reporter
from deglare.daemon.supervision import Threads, notify
from deglare.daemon.thermometer import Thermometer
from deglare.errors import ConfigError, DeglareError
from deglare.frames import ModelKind
from deglare.mqtt.commands import CommandGate
from deglare.mqtt.courier import Courier
from deglare.mqtt.link import Link
from deglare.mqtt.messages import Problem
from deglare.mqtt.outbox import Outbox
from deglare.mqtt.post import Post
from deglare.rig.handlers import rig_handlers

log = logging.getLogger(__name__)


def run_daemon(config: Config, replay: Path | None, stop: threading.Event) -> None:
    """Until `stop` is set. A missing camera or broker is waited for; any other failure is raised."""
    # OpenCV's workers spin while they wait, which starves the encoder unless it is left a core.
    cv2.setNumThreads(max(1, cv2.getNumberOfCPUs() - 1))
    post = Post()
    with ExitStack() as stack:
        try:
            daemon = _assemble(config, replay, post, stack)
            notify("READY=1")
            daemon.run(stop)
        except DeglareError as error:  # so that the last status says why
            post.fault("daemon", Problem(code="stopped", message=str(error)), logged=False)
            raise
        notify("STOPPING=1")
    log.info("Stopped")


def _assemble(config: Config, replay: Path | None, post: Post, stack: ExitStack) -> Daemon:
    device = config.device
    folder = stack.enter_context(claim_outbox(config))
    control = _listen(device.control_socket, stack, optional=replay is not None)
    # A calibration describes this rig's camera; a capture folder carries its own.
    calibration = None if replay else load_calibration(device.calibration_file)

    outbox = Outbox(folder, config.outbox, post)
    held = [each.result for each in outbox.held()]
    ledger = Ledger(device.state_dir / "ledgers" / f"{device.id}.json", held, post)
    stack.push(lambda failure, *_: None if failure else ledger.forget_commands())
    meter, thermometer = Meter(), Thermometer()
    reporter = Reporter(post, outbox, meter, thermometer)
    reporter.note(sequence=ledger.sequence)
    encoder = Encoder(config.frames, post, meter)
    gate = CommandGate(config.mqtt.max_commands_per_s, post, ledger.replies)
    orders = Orders(gate, outbox, encoder, folder / "paused")
    link = Link(config.mqtt, device.id, post, Courier(outbox, post), orders.receive)

    camera = stack.enter_context(closing(_open_camera(config, replay, calibration)))
    camera.set_paused(True)  # the lights stay off while an engine is built

    threads = Threads()
    stack.enter_context(threads.running("mqtt", link.run, link.stop))
    stack.callback(orders.close)
    stack.enter_context(threads.running("thermometer", thermometer.run, thermometer.stop))
    stack.enter_context(threads.running("status", reporter.run, reporter.stop))
    stack.enter_context(threads.running("encoder", encoder.run, encoder.stop))

    model = Model(config.model, device.state_dir, _expected_kind(config, camera), post, reporter)
    stack.callback(model.close)
    camera.set_paused(orders.paused)
    stack.callback(camera.set_paused, True)
    if orders.paused:
        log.warning("Still paused by an earlier command; send resume")

    live = LiveStream(config.frames.top_rate(config.mqtt.local), model, encoder)
    captures = Captures(config.capture, camera, model, outbox, ledger, post, reporter, calibration)
    if control:
        control.handlers |= rig_handlers(camera, device.calibration_file, captures.calibrate)
        control.handlers["status"] = lambda _: reporter.status().model_dump(mode="json")
    return Daemon(camera, model, live, captures, orders, control, reporter, threads)


def _listen(path: Path, stack: ExitStack, optional: bool) -> ControlServer | None:
    try:
        return stack.enter_context(closing(ControlServer(path)))
    except ConfigError as error:
        if not optional:
            raise
        log.info("Going on without a control socket: %s", error)  # replays share no camera
        return None


def _open_camera(config: Config, replay: Path | None, calibration: Calibration | None) -> Camera:
    if replay:
        return ReplayCamera(replay, config.replay)
    from deglare.camera.genicam import GenICamCamera

    return GenICamCamera(config.camera, config.lights, calibration)


def _expected_kind(config: Config, camera: Camera) -> ModelKind:
    """A guess while there is no camera, so that the engine is ready when one is plugged in."""
    if camera.sensor:
        return camera.sensor.model_kind
    return "grey" if config.camera.sensor == "mono" else "mosaic"
