"""The files that `deglare clean` writes. It replaces only those that it wrote itself."""

import itertools
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path

from deglare.document.result import Document, package
from deglare.errors import InputError
from deglare.files.atomic import write_atomically
from deglare.files.encoding import encode_png
from deglare.mqtt.capture_result import CaptureResult
from deglare.mqtt.stamp import read_stamp, stamp

_LARGEST_RESULT = 1 << 20


def is_output(path: Path) -> bool:
    """Whether Deglare wrote this file, going by its name and by what it holds."""
    try:
        if path.name.endswith((".clean.png", ".ocr.png")):
            return bool(read_stamp(path))
        is_small_json = path.suffix == ".json" and path.stat().st_size < _LARGEST_RESULT
        return is_small_json and bool(CaptureResult.model_validate_json(path.read_bytes()))
    except (OSError, ValueError):
        return False


class Outputs:
    def __init__(self, folder: Path, inputs: list[Path]) -> None:
        self._folder, self._inputs = folder, {path.resolve() for path in inputs}
        self._numbers = itertools.count(1)

    def save(self, documents: list[Document], name: str, model: str) -> None:
        """Write the cleaned frame, and each item's OCR image and result. If one is refused, none is."""
        clean_file = self._folder / f"{name}.clean.png"
        items = list(itertools.islice(self._item_files(name), len(documents)))
        for path in (clean_file, *itertools.chain(*items)):
            if path.resolve() in self._inputs:
                raise InputError(
                    f"{path} is an input, and would be overwritten; choose another output folder"
                )
            if path.exists() and not is_output(path):
                raise InputError(
                    f"{path} is not Deglare's, and would be overwritten; choose another output folder"
                )
        now = datetime.now(timezone.utc)
        captures = [
            package(each, capture_id=uuid.uuid4().hex, sequence=next(self._numbers), time=now, model=model)
            for each in documents
        ]
        frame = encode_png(documents[0].clean, stamp(captures[0][1].id, now), linear=documents[0].linear)
        try:
            self._remove_earlier(name)
            write_atomically(clean_file, frame, mode=0o600)
            # A result vouches for its image, and the first item's for all, so they are written last.
            for (ocr_file, result_file), (image, result) in reversed(list(zip(items, captures, strict=True))):
                if image:
                    write_atomically(ocr_file, image, mode=0o600)
                write_atomically(result_file, result.model_dump_json(indent=1).encode() + b"\n", mode=0o600)
        except OSError as error:
            raise InputError(f"cannot write {self._folder / name}.*: {error.strerror}") from None

    def _item_files(self, name: str) -> Iterator[tuple[Path, Path]]:
        for item in itertools.count(1):
            stem = f"{name}.item{item}" if item > 1 else name
            yield self._folder / f"{stem}.ocr.png", self._folder / f"{stem}.json"

    def _remove_earlier(self, name: str) -> None:
        """An earlier run's further items, or its image, would pass for this one's."""
        for files in self._item_files(name):
            if not (
                ours := [path for path in files if is_output(path) and path.resolve() not in self._inputs]
            ):
                return
            for path in reversed(ours):
                path.unlink()
