"""Cleaning many files: a bad one is named, and does not stop the others."""

import uuid
from contextlib import ExitStack, closing
from datetime import datetime, timezone
from functools import cache, partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from deglare.config.inference import ModelConfig
from deglare.document.pipeline import process, process_photo
from deglare.document.result import Document, package
from deglare.errors import InputError, ModelError
from deglare.files.encoding import encode_png
from deglare.files.inputs import InputKind, find_inputs, load_input, output_names
from deglare.frames import Photo
from deglare.inference.backends import open_backend
from deglare.inference.protocol import Backend, clean
from deglare.mqtt.stamp import stamp
from deglare.sensor import ModelKind

_SUFFIXES = (".clean.png", ".ocr.png", ".json")


def clean_files(
    given: list[Path], out: Path, kind: InputKind | None, model: ModelConfig, state_dir: Path
) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {out} as the output folder: {error.strerror}") from None
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    failures: list[InputError | ModelError] = []

    def fail(error: InputError | ModelError) -> None:
        failures.append(error)
        console.print(f"deglare: {error}")

    paths: list[Path] = []
    for path in given:
        try:
            paths += [found for found in find_inputs(path) if found == path or not _is_output(found, out)]
        except InputError as error:
            fail(error)
    total = len(paths) + len(failures)

    with ExitStack() as backends:

        @cache
        def backend_for(model_kind: ModelKind) -> Backend:
            return backends.enter_context(closing(open_backend(model, model_kind, state_dir)))

        jobs = list(enumerate(zip(paths, output_names(paths), strict=True), start=1))
        for number, (path, name) in track(jobs, "Cleaning", console=console, disable=not console.is_terminal):
            try:
                source = load_input(path, kind)
                if isinstance(source, Photo):
                    backend = backend_for("grey")
                    (document,) = process_photo(source, partial(clean, backend))
                else:
                    backend = backend_for(source.sensor.model_kind)
                    (document,) = process(source, partial(clean, backend))
                _save(document, out, name, number, paths, backend.model)
                console.print(f"{path} -> {out / name}.*: {_summary(document)}")
            except InputError as error:
                fail(error)
            except ModelError as error:
                fail(ModelError(f"{path}: {error}"))
    if failures:
        raise type(failures[0])(f"{len(failures)} of {total} inputs could not be cleaned")


def _is_output(path: Path, out: Path) -> bool:
    """An earlier run's, found again because the folder is both input and output."""
    return path.name.endswith(_SUFFIXES) and path.parent.resolve() == out.resolve()


def _save(document: Document, out: Path, name: str, number: int, inputs: list[Path], model: str) -> None:
    files = clean_file, ocr_file, result_file = [out / f"{name}{suffix}" for suffix in _SUFFIXES]
    for path in inputs:
        if any(path.name == file.name and path.resolve() == file.resolve() for file in files):
            raise InputError(f"{path} is an input, and would be overwritten; choose another output folder")
    now = datetime.now(timezone.utc)
    image, result = package(document, capture_id=uuid.uuid4().hex, sequence=number, time=now, model=model)
    try:
        result_file.unlink(missing_ok=True)  # written last, so that it vouches for the images
        clean_file.write_bytes(encode_png(document.clean, stamp(result.id, now)))
        if image:
            ocr_file.write_bytes(image)
        else:
            ocr_file.unlink(missing_ok=True)  # an earlier run's would pass for this one's
        result_file.write_bytes(result.model_dump_json(indent=1).encode() + b"\n")
    except OSError as error:
        raise InputError(f"cannot write {out / name}.*: {error.strerror}") from None


def _summary(document: Document) -> str:
    notes: list[str] = [*document.reasons]
    notes += ["a screen"] * document.screen + ["no page edges, so the whole frame"] * document.whole_frame
    return f"{document.verdict} ({', '.join(notes)})" if notes else document.verdict
