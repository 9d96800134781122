"""Records sequences for retraining. Each is written whole, in every layout asked for, or not at all."""

import os
import secrets
import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from deglare.errors import InputError
from deglare.files.capture_folder import write_sequence
from deglare.files.encoding import encode_png
from deglare.frames import FrameSequence, Grey
from deglare.tools import data_sets

TAKES = "abcdefghijklmno"
"""SHDocs tells the takes of one document by these suffixes."""
BARE = "bare"
"""The suffix of a take without film, which is the truth for the others."""


class Rejected(Exception):
    """Nothing was written; the sequence can simply be taken again."""


def new_document_id() -> str:
    """Sorts by time, and differs between the kiosks of a fleet."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"


@dataclass(frozen=True)
class Collection:
    captures: Path
    shdocs: Path | None = None
    nsh: Path | None = None

    def add(self, sequence: FrameSequence, document_id: str, take: int) -> str:
        """Says what was written. Raises Rejected, or InputError if it cannot be written."""
        if self.shdocs and sequence.sensor.kind != "polarized":
            raise InputError("SHDocs' layout needs a polarization camera: leave out --shdocs")
        if self.nsh and sum(frame.lights != () for frame in sequence.frames) < 2:
            raise InputError("NSH pairs need at least two LED banks: leave out --nsh")
        if reason := data_sets.rejection(sequence):
            raise Rejected(reason)
        name = f"{document_id}_{TAKES[take]}"
        summary = f"{self.captures / name}: {len(sequence.frames)} frames"
        images: dict[Path, Grey] = {}
        if self.shdocs:
            folder = self.shdocs / "raw_captures/training_data/images" / name
            images |= {
                folder / f"{kind}.png": image for kind, image in data_sets.shdocs_images(sequence).items()
            }
        if self.nsh:
            found = data_sets.nsh_pairs(sequence)
            for light, pair in enumerate(found):
                for side, image in zip(("Train_Specular", "Train_Diffuse"), pair or (), strict=False):
                    images[self.nsh / "Train" / side / f"{name}-{light}.png"] = image
            summary += f", {sum(map(bool, found))} NSH pairs"
            if unlike := sum(not pair for pair in found):
                summary += f" ({unlike} rejected: brightness differs outside the highlights)"
        self._write(self.captures / name, replace(sequence, document_id=document_id), images)
        return summary

    def add_bare(self, sequence: FrameSequence, document_id: str) -> str:
        """As `add`. It has no glare to learn from, so it is written only as a capture folder."""
        if reason := data_sets.rejection(sequence):
            raise Rejected(reason)
        folder = self.captures / f"{document_id}_{BARE}"
        write_sequence(folder, replace(sequence, document_id=document_id))
        return f"{folder}: {len(sequence.frames)} frames"

    def _write(self, folder: Path, sequence: FrameSequence, images: dict[Path, Grey]) -> None:
        """Everything that needs room is written under a hidden name first."""
        drafts = {path: path.with_name(f".{path.name}.partial") for path in images}
        with ExitStack() as undo:
            try:
                for path, image in images.items():
                    if not path.parent.is_dir():
                        path.parent.mkdir(parents=True)
                        undo.callback(shutil.rmtree, path.parent, ignore_errors=True)
                    with drafts[path].open("wb") as file:
                        undo.callback(drafts[path].unlink, missing_ok=True)
                        file.write(encode_png(image))
                        file.flush()
                        os.fsync(file.fileno())
                write_sequence(folder, sequence)
                undo.callback(shutil.rmtree, folder, ignore_errors=True)
                for path, draft in drafts.items():
                    undo.callback(draft.rename(path).unlink)
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from None
            undo.pop_all()
