"""A capture folder, which holds one sequence: its raw frames, and how each was taken in `capture.json`."""

import json
import os
import shutil
import uuid
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError, field_validator

from deglare.calibration import Calibration
from deglare.errors import InputError
from deglare.files.encoding import encode_png
from deglare.files.images import MAX_PIXELS, bits_to_top, open_image, sustained_peak
from deglare.formats import explain, refuse_newer
from deglare.frames import Frame, FrameSequence, Raw
from deglare.parallel import in_parallel
from deglare.sensor import SONY_LAYOUT, Sensor, checked_layout

MANIFEST = "capture.json"
FORMAT = 1
MAX_FRAMES = 34  # every bank, dark, and 32 banks


class _Entry(BaseModel):
    """Keys that it does not know are ignored, so users may add their own."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _FrameEntry(_Entry):
    file: str
    lights: tuple[NonNegativeInt, ...] | None = None
    exposure_us: Annotated[float, Field(gt=0)] | None = None
    gain_db: float = Field(0.0, ge=-60, le=60)


class _SensorEntry(_Entry):
    kind: Literal["polarized", "mono"] = "polarized"
    layout: tuple[int, int, int, int] = SONY_LAYOUT
    bits: Annotated[int, Field(ge=8, le=16)] | None = None
    black_level: float = Field(0.0, ge=0)

    _has_each_angle = field_validator("layout")(checked_layout)


class Manifest(_Entry):
    format: Literal[1]
    document_id: str | None = None
    dpi: Annotated[float, Field(ge=10, le=10_000)] | None = None
    sensor: _SensorEntry = _SensorEntry()
    frames: list[_FrameEntry] = Field(min_length=1, max_length=MAX_FRAMES)
    calibration: Calibration | None = None


def is_capture_folder(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def read_sequence(folder: Path) -> FrameSequence:
    manifest = read_manifest(folder / MANIFEST)
    first_name, *names = (entry.file for entry in manifest.frames)
    first = _read_frame(folder, first_name)
    if len(manifest.frames) * first.size > 2 * MAX_PIXELS:
        raise InputError(f"{folder}: its frames hold over {2 * MAX_PIXELS // 10**6} megapixels in all")

    def read_alike(name: str) -> Raw:
        image = _read_frame(folder, name)
        if (image.shape, image.dtype) != (first.shape, first.dtype):
            raise InputError(f"{folder}: {name} and {first_name} differ in size or bit depth")
        return image

    images = [first, *in_parallel(read_alike, names)]
    if manifest.calibration and manifest.calibration.shape != images[0].shape:
        raise InputError(f"{folder / MANIFEST}: its calibration was measured on frames of another size")

    described = manifest.sensor
    bits = described.bits or 16
    # Cameras put their significant bits at the top of 16, and many recorders at the bottom.
    if first.dtype == np.uint16 and bits < 16 and all(sustained_peak(image) < 2**bits for image in images):
        images = [bits_to_top(image, bits) for image in images]
        described.black_level *= 2 ** (16 - bits)
    if described.black_level > np.iinfo(images[0].dtype).max / 2:
        raise InputError(f"{folder / MANIFEST}: sensor.black_level is over half of the frames' range")
    frames = tuple(
        Frame(image, entry.lights, entry.exposure_us, entry.gain_db)
        for image, entry in zip(images, manifest.frames, strict=True)
    )
    return FrameSequence(
        frames, Sensor(**dict(described)), manifest.dpi, manifest.document_id, manifest.calibration
    )


def write_sequence(folder: Path, sequence: FrameSequence) -> None:
    """The folder appears whole or not at all. It must not hold anything yet."""
    names = _file_names(sequence)
    manifest = Manifest(
        format=1,
        document_id=sequence.document_id,
        dpi=sequence.dpi,
        sensor=_SensorEntry(**vars(sequence.sensor)),
        frames=[
            _FrameEntry(file=name, lights=frame.lights, exposure_us=frame.exposure_us, gain_db=frame.gain_db)
            for name, frame in zip(names, sequence.frames, strict=True)
        ],
        calibration=sequence.calibration,
    )
    draft = folder.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        draft.mkdir(parents=True)
        for name, frame in zip(names, sequence.frames, strict=True):
            _write_through(draft / name, encode_png(frame.pixels))
        _write_through(draft / MANIFEST, manifest.model_dump_json(indent=1, exclude_none=True).encode())
        draft.rename(folder)
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def read_manifest(path: Path) -> Manifest:
    try:
        content = json.loads(path.read_bytes())  # from bytes, so that a BOM or UTF-16 is understood
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    refuse_newer(content, FORMAT, path, InputError)
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(Manifest, error)}") from None


def _read_frame(folder: Path, name: str) -> Raw:
    relative = PureWindowsPath(name)  # takes either kind of slash
    if relative.anchor or ".." in relative.parts:
        raise InputError(f"{folder / MANIFEST}: the frame {name!r} must lie inside the folder")
    path = folder.joinpath(*relative.parts)
    image = open_image(path)
    if image.lossy or image.pixels.ndim == 3:
        raise InputError(f"{path}: a raw frame must be grey and lossless (PNG, TIFF, BMP or PGM)")
    return image.pixels


def _file_names(sequence: FrameSequence) -> list[str]:
    names: list[str] = []
    for index, frame in enumerate(sequence.frames):
        match frame.lights:
            case None:
                stem = "frame"
            case ():
                stem = "dark"
            case (bank,):
                stem = f"bank{bank}"
            case _:
                stem = "all"
        names.append(f"{stem}-{index}.png" if f"{stem}.png" in names else f"{stem}.png")
    return names


def _write_through(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave the renamed folder with empty files
