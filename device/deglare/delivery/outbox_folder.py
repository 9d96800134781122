"""Locks the outbox's folder against a second daemon, and keeps other users out of it."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deglare.config import Config
from deglare.config.device import in_ram
from deglare.delivery.outbox import SUFFIXES
from deglare.errors import ConfigError
from deglare.files.atomic import make_folder

log = logging.getLogger(__name__)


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
        _sweep(parent, config.outbox.expiry_s)
        yield folder
    finally:
        os.close(handle)


def _lock(handle: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _sweep(parent: Path, expiry_s: float) -> None:
    """Delete the expired captures of earlier device ids, for which no daemon is left to do it."""
    for path in parent.glob("*/" + "[0-9]" * 10 + ".*"):
        with suppress(OSError):
            if path.suffix in SUFFIXES and time.time() - path.stat().st_mtime > expiry_s:
                handle = os.open(path.parent, os.O_RDONLY)
                try:
                    if _lock(handle):
                        path.unlink()
                        log.warning("expired: deleted %s, left by another device id", path)
                finally:
                    os.close(handle)
