"""The model bundle: one zip file with a manifest, the ONNX graphs and a golden pair of images."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from deglare.errors import ModelError
from deglare.formats import explain, refuse_newer
from deglare.frames import Grey
from deglare.sensor import ModelKind

FORMAT = 1
MAX_BYTES = 256 * 2**20
"""Unpacked. The shipped bundles are a few megabytes."""

Graph = Literal["fp32", "fp16", "cpu"]
"""fp32 and fp16 keep to TensorRT's operators. `cpu` is fp32 rewritten to run faster in onnxruntime."""

MANIFEST = "manifest.json"
GOLDEN_INPUT = "golden-input.png"
GOLDEN_OUTPUT = "golden-output.png"
GRAPHS: dict[Graph, str] = {"fp32": "fp32.onnx", "fp16": "fp16.onnx", "cpu": "cpu.onnx"}
INPUT, OUTPUT = "frame", "clean"
"""Every graph's tensors: uint8, (1, 1, height, width)."""
SIDES = "height", "width"
"""The names of their two free dimensions."""


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    kind: ModelKind
    multiple: int = Field(ge=2, le=256, multiple_of=2)
    """The graphs take any height and width that are multiples of this."""
    parameters: int
    gflop: float
    """For one full-size frame; a multiply-add counts as two."""
    lstm_steps: int
    """Steps that must run one after another, for one frame."""
    training: dict[str, Any] = {}
    """The checkpoint's own metadata."""
    sha256: dict[str, str] = {}
    """Of every other file in the bundle."""


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: Mapping[str, bytes]

    @property
    def digest(self) -> str:
        """Identifies the model: the manifest holds every other file's hash."""
        return _sha256(self.files[MANIFEST])

    @property
    def label(self) -> str:
        return f"{self.manifest.name}@{self.digest[:8]}"

    def graph(self, which: Graph) -> bytes:
        return self.files[GRAPHS[which]]

    def golden(self) -> tuple[Grey, Grey]:
        """An input, and what torch made of it."""
        return _decode(self.files[GOLDEN_INPUT]), _decode(self.files[GOLDEN_OUTPUT])

    def to_bytes(self) -> bytes:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in self.files.items():
                # A bare ZipInfo has a fixed date, so that the same model gives the same file.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return packed.getvalue()


def make_bundle(manifest: Manifest, graphs: Mapping[Graph, bytes], golden: tuple[Grey, Grey]) -> Bundle:
    files = {GRAPHS[which]: graph for which, graph in graphs.items()}
    files |= {GOLDEN_INPUT: _encode(golden[0]), GOLDEN_OUTPUT: _encode(golden[1])}
    manifest = manifest.model_copy(update={"sha256": {name: _sha256(data) for name, data in files.items()}})
    return Bundle(manifest, {MANIFEST: manifest.model_dump_json(indent=2).encode(), **files})


def read_bundle(path: Path) -> Bundle:
    """Read a bundle whole, and check its version and every hash."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ModelError(f"{path} unpacks to more than {MAX_BYTES >> 20} MiB, too much for a bundle")
            files = {name: archive.read(name) for name in archive.namelist()}
    except OSError as error:
        raise ModelError(f"cannot read the bundle {path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise ModelError(
            f"{path} is damaged, or is not a model bundle ({error}); `deglare export` makes one"
        ) from error
    manifest = _parse_manifest(path, files)
    for name in (*GRAPHS.values(), GOLDEN_INPUT, GOLDEN_OUTPUT):
        if name not in files or _sha256(files[name]) != manifest.sha256.get(name):
            raise ModelError(
                f"{path} is damaged: {name} is missing or does not match its hash; copy it again"
            )
    return Bundle(manifest, files)


def _parse_manifest(path: Path, files: Mapping[str, bytes]) -> Manifest:
    try:
        fields = json.loads(files[MANIFEST])
        refuse_newer({"format": fields["format"]}, FORMAT, path, ModelError)
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise ModelError(f"{path} has a bad manifest: {explain(Manifest, error)}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a model bundle: it has no readable {MANIFEST}") from error


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _encode(image: Grey) -> bytes:
    png = io.BytesIO()
    Image.fromarray(image).save(png, "PNG")
    return png.getvalue()


def _decode(png: bytes) -> Grey:
    return np.array(Image.open(io.BytesIO(png)))
