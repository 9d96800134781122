"""What the daemon and the file commands ask of an inference back end."""

from typing import Protocol

from deglare.frames import Grey


class Backend(Protocol):
    """Cleans 8-bit frames of any size. One thread creates, uses and closes it."""

    @property
    def name(self) -> str:
        """For `status`, such as `tensorrt-fp16`."""

    @property
    def model(self) -> str:
        """The model's name and short hash, or `none`."""

    @property
    def depth(self) -> int:
        """How many frames may be submitted and not yet collected."""

    def submit(self, image: Grey) -> None: ...

    def collect(self) -> Grey:
        """Wait for the oldest submitted frame. The caller owns the result."""

    def close(self) -> None: ...


def clean(backend: Backend, image: Grey) -> Grey:
    """Run one frame through a back end that has none in flight."""
    backend.submit(image)
    return backend.collect()
