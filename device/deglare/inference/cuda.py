"""Every call to pycuda: the context, pinned buffers, and the streams that overlap copies with inference."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pycuda.driver as cuda

from deglare.errors import ModelError
from deglare.frames import Grey


class Gpu:
    """The first GPU's primary context, which TensorRT shares."""

    def __init__(self) -> None:
        with _explained():
            cuda.init()
            device = cuda.Device(0)
            self.name = "{} sm_{}{}".format(device.name(), *device.compute_capability())
            self._context = device.retain_primary_context()

    @contextmanager
    def current(self) -> Iterator[None]:
        """All other calls go inside this. A context that is left pushed aborts the process at exit."""
        with _explained():
            self._context.push()
            try:
                yield
            finally:
                cuda.Context.pop()


class Slot:
    """Room for one frame in flight. Its copies have their own stream, to overlap other slots' inference."""

    def __init__(self, pixels: int) -> None:
        self.pixels = pixels
        self._host = cuda.pagelocked_empty(pixels, np.uint8)
        self._input, self._output = cuda.mem_alloc(pixels), cuda.mem_alloc(pixels)
        self._copies = cuda.Stream()
        # Without BLOCKING_SYNC, waiting spins on a core.
        flags = cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING
        self._uploaded, self._inferred, self._downloaded = (cuda.Event(flags) for _ in range(3))
        self._frame = self._host

    def start(self, image: Grey, compute: "ComputeStream", infer: Callable[[int, int, int], None]) -> None:
        """Queue the upload, `infer(input address, output address, stream handle)` and the download."""
        self._frame = self._host[: image.size].reshape(image.shape)
        self._frame[:] = image
        cuda.memcpy_htod_async(self._input, self._frame, self._copies)
        self._uploaded.record(self._copies)
        compute.stream.wait_for_event(self._uploaded)
        infer(int(self._input), int(self._output), compute.stream.handle)
        self._inferred.record(compute.stream)
        self._copies.wait_for_event(self._inferred)
        cuda.memcpy_dtoh_async(self._frame, self._output, self._copies)
        self._downloaded.record(self._copies)

    def finish(self) -> Grey:
        """Wait for the result, which is valid until the next `start`."""
        self._downloaded.synchronize()
        return self._frame

    def free(self) -> None:
        self._copies.synchronize()
        self._input.free()
        self._output.free()


class ComputeStream:
    """Frames share one execution context, so they take turns on one stream."""

    def __init__(self) -> None:
        self.stream = cuda.Stream()

    def drain(self) -> None:
        self.stream.synchronize()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except cuda.Error as error:
        raise ModelError(f"the GPU failed: {error}") from error
