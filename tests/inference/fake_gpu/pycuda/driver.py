"""A double of pycuda.driver, strict where the real one is merely undefined.

A stream's work is done as late as CUDA allows: only when something waits for it. So a missing wait gives
wrong pixels every time. Every public name here is checked against pycuda's source.
"""

import threading
from collections import deque
from types import SimpleNamespace

import numpy as np

_gpu = SimpleNamespace(
    name="Orin",
    present=True,
    broken=False,
    pushed=0,
    thread=None,
    memory={},
    pinned=[],
    streams={},
    allocations=0,
    done=[],
)
"""The tests' view of the machine, and their way to break it."""


class Error(Exception):
    pass


class event_flags:
    BLOCKING_SYNC = 1
    DISABLE_TIMING = 2


def _call():
    assert _gpu.pushed, "no context is current"
    assert _gpu.thread == threading.get_ident(), "a second thread uses the GPU"
    if _gpu.broken:
        raise Error("an illegal memory access was encountered")


def init():
    if not _gpu.present:
        raise Error("cuInit failed: no CUDA-capable device is detected")


class Device:
    def __init__(self, number):
        assert number == 0

    def name(self):
        return _gpu.name

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        _gpu.thread = threading.get_ident()
        return Context()


class Context:
    def push(self):
        _gpu.pushed += 1

    @staticmethod
    def pop():
        assert _gpu.pushed
        _gpu.pushed -= 1


class DeviceAllocation:
    def __init__(self, size):
        _gpu.allocations += 1
        self._address = _gpu.allocations << 32
        _gpu.memory[self._address] = np.full(size, 0xA5, np.uint8)

    def __int__(self):
        return self._address

    def free(self):
        _call()
        del _gpu.memory[self._address]


class Stream:
    def __init__(self):
        _call()
        self._queue = deque()
        self._finished = 0
        _gpu.streams[self.handle] = self

    @property
    def handle(self):
        return id(self)

    def wait_for_event(self, event):
        _call()
        stream, place = event._mark
        self._queue.append(lambda: stream._run_to(place))

    def synchronize(self):
        _call()
        self._run_to(self._end())

    def _end(self):
        return self._finished + len(self._queue)

    def _run_to(self, place):
        while self._finished < place:
            self._finished += 1
            self._queue.popleft()()


class Event:
    def __init__(self, flags):
        _call()
        assert flags & event_flags.BLOCKING_SYNC, "waiting would spin"

    def record(self, stream):
        _call()
        self._mark = stream, stream._end()

    def synchronize(self):
        _call()
        stream, place = self._mark
        stream._run_to(place)


def mem_alloc(size):
    _call()
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    _call()
    _gpu.pinned.append(np.full(shape, 0x5A, dtype))
    return _gpu.pinned[-1]


def memcpy_htod_async(dest, src, stream):
    _queue_copy("upload", src, stream, lambda host: np.copyto(_gpu.memory[int(dest)][: host.size], host))


def memcpy_dtoh_async(dest, src, stream):
    _queue_copy("download", dest, stream, lambda host: np.copyto(host, _gpu.memory[int(src)][: host.size]))


def _queue_copy(what, host, stream, copy):
    _call()
    assert host.flags.c_contiguous
    assert any(host.base is each for each in _gpu.pinned), "a copy of pageable memory is not asynchronous"

    def run():
        copy(host.reshape(-1))
        _gpu.done.append((what, stream.handle))

    stream._queue.append(run)
