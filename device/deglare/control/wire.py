"""Messages on a stream socket: a length, that much JSON, then the pixels of a sequence's frames."""

import json
import socket
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from deglare import errors
from deglare.calibration import Calibration
from deglare.errors import DeglareError
from deglare.frames import Frame, FrameSequence
from deglare.sensor import Sensor

Fields = dict[str, Any]
Message = BaseModel | Fields | FrameSequence | DeglareError
"""A model arrives as its fields, for the receiver to validate."""

MAX_JSON_BYTES = 4 << 20


def send(connection: socket.socket, message: Message) -> None:
    if isinstance(message, FrameSequence):
        header: Fields = {"sequence": _describe(message)}
    elif isinstance(message, DeglareError):
        header = {"error": type(message).__name__, "message": str(message)}
    else:
        header = {"fields": message.model_dump(mode="json") if isinstance(message, BaseModel) else message}
    text = json.dumps(header).encode()
    connection.sendall(len(text).to_bytes(4, "big") + text)
    for frame in message.frames if isinstance(message, FrameSequence) else ():
        connection.sendall(np.ascontiguousarray(frame.pixels).data)


def receive(connection: socket.socket) -> Message:
    """Raises OSError if the other end goes away, and ValueError if it does not speak this protocol."""
    header = _read_header(connection)
    if "sequence" in header:
        return _read_sequence(connection, header["sequence"])
    if "error" in header:
        return getattr(errors, header["error"], DeglareError)(header["message"])
    return _fields(header)


def receive_request(connection: socket.socket) -> Fields:
    """Like `receive`, but takes no pixels, so that a request's size is bounded."""
    return _fields(_read_header(connection))


def _read_sensor(fields: Fields) -> Sensor:
    return replace(Sensor(**fields), layout=tuple(fields["layout"]))


def _fields(header: Fields) -> Fields:
    if not isinstance(fields := header.get("fields"), dict):
        raise ValueError("a message without fields")
    return fields


def _describe(sequence: FrameSequence) -> Fields:
    return {
        "frames": [
            vars(frame) | {"pixels": [frame.pixels.shape, frame.pixels.dtype.name]}
            for frame in sequence.frames
        ],
        "sensor": asdict(sequence.sensor),
        "dpi": sequence.dpi,
        "document_id": sequence.document_id,
        "calibration": sequence.calibration and sequence.calibration.model_dump(mode="json"),
    }


def _read_sequence(connection: socket.socket, fields: Fields) -> FrameSequence:
    frames = []
    for frame in fields["frames"]:
        pixels = np.empty(*frame["pixels"])
        _fill(connection, pixels.data.cast("B"))
        lights = None if frame["lights"] is None else tuple(frame["lights"])
        frames.append(Frame(**frame | {"pixels": pixels, "lights": lights}))
    calibration = fields["calibration"] and Calibration.model_validate(fields["calibration"])
    sensor = _read_sensor(fields["sensor"])
    return FrameSequence(tuple(frames), sensor, fields["dpi"], fields["document_id"], calibration)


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
