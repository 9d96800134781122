"""The models installed on a kiosk, and which of them is in use.

Bundles are named by their digest, and never change. One small file for each kind lists them in the order
of their installation, the last being in use, so replacing that file is the whole switch.
"""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, get_args

from pydantic import BaseModel, StringConstraints

from deglare.errors import ModelError
from deglare.files.atomic import PARTIAL, make_folder, write_atomically
from deglare.formats import refuse_newer
from deglare.inference.bundle import Bundle
from deglare.sensor import ModelKind

KINDS: tuple[ModelKind, ...] = get_args(ModelKind)
KEPT = 5
"""Installed models of each kind that stay for `rollback`."""


def shipped(kind: ModelKind) -> Path:
    return Path(__file__).parents[1] / "models" / f"{kind}.deglare"


class _History(BaseModel):
    format: int = 1
    digests: list[Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]] = []


class ModelStore:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "models"

    def history(self, kind: ModelKind) -> list[Path]:
        """The model in use, then each that `rollback` would reach, down to the shipped one."""
        return [*map(self._bundle_file, reversed(self._digests(kind))), shipped(kind)]

    def in_use(self, kind: ModelKind) -> Path:
        return self.history(kind)[0]

    def switch_to(self, bundle: Bundle) -> None:
        kind = bundle.manifest.kind
        if kind == "rgb":
            raise ModelError(f"{bundle.label} takes colour, and a kiosk's frames are monochrome")
        with self._changing():
            earlier = [digest for digest in self._digests(kind) if digest != bundle.digest]
            write_atomically(self._bundle_file(bundle.digest), bundle.to_bytes())
            self._record(kind, [*earlier, bundle.digest][-KEPT:])

    def go_back_to(self, kind: ModelKind, earlier: Path) -> None:
        """Remove every model that stands before `earlier` in the history."""
        with self._changing():
            digests = self._digests(kind)
            while digests and self._bundle_file(digests[-1]) != earlier:
                digests.pop()
            self._record(kind, digests)

    def check_writable(self) -> None:
        with self._changing(), tempfile.TemporaryFile(dir=self._folder):
            pass

    def _bundle_file(self, digest: str) -> Path:
        return self._folder / f"{digest}.deglare"

    def _digests(self, kind: ModelKind) -> list[str]:
        path = self._folder / f"{kind}.json"
        try:
            stored = json.loads(path.read_bytes())
            refuse_newer(stored, 1, path, ModelError)
            return _History.model_validate(stored).digests
        except FileNotFoundError:
            return []
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from error
        except ValueError as error:
            raise ModelError(f"{path} is damaged; delete it to go back to the shipped model") from error

    def _record(self, kind: ModelKind, digests: list[str]) -> None:
        wanted = {*digests, *(digest for other in KINDS if other != kind for digest in self._digests(other))}
        write_atomically(self._folder / f"{kind}.json", _History(digests=digests).model_dump_json().encode())
        for path in self._folder.iterdir():
            if path.suffix in (".deglare", PARTIAL) and path.stem not in wanted:
                path.unlink()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """One change at a time. Readers need no lock."""
        try:
            make_folder(self._folder)
            lock = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
            finally:
                os.close(lock)
        except OSError as error:
            cure = "; run this with sudo" if isinstance(error, PermissionError) else ""
            raise ModelError(f"cannot write to {self._folder}: {error.strerror}{cure}") from error
