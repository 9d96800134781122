"""Cleaning many files: a bad one is named, and does not stop the others."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console
from rich.progress import track

from deglare.config import Config
from deglare.config.document import DocumentConfig
from deglare.document.pipeline import process, process_photo
from deglare.document.result import Document
from deglare.errors import InputError, ModelError
from deglare.files.inputs import InputKind, find_inputs, load_input, output_names
from deglare.frames import Photo
from deglare.imaging.photo import luminance
from deglare.inference.backends import open_backend
from deglare.inference.exact import clean_exactly
from deglare.inference.protocol import Backend
from deglare.sensor import ModelKind
from deglare.tools.outputs import Outputs, is_output


@dataclass(frozen=True)
class Batch:
    inputs: list[Path]
    out: Path
    kind: InputKind | None
    bits: int | None
    config: Config


def clean_files(batch: Batch) -> None:
    """Raises the first failure's kind of error, once every input has been tried."""
    try:
        batch.out.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use {batch.out} as the output folder: {error.strerror}") from None
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    failures: list[type[InputError | ModelError]] = []

    def fail(kind: type[InputError | ModelError], message: object) -> None:
        failures.append(kind)  # not the error itself, whose traceback holds the images
        console.print(f"deglare: {message}")

    def is_earlier_output(path: Path) -> bool:
        return path.parent.resolve() == batch.out.resolve() and is_output(path)

    def skipped(path: Path) -> None:
        if path.resolve() != batch.out.resolve() and not is_earlier_output(path):
            console.print(f"Skipping {path}, which is neither an image nor a capture folder")

    paths: list[Path] = []
    for path in batch.inputs:
        try:
            paths += [
                each for each in find_inputs(path, skipped) if each == path or not is_earlier_output(each)
            ]
        except InputError as error:
            fail(InputError, error)
    total, outputs = len(paths) + len(failures), Outputs(batch.out, paths)

    with ExitStack() as backends:

        @cache
        def backend_for(kind: ModelKind, colour: bool) -> Backend:
            config = batch.config
            return backends.enter_context(
                closing(open_backend(config.model, kind, config.device.state_dir, colour, live=False))
            )

        def clean_one(path: Path, name: str) -> str:
            source = load_input(path, batch.kind, batch.bits)
            if isinstance(source, Photo):
                backend = backend_for("grey", True)
                documents = _clean_photo(source, backend, batch.config.document)
            else:
                backend = backend_for(source.sensor.model_kind, False)
                documents = process(source, partial(clean_exactly, backend), batch.config.document)
            del source
            outputs.save(documents, name, backend.model)
            return "; ".join(map(_summary, documents))

        jobs = list(zip(paths, output_names(paths), strict=True))
        for path, name in track(jobs, "Cleaning", console=console, disable=not console.is_terminal):
            try:
                console.print(f"{path} -> {batch.out / name}.*: {clean_one(path, name)}")
            except InputError as error:
                fail(InputError, error)
            except ModelError as error:
                fail(ModelError, f"{path}: {error}")
            except (MemoryError, cv2.error) as error:
                if not _is_out_of_memory(error):
                    raise
                fail(InputError, f"{path}: there is not enough memory for it; scale it down")
    if failures:
        raise failures[0](f"{len(failures)} of {total} inputs could not be cleaned")


def _clean_photo(photo: Photo, backend: Backend, config: DocumentConfig) -> list[Document]:
    if backend.kind != "rgb":
        return process_photo(photo, partial(clean_exactly, backend), config)
    cleaned = clean_exactly(
        backend, photo.pixels if photo.pixels.ndim == 3 else np.dstack([photo.pixels] * 3)
    )
    documents = process_photo(photo, lambda _: luminance(Photo(cleaned)), config)
    return [replace(document, clean=cleaned) for document in documents]


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(
        sign in str(error) for sign in ("Insufficient memory", "bad_alloc")
    )


def _summary(document: Document) -> str:
    notes: list[str] = [*document.reasons]
    notes += ["a screen"] * document.screen + ["no page edges, so the whole frame"] * document.whole_frame
    return f"{document.verdict} ({', '.join(notes)})" if notes else document.verdict
