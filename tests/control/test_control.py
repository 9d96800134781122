import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.calibration import Bank, Calibration
from deglare.control import wire
from deglare.control.client import NoDaemonError, request
from deglare.control.server import ControlServer
from deglare.errors import CameraError, ConfigError, DeglareError, InputError
from deglare.frames import Frame, FrameSequence
from deglare.sensor import Sensor
from tests.support.mosquitto import wait_for

CAPTURE = FrameSequence(
    (Frame(np.arange(600_000, dtype=np.uint16).reshape(600, 1000)[:, ::2], (0, 3), 12.5, 1, 7, 2.0),),
    Sensor("mono", bits=12, black_level=16),
    188,
    "passport",
    Calibration(shape=(600, 500), banks={3: Bank(shading=[[1]])}),
)


def refuse(_):
    raise CameraError("replug it")


@pytest.fixture
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("run") / "control.sock"


@pytest.fixture
def ask(path):
    handlers = {"capture": lambda _: CAPTURE, "refuse": refuse, "bug": lambda _: 1 / 0}
    handlers["echo"] = lambda fields: fields | {"thread": threading.get_ident()}
    with closing(ControlServer(path, handlers)) as server, ThreadPoolExecutor() as clients:

        def ask(action, **arguments):
            reply = clients.submit(request, path, action, **arguments)
            wait_for(lambda: server.serve_pending() or reply.done())
            return reply.result()

        yield ask


def test_a_capture_crosses_the_socket_whole(ask):
    capture = ask("capture")
    assert np.array_equal(capture.frames[0].pixels, CAPTURE.frames[0].pixels)
    assert replace(capture.frames[0], pixels=None) == replace(CAPTURE.frames[0], pixels=None)
    assert replace(capture, frames=()) == replace(CAPTURE, frames=())


def test_bad_requests_and_idle_clients_stop_nothing(ask, path):
    with socket.socket(socket.AF_UNIX) as idle, socket.socket(socket.AF_UNIX) as lost:
        idle.connect(str(path))
        lost.connect(str(path))
        lost.sendall(b"GET ")
        assert "over the limit" in str(wire.receive(lost))
        for action, error, words in [
            ("refuse", CameraError, "replug it"),
            ("dance", InputError, "it can do capture"),
            ("bug", DeglareError, "see its log"),
        ]:
            with pytest.raises(error, match=words):
                ask(action)
        assert ask("echo", word="é") == {"word": "é", "thread": threading.get_ident()}


def test_one_daemon_owns_the_socket_and_only_its_group_may_connect(path):
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(str(path))
    with pytest.raises(NoDaemonError):
        request(path, "status")
    with closing(ControlServer(path)):
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        with pytest.raises(ConfigError, match="another Deglare daemon"):
            ControlServer(path)
    assert not path.exists()


@given(st.binary(max_size=40) | st.sampled_from([b"[]", b"{}", b'{"fields": 1}', b'{"capture": {}}']))
def test_what_is_no_request_is_a_value_error(text):
    ours, theirs = socket.socketpair()
    with ours, theirs, pytest.raises(ValueError):
        theirs.sendall(len(text).to_bytes(4, "big") + text)
        wire.receive_request(ours)
