"""A camera's features by name. Cameras differ in which they have, and in when each may be written."""

from contextlib import suppress
from typing import Any

from genicam import genapi, gentl

from deglare.camera.ipc import CameraFault

GENICAM_ERRORS = (genapi.GenericException, gentl.GenericException)
"""The two libraries share no exception base."""


class Nodes:
    def __init__(self, node_map: Any) -> None:
        self._map = node_map

    def has(self, name: str) -> bool:
        return hasattr(self._map, name) and genapi.is_available(getattr(self._map, name))

    def writable(self, name: str) -> bool:
        return self.has(name) and genapi.is_writable(getattr(self._map, name))

    def choices(self, name: str) -> tuple[str, ...]:
        return tuple(getattr(self._map, name).symbolics) if self.has(name) else ()

    def limits(self, name: str) -> tuple[Any, Any]:
        node = getattr(self._map, name)
        return node.min, node.max

    def step(self, name: str) -> int:
        return getattr(self._map, name).inc

    def get(self, name: str) -> Any:
        """None if the camera lacks it."""
        readable = self.has(name) and genapi.is_readable(getattr(self._map, name))
        return getattr(self._map, name).value if readable else None

    def set(self, name: str, value: Any) -> None:
        getattr(self._map, name).value = value

    def offer(self, name: str, value: Any) -> bool:
        """Set what we can do without; says whether the camera took it."""
        with suppress(*GENICAM_ERRORS):
            if self.writable(name):
                self.set(name, value)
                return True
        return False

    def insist(self, name: str, value: Any) -> None:
        """Set it and read it back, unless the camera lacks it."""
        self.offer(name, value)
        if (actual := self.get(name)) not in (None, value):
            raise CameraFault(
                "camera_unsupported", f"the camera keeps {name} at {actual}; Deglare needs {value}"
            )

    def set_nearest(self, name: str, value: float) -> float | None:
        """Set a number within the limits of the moment; returns what the camera made of it."""
        if self.writable(name):
            low, high = self.limits(name)
            # Spinnaker refuses the very maximum that it reports.
            self.set(name, max(low, min(float(value), high * 0.999)))
        return self.get(name)

    def execute(self, name: str) -> None:
        getattr(self._map, name).execute()

    def attempt(self, name: str) -> None:
        """Run a command that may be missing, or refused as needless."""
        with suppress(AttributeError, *GENICAM_ERRORS):
            self.execute(name)
