"""Putting the daemon's parts together, and taking them apart in the opposite order."""

import logging
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import cv2

from deglare.calibration import load_calibration
from deglare.camera.protocol import Camera
from deglare.camera.replay import ReplayCamera
from deglare.config import Config
from deglare.control.server import ControlServer
from deglare.daemon.capture_worker import CaptureWorker
from deglare.daemon.captures import Captures
from deglare.daemon.commands import Commands
from deglare.daemon.encoder import Encoder
from deglare.daemon.faults import Faults
from deglare.daemon.filing import Store
from deglare.daemon.handlers import camera_handlers
from deglare.daemon.heap import keep_freed_memory
from deglare.daemon.live import LiveStream
from deglare.daemon.loop import Daemon
from deglare.daemon.meanwhile import Meanwhile
from deglare.daemon.model_loader import ModelLoader
from deglare.daemon.status import Meter, Reporter
from deglare.daemon.supervision import Threads, notify
from deglare.daemon.thermometer import Thermometer
from deglare.daemon.transactions import Transactions
from deglare.delivery.counter import CaptureCounter
from deglare.delivery.fingerprints import Fingerprints
from deglare.delivery.gate import CommandGate
from deglare.delivery.outbox import Outbox
from deglare.delivery.outbox_folder import claim_outbox, ledger_file
from deglare.delivery.publisher import Publisher
from deglare.delivery.send_queue import SendQueue
from deglare.delivery.sender import CaptureSender
from deglare.delivery.subscribers import Subscribers
from deglare.errors import ConfigError, DeglareError
from deglare.mqtt.messages import Problem
from deglare.mqtt.probe import round_trip
from deglare.sensor import ModelKind

log = logging.getLogger(__name__)


def run_daemon(config: Config, replay: Path | None, stop: threading.Event) -> None:
    """Until `stop` is set. A missing camera or broker is waited for; any other failure is raised."""
    # OpenCV's workers spin while they wait, which starves the encoder unless it is left a core.
    cv2.setNumThreads(max(1, cv2.getNumberOfCPUs() - 1))
    keep_freed_memory()
    queue = SendQueue()
    faults = Faults(queue.event)
    with ExitStack() as stack:
        try:
            daemon = _assemble(config, replay, queue, faults, stack)
            notify("READY=1")
            daemon.run(stop)
        except DeglareError as error:  # so that the last status says why
            faults.report("daemon", Problem(code="stopped", message=str(error)), logged=False)
            raise
        notify("STOPPING=1")
    log.info("Stopped")


def _assemble(
    config: Config, replay: Path | None, queue: SendQueue, faults: Faults, stack: ExitStack
) -> Daemon:
    device, threads = config.device, Threads()
    stack.enter_context(threads.watching_all())
    folder = stack.enter_context(claim_outbox(config))
    control = _listen(device.control_socket, stack, optional=replay is not None)

    outbox = Outbox(folder, config.outbox, queue, ledger_file(config), faults.report)
    subscribers = Subscribers(outbox, queue, faults.report)
    held = [each.result for each in outbox.held()]
    counter = CaptureCounter(device.state_dir / "ledgers" / f"{device.id}.json", held, faults.report)
    stack.push(lambda failure, *_: None if failure else counter.forget_commands())
    meter, thermometer = Meter(), Thermometer()
    reporter = Reporter(queue, faults, subscribers, meter, thermometer, Fingerprints(config))
    reporter.note(sequence=counter.sequence)
    encoder = Encoder(config.frames, queue, faults, meter)
    gate = CommandGate(config.mqtt.max_commands_per_s, queue, counter.replies)
    transactions = Transactions(config.capture, folder / "transaction", counter, queue, reporter)
    commands = Commands(gate, subscribers, encoder, transactions, folder / "paused")
    publisher = Publisher(
        config.mqtt, device.id, queue, faults.report, CaptureSender(outbox, queue), commands.receive
    )

    camera = stack.enter_context(closing(_open_camera(config, replay)))
    camera.set_paused(True)  # the lights stay off while an engine is built

    stack.enter_context(threads.running("mqtt", publisher.run, publisher.stop))
    stack.callback(commands.close)
    stack.enter_context(threads.running("thermometer", thermometer.run, thermometer.stop))
    stack.enter_context(threads.running("status", reporter.run, reporter.stop))
    stack.enter_context(threads.running("encoder", encoder.run, encoder.stop))

    model = ModelLoader(config.model, device.state_dir, _expected_kind(config, camera), faults, reporter)
    stack.callback(model.close)
    camera.set_paused(commands.paused)
    stack.callback(camera.set_paused, True)
    if commands.paused:
        log.warning("Still paused by an earlier command; send resume")

    live = LiveStream(config.frames.top_rate(config.mqtt.local), model, encoder)
    worker = CaptureWorker(config.document, Store(outbox, counter, faults, reporter), faults)
    meanwhile = stack.enter_context(closing(Meanwhile(camera, model, live, worker)))
    captures = Captures(
        config.capture, camera, model, worker, meanwhile, transactions, queue, faults, reporter
    )
    stack.callback(captures.close)
    stack.enter_context(threads.running("capture", worker.run, worker.stop))
    if control:
        control.handlers |= camera_handlers(camera, device.calibration_file)
        control.handlers["broker"] = lambda _: {"detail": round_trip(config.mqtt, device.id)}
        control.handlers["status"] = lambda _: reporter.status().model_dump(mode="json")
    return Daemon(
        camera, model, live, captures, worker, commands, control, reporter, threads, config.document
    )


def _listen(path: Path, stack: ExitStack, optional: bool) -> ControlServer | None:
    try:
        return stack.enter_context(closing(ControlServer(path)))
    except ConfigError as error:
        if not optional:
            raise
        log.info("Going on without a control socket: %s", error)  # replays share no camera
        return None


def _open_camera(config: Config, replay: Path | None) -> Camera:
    if replay:
        return ReplayCamera(replay, config.replay)
    from deglare.camera.genicam import GenICamCamera

    return GenICamCamera(config.camera, config.lights, load_calibration(config.device.calibration_file))


def _expected_kind(config: Config, camera: Camera) -> ModelKind:
    """A guess while there is no camera, so that the engine is ready when one is plugged in."""
    if camera.sensor:
        return camera.sensor.model_kind
    return "grey" if config.camera.sensor == "mono" else "mosaic"
