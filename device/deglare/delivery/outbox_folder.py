"""Locks the outbox's folder against a second daemon, and keeps other users out of it."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deglare.config import Config
from deglare.config.device import in_ram
from deglare.delivery.outbox import Outbox
from deglare.delivery.send_queue import SendQueue
from deglare.errors import ConfigError
from deglare.files.atomic import make_folder

log = logging.getLogger(__name__)


def ledger_file(config: Config, device_id: str | None = None) -> Path:
    return config.device.state_dir / "deliveries" / f"{device_id or config.device.id}.json"


@contextmanager
def claim_outbox(config: Config) -> Iterator[Path]:
    """This kiosk's folder, locked against a second daemon."""
    runtime = config.device.runtime_dir
    parent = config.outbox.folder or runtime / "outbox"
    folder = parent / config.device.id
    try:
        make_folder(runtime)
        # In a place such as /dev/shm, anyone could have made a folder of that name first.
        if runtime.parent.stat().st_mode & 0o002 and runtime.lstat().st_uid not in (0, os.geteuid()):
            raise ConfigError(f"{runtime} belongs to another user; set device.runtime_dir")
        make_folder(folder)
        folder.chmod(0o700)
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise ConfigError(
            f"cannot use {error.filename}: {error.strerror}; set device.runtime_dir or outbox.folder"
        ) from error
    try:
        if not _lock(handle):
            raise ConfigError(f"a daemon named {config.device.id} is running already; give --device-id")
        if not (config.outbox.folder or in_ram(folder)):
            log.warning("%s is not in RAM, so captures reach a disk; see device.runtime_dir", runtime)
        _sweep(parent, config)
        yield folder
    finally:
        os.close(handle)


def _lock(handle: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _sweep(parent: Path, config: Config) -> None:
    """Delete the expired captures of earlier device ids, for which no daemon is left to do it."""
    for folder in {path.parent for path in parent.glob("*/" + "[0-9]" * 10 + ".*")}:
        with suppress(OSError, ConfigError):
            handle = os.open(folder, os.O_RDONLY)
            try:
                if _lock(handle):
                    log.warning("%s still holds captures of another device id", folder)
                    Outbox(folder, config.outbox, SendQueue(), ledger_file(config, folder.name))
            finally:
                os.close(handle)
