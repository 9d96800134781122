"""The model bundle: one zip file with a manifest, the ONNX graphs and the images that test them."""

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
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, field_validator

from deglare.errors import ModelError
from deglare.formats import explain, refuse_newer
from deglare.frames import Grey
from deglare.sensor import SENSOR_SHAPE

FORMAT = 2
MAX_BYTES = 256 * 2**20
"""Unpacked. The shipped bundles are a few megabytes."""

Input = Literal["mosaic", "grey", "rgb"]
Graph = Literal["fp32", "fp16", "cpu", "int8"]
"""fp32 and fp16 keep to TensorRT's operators. `cpu` and `int8` are for onnxruntime."""

MANIFEST = "manifest.json"
LIVE = "live/"
"""The folder of a second, faster network. It holds a whole bundle."""
GOLDEN_INPUT = "golden-input.png"
GOLDEN_OUTPUT = "golden-output.png"
GOLDEN_INT8 = "golden-output-int8.png"
GOLDEN_SENSOR = "golden-output-sensor.png"
INPUT, OUTPUT = "frame", "clean"
"""Every graph's tensors: uint8, (1, channels, height, width)."""
SIDES = "height", "width"
"""The names of their two free dimensions."""

_Frozen = ConfigDict(frozen=True, allow_inf_nan=False)


class Traffic(BaseModel):
    """Of one full-size frame in fp16. Each range runs from the most fusion of layers to the least."""

    model_config = _Frozen

    megabytes: tuple[PositiveFloat, PositiveFloat]
    """Read from the GPU's memory and written to it."""
    launches: tuple[int, int]


class Manifest(BaseModel):
    """The defaults are what format 1 means by leaving a field out."""

    model_config = _Frozen

    format: Literal[1, 2] = 2
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")
    kind: Input
    multiple: int = Field(ge=2, le=256, multiple_of=2)
    """The graphs take any height and width that are multiples of this."""
    most_pixels: int = Field(SENSOR_SHAPE[0] * SENSOR_SHAPE[1], ge=256 * 256)
    """A larger file is cleaned in tiles or from a smaller copy, which bounds the memory."""
    graphs: dict[Graph, str] = dict.fromkeys(("fp32", "fp16", "cpu"), GOLDEN_OUTPUT)
    """Each graph that the bundle has, and the file that it must make of the golden input."""
    parameters: int
    gflop: float
    """For one full-size frame; a multiply-add counts as two."""
    traffic: Traffic | None = None
    training: dict[str, Any] = {}
    """The checkpoint's own metadata."""
    sha256: dict[str, str] = {}
    """Of every other file in the bundle."""

    @field_validator("graphs")
    @classmethod
    def _serve_each_back_end(cls, graphs: dict[Graph, str]) -> dict[Graph, str]:
        if not {"fp32", "cpu"} <= set(graphs):
            raise ValueError("must include fp32 and cpu")
        return graphs

    @property
    def channels(self) -> int:
        return 3 if self.kind == "rgb" else 1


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

    @property
    def live(self) -> "Bundle | None":
        """The network for live frames, if they have one of their own."""
        files = _live_files(self.files)
        return Bundle(Manifest.model_validate_json(files[MANIFEST]), files) if files else None

    def with_live(self, live: "Bundle") -> "Bundle":
        own = {name: data for name, data in self.files.items() if name != MANIFEST}
        return _sealed(self.manifest, own | {LIVE + name: data for name, data in live.files.items()})

    def graph(self, which: Graph) -> bytes:
        return self.files[f"{which}.onnx"]

    def image(self, name: str) -> Grey:
        return np.array(Image.open(io.BytesIO(self.files[name])))

    def to_bytes(self) -> bytes:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in self.files.items():
                # A bare ZipInfo has a fixed date, so that the same model gives the same file.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return packed.getvalue()


def make_bundle(manifest: Manifest, graphs: Mapping[Graph, bytes], images: Mapping[str, Grey]) -> Bundle:
    files = {f"{which}.onnx": graph for which, graph in graphs.items()}
    files |= {name: _encode(image) for name, image in images.items()}
    declared = {which: GOLDEN_INT8 if which == "int8" else GOLDEN_OUTPUT for which in graphs}
    return _sealed(manifest.model_copy(update={"graphs": declared}), files)


def _sealed(manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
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
        raise ModelError(f"{path} is damaged, or is not a bundle from `deglare export` ({error})") from error
    manifest = _checked_manifest(path, files)
    if (live := _live_files(files)) and _checked_manifest(path, live).kind != manifest.kind:
        raise ModelError(f"{path} has a network for live frames that takes another kind of image")
    return Bundle(manifest, files)


def _live_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(LIVE): data for name, data in files.items() if name.startswith(LIVE)}


def _checked_manifest(path: Path, files: Mapping[str, bytes]) -> Manifest:
    manifest = _parse_manifest(path, files)
    graphs = (f"{which}.onnx" for which in manifest.graphs)
    for name in (*graphs, GOLDEN_INPUT, *manifest.graphs.values(), *manifest.sha256):
        if name not in files or _sha256(files[name]) != manifest.sha256.get(name):
            raise ModelError(
                f"{path} is damaged: {name} is missing or does not match its hash; copy it again"
            )
    return manifest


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
