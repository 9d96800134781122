"""The daemon as a process: signals, logging, systemd's watchdog, and its own threads."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType

from deglare.errors import DeglareError, MissingDependencyError

LONGEST_BUILD_S = 3600
"""An engine build that takes longer has hung."""


def _systemd() -> ModuleType:
    try:
        import systemd.daemon
        import systemd.journal
    except ImportError as error:
        raise MissingDependencyError("under systemd, install systemd-python: deglare[kiosk]") from error
    return systemd


def notify(*assignments: str) -> None:
    if "NOTIFY_SOCKET" in os.environ:
        _systemd().daemon.notify("\n".join(assignments))


def set_up_logging() -> None:
    """To the journal, with priorities, if we are a service and our output goes there; else to stderr."""
    stream = os.fstat(sys.stderr.fileno())
    to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    if to_journal and "NOTIFY_SOCKET" in os.environ:
        handler = _systemd().journal.JournalHandler(SYSLOG_IDENTIFIER="deglare")
        logging.basicConfig(handlers=[handler], format="%(message)s")
    else:
        logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("deglare").setLevel(logging.INFO)


def stop_on_signals() -> threading.Event:
    """An event that SIGTERM, Ctrl-C and a closed terminal set."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, lambda *_: stop.set())
    return stop


def _heartbeat_s() -> float:
    return min(1.0, int(os.environ.get("WATCHDOG_USEC", 4_000_000)) / 4e6)


class Watchdog:
    def __init__(self) -> None:
        self._interval_s = _heartbeat_s()
        self._fed_at = 0.0

    def feed(self) -> None:
        """Call it once for each finished turn of the loop, and from nowhere else."""
        if time.monotonic() - self._fed_at >= self._interval_s:
            self._fed_at = time.monotonic()
            notify("WATCHDOG=1")


@contextmanager
def long_task(what: str) -> Iterator[None]:
    """Keep systemd patient, at start or later, while one call builds an engine."""
    finished = threading.Event()

    def extend_timeout() -> None:
        deadline = time.monotonic() + LONGEST_BUILD_S
        while not finished.wait(_heartbeat_s()) and time.monotonic() < deadline:
            notify("EXTEND_TIMEOUT_USEC=60000000", "WATCHDOG=1", f"STATUS={what}")

    thread = threading.Thread(target=extend_timeout, name="long-task", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


class Threads:
    """The daemon's helpers. One that dies ends the daemon, which is then restarted whole."""

    def __init__(self) -> None:
        self._running: list[threading.Thread] = []
        self._deaths: list[threading.ExceptHookArgs] = []

    @contextmanager
    def watching_all(self) -> Iterator[None]:
        """Also those that a part starts for itself, as the camera and the control socket do."""
        report = threading.excepthook

        def note(death: threading.ExceptHookArgs) -> None:
            self._deaths.append(death)
            if not isinstance(death.exc_value, DeglareError):
                report(death)

        threading.excepthook = note
        try:
            yield
        finally:
            threading.excepthook = report

    @contextmanager
    def running(self, name: str, run: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        self._running.append(thread)
        try:
            yield
        finally:
            stop()
            thread.join(4)  # bounded: it may be stuck in a name look-up, or on a sensor's driver

    def check(self) -> None:
        ended = [thread.name for thread in self._running if not thread.is_alive()]
        for death in self._deaths:
            if isinstance(death.exc_value, DeglareError):
                raise death.exc_value
            ended.append(death.thread.name if death.thread else "unnamed")
        if ended:
            raise RuntimeError(f"the {ended[0]} thread has died")
