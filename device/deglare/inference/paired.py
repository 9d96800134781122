"""A bundle's two networks behind one back end: a fast one for live frames, and an exact one for captures."""

import threading
from collections import deque

from deglare.frames import Grey
from deglare.inference.protocol import Backend


class _Asked(threading.local):
    def __init__(self) -> None:
        self.backends: deque[Backend] = deque()


class PairedBackend:
    def __init__(self, exact: Backend, live: Backend) -> None:
        self.model, self.kind, self.most_pixels = exact.model, exact.kind, exact.most_pixels
        self.name, self.depth, self.is_thread_safe = live.name, live.depth, live.is_thread_safe
        self._exact, self._live, self._asked = exact, live, _Asked()

    def submit(self, image: Grey, exact: bool = False) -> None:
        backend = self._exact if exact else self._live
        backend.submit(image, exact)
        self._asked.backends.append(backend)

    def collect(self) -> Grey:
        return self._asked.backends.popleft().collect()

    def close(self) -> None:
        self._live.close()
        self._exact.close()
