"""What the daemon and the file commands ask of an inference back end."""

from typing import Protocol

from deglare.frames import Grey
from deglare.inference.bundle import Input


class Backend(Protocol):
    """Cleans 8-bit frames of any size. One thread creates and closes it."""

    @property
    def name(self) -> str:
        """For `status`, such as `tensorrt-fp16`."""

    @property
    def model(self) -> str:
        """The model's name and short hash, or `none`."""

    @property
    def kind(self) -> Input:
        """An `rgb` model takes and returns (height, width, 3)."""

    @property
    def most_pixels(self) -> int:
        """The largest image that it cleans whole in bounded memory."""

    @property
    def depth(self) -> int:
        """How many frames may be submitted and not yet collected."""

    @property
    def is_thread_safe(self) -> bool:
        """Whether other threads may use it at the same time. Each collects the frames that it submitted."""

    def submit(self, image: Grey, exact: bool = False) -> None:
        """`exact` asks for the most exact graph. Otherwise it is the fastest, which live frames use."""

    def collect(self) -> Grey:
        """Wait for the oldest submitted frame. The caller owns the result."""

    def close(self) -> None: ...


def clean(backend: Backend, image: Grey) -> Grey:
    """Run a live frame through a back end that has none in flight."""
    backend.submit(image)
    return backend.collect()
