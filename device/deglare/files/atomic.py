"""Writing files whole or not at all, in folders that the service and `sudo deglare ...` may share."""

import os
import sys
import tempfile
from pathlib import Path

PARTIAL = ".partial"


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _hand_over(folder)


def write_atomically(path: Path, data: bytes, mode: int = 0o644) -> None:
    """After a kill or a power cut, `path` holds either what it held before or all of `data`."""
    make_folder(path.parent)
    handle, name = tempfile.mkstemp(PARTIAL, dir=path.parent)
    partial = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            partial.chmod(mode)
            os.fsync(handle)
        _hand_over(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if sys.platform != "win32":  # which cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _hand_over(path: Path) -> None:
    """What root makes belongs to the folder's owner, or the service could not replace it later."""
    if sys.platform != "win32" and os.geteuid() == 0:
        parent = path.parent.stat()
        os.chown(path, parent.st_uid, parent.st_gid, follow_symlinks=False)
