"""The back end of `none`: what the camera gives with no network at all."""

from collections import deque

from deglare.frames import Grey, ModelKind
from deglare.imaging.mosaic import darkest_pixel


class NoNetwork:
    """A mosaic becomes the darkest pixel of each cell; a grey image stays as it is."""

    name = "none"
    model = "none"
    depth = 1

    def __init__(self, kind: ModelKind) -> None:
        self._kind = kind
        self._waiting: deque[Grey] = deque()

    def submit(self, image: Grey) -> None:
        self._waiting.append(image)

    def collect(self) -> Grey:
        image = self._waiting.popleft()
        return darkest_pixel(image) if self._kind == "mosaic" else image.copy()

    def close(self) -> None:
        self._waiting.clear()
