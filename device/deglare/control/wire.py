"""Messages on a stream socket: a length, that much JSON, then the pixels of a capture's frames."""

import json
import socket
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from deglare import errors
from deglare.calibration import Calibration
from deglare.errors import DeglareError
from deglare.frames import Capture, Frame, Sensor

Fields = dict[str, Any]
Message = Fields | Capture | DeglareError

MAX_JSON_BYTES = 4 << 20


def send(connection: socket.socket, message: Message) -> None:
    if isinstance(message, Capture):
        header: Fields = {"capture": _describe(message)}
    elif isinstance(message, DeglareError):
        header = {"error": type(message).__name__, "message": str(message)}
    else:
        header = {"fields": message}
    text = json.dumps(header).encode()
    connection.sendall(len(text).to_bytes(4, "big") + text)
    for frame in message.frames if isinstance(message, Capture) else ():
        connection.sendall(np.ascontiguousarray(frame.pixels).data)


def receive(connection: socket.socket) -> Message:
    """Raises OSError if the other end goes away, and ValueError if it does not speak this protocol."""
    header = _read_header(connection)
    if "capture" in header:
        return _read_capture(connection, header["capture"])
    if "error" in header:
        return getattr(errors, header["error"], DeglareError)(header["message"])
    return _fields(header)


def receive_request(connection: socket.socket) -> Fields:
    """Like `receive`, but takes no pixels, so that a request's size is bounded."""
    return _fields(_read_header(connection))


def read_sensor(fields: Fields) -> Sensor:
    return replace(Sensor(**fields), layout=tuple(fields["layout"]))


def _fields(header: Fields) -> Fields:
    if not isinstance(fields := header.get("fields"), dict):
        raise ValueError("a message without fields")
    return fields


def _describe(capture: Capture) -> Fields:
    return {
        "frames": [
            vars(frame) | {"pixels": [frame.pixels.shape, frame.pixels.dtype.name]}
            for frame in capture.frames
        ],
        "sensor": asdict(capture.sensor),
        "dpi": capture.dpi,
        "document_id": capture.document_id,
        "calibration": capture.calibration and capture.calibration.model_dump(mode="json"),
    }


def _read_capture(connection: socket.socket, fields: Fields) -> Capture:
    frames = []
    for frame in fields["frames"]:
        pixels = np.empty(*frame["pixels"])
        _fill(connection, pixels.data.cast("B"))
        lights = None if frame["lights"] is None else tuple(frame["lights"])
        frames.append(Frame(**frame | {"pixels": pixels, "lights": lights}))
    calibration = fields["calibration"] and Calibration.model_validate(fields["calibration"])
    sensor = read_sensor(fields["sensor"])
    return Capture(tuple(frames), sensor, fields["dpi"], fields["document_id"], calibration)


def _read_header(connection: socket.socket) -> Fields:
    prefix = bytearray(4)
    _fill(connection, memoryview(prefix))
    if (length := int.from_bytes(prefix, "big")) > MAX_JSON_BYTES:
        raise ValueError(f"a message of {length} bytes, over the limit of {MAX_JSON_BYTES}")
    text = bytearray(length)
    _fill(connection, memoryview(text))
    if not isinstance(header := json.loads(text), dict):
        raise ValueError("a message that is no JSON object")
    return header


def _fill(connection: socket.socket, space: memoryview) -> None:
    while space:
        if not (count := connection.recv_into(space)):
            raise ConnectionResetError("the other end closed the connection")
        space = space[count:]
