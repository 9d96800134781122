"""Other people's methods: a folder of their results, or a plain ONNX file."""

from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from deglare.errors import InputError, ModelError
from deglare.files.images import IMAGE_SUFFIXES
from deglare.inference.onnx_backend import open_session
from deglare.inference.padding import from_tensor, padded_shape, to_tensor
from deglare_training.data.pairs import Pair, Pixels
from deglare_training.data.stored import read_pixels

_MULTIPLE = 32
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


def _with_channels(image: Pixels, channels: int) -> Pixels:
    if np.atleast_3d(image).shape[2] == channels:
        return image
    return np.asarray(
        cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if channels == 3 else cv2.COLOR_RGB2GRAY), np.uint8
    )


class Predictions:
    """Each image is named as its input is: by its path in the data set, its own name, or its folder's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        images = (path for path in sorted(folder.rglob("*")) if path.suffix.lower() in IMAGE_SUFFIXES)
        self._files = {path.relative_to(folder).with_suffix("").as_posix(): path for path in images}
        self._taken_by: dict[Path, str] = {}
        if not self._files:
            raise InputError(f"{folder} is not a folder of images")
        self.colour = read_pixels(next(iter(self._files.values())), "rgb").ndim == 3

    def __call__(self, pair: Pair) -> Pixels:
        name = PurePosixPath(pair.name)
        name = name.with_suffix("") if name.suffix.lower() in IMAGE_SUFFIXES else name
        endings = ["/".join(name.parts[start:]) for start in range(len(name.parts))]
        path = next((self._files[key] for key in (*endings, name.parent.name) if key in self._files), None)
        if path is None:
            raise InputError(f"{self._folder} has no image for {pair.name}; name it {name}.png")
        if (other := self._taken_by.setdefault(path, pair.name)) != pair.name:
            raise InputError(f"{path} could be for {other} or {pair.name}; name it by the whole path")
        image = read_pixels(path, "rgb")
        if image.shape[:2] != pair.target.shape[:2]:
            raise InputError(f"{path} has another size than {pair.name}")
        return _with_channels(image, np.atleast_3d(pair.target).shape[2])


class PlainOnnx:
    """One input and a first output of (1, 1 or 3, height, width): floats from 0 to 1, or bytes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._session = open_session(path.read_bytes())
        except Exception as error:  # onnxruntime's errors have no common base
            raise ModelError(f"cannot open {path} as an ONNX model: {error}") from error
        self._input, *others = self._session.get_inputs()
        shape = self._input.shape
        if others or len(shape) != 4 or shape[1] not in (1, 3) or self._input.type not in _TYPES:
            raise ModelError(f"{path} must take one image of (1, 1 or 3, height, width), as floats or bytes")
        self.colour = shape[1] == 3

    def __call__(self, pair: Pair) -> Pixels:
        _, channels, height, width = self._input.shape
        image = _with_channels(pair.glare, channels)
        if fixed := isinstance(height, int) and isinstance(width, int):
            image = np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
        tensor = to_tensor(image, padded_shape(image.shape, 1 if fixed else _MULTIPLE))
        dtype = _TYPES[self._input.type]
        try:
            given = tensor if dtype is np.uint8 else (tensor / 255).astype(dtype)
            result = self._session.run(None, {self._input.name: given})[0]
        except Exception as error:
            raise ModelError(f"onnxruntime cannot run {self._path} on {pair.name}: {error}") from error
        if result.shape != tensor.shape:
            raise ModelError(f"{self._path} turns {tensor.shape} into {result.shape}, which is no such image")
        levels = (
            result if result.dtype == np.uint8 else (result * 255.0).round().clip(0, 255).astype(np.uint8)
        )
        whole = cv2.resize(np.ascontiguousarray(from_tensor(levels, image.shape)), pair.glare.shape[1::-1])
        return _with_channels(np.asarray(whole, np.uint8), np.atleast_3d(pair.target).shape[2])
