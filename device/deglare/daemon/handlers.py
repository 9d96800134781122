"""What the installer's commands may ask of a camera, through the daemon or without one."""

from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, ValidationError

from deglare.calibration import Calibration
from deglare.camera.genicam import GenICamCamera
from deglare.camera.protocol import Camera
from deglare.control.server import Handler
from deglare.control.wire import Fields
from deglare.errors import CameraError, ConfigError, InputError
from deglare.files.atomic import write_atomically
from deglare.formats import explain
from deglare.frames import FrameSequence

Model = TypeVar("Model", bound=BaseModel)

MAX_SHOTS = 10
MAX_EXPOSURE_US = 400_000


class _Exposures(BaseModel):
    shots: list[tuple[tuple[int, ...], Annotated[float, Field(gt=0, le=MAX_EXPOSURE_US)]]] = Field(
        min_length=1, max_length=MAX_SHOTS
    )


def _parse(model: type[Model], fields: object) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"bad request: {explain(model, error)}") from error


def camera_handlers(camera: Camera, calibration_file: Path) -> dict[str, Handler]:
    def real_camera() -> GenICamCamera:
        if not isinstance(camera, GenICamCamera):
            raise CameraError("the daemon is replaying files: run it without --replay")
        return camera

    def expose(request: Fields) -> FrameSequence:
        shots = _parse(_Exposures, request).shots
        info = real_camera().report().camera
        if info and any(bank not in range(info.banks) for lights, _ in shots for bank in lights):
            raise InputError(f"bad request: this rig has {info.banks} banks, counted from 0")
        return real_camera().expose(shots)

    def calibrate(request: Fields) -> Fields:
        calibration = _parse(Calibration, request.get("calibration"))
        target = real_camera()
        try:
            write_atomically(calibration_file, calibration.model_dump_json().encode())
        except OSError as error:
            raise ConfigError(f"cannot write {calibration_file}: {error.strerror}") from error
        target.set_calibration(calibration)
        return {"file": str(calibration_file)}

    return {
        "camera": lambda _: real_camera().report().model_dump(mode="json"),
        "sequence": lambda _: camera.sequence(),
        "expose": expose,
        "calibrate": calibrate,
    }
