"""Keeping the right back end open: for the sensor that turns up, and after `deglare model install`."""

import logging
import time
from pathlib import Path

from deglare.config.inference import ModelConfig
from deglare.daemon.faults import Faults
from deglare.daemon.status import Reporter
from deglare.daemon.supervision import long_task
from deglare.errors import ModelError
from deglare.inference.backends import model_stamp, open_backend, open_earlier
from deglare.inference.protocol import Backend
from deglare.mqtt.messages import Problem
from deglare.sensor import ModelKind

log = logging.getLogger(__name__)

LOOK_EVERY_S = 1.0


class ModelLoader:
    def __init__(
        self, config: ModelConfig, state_dir: Path, kind: ModelKind, faults: Faults, reporter: Reporter
    ) -> None:
        self._config, self._state_dir = config, state_dir
        self._faults, self._reporter = faults, reporter
        self._looked_at = 0.0
        self.backend = self._open(kind, or_earlier=True)

    def is_stale(self, kind: ModelKind) -> bool:
        if kind != self._kind:
            return True
        if time.monotonic() - self._looked_at < LOOK_EVERY_S:
            return False
        self._looked_at = time.monotonic()
        return model_stamp(self._config, kind, self._state_dir) != self._stamp

    def load(self, kind: ModelKind) -> None:
        """Switch to the model now asked for. If that fails, the old one stays, provided that it fits."""
        old = self.backend
        try:
            self.backend = self._open(kind, or_earlier=kind != self._kind)
        except ModelError as error:
            if kind != self._kind:
                raise
            self._faults.report("model", Problem(code="model", message=f"{error}; still using {old.model}"))
        else:
            old.close()

    def close(self) -> None:
        self.backend.close()

    def _open(self, kind: ModelKind, or_earlier: bool) -> Backend:
        self._stamp = model_stamp(self._config, kind, self._state_dir)
        self._reporter.note(state="starting")
        with long_task("Preparing the model; on a Jetson the first time takes minutes"):
            try:
                backend, fault = open_backend(self._config, kind, self._state_dir), None
            except ModelError as error:
                if not (earlier := or_earlier and open_earlier(self._config, kind, self._state_dir)):
                    raise
                backend, fault = earlier, Problem(code="model", message=f"{error}; using {earlier.model}")
        self._faults.report("model", fault)
        self._kind = kind
        self._reporter.note(backend=backend.name, model=backend.model)
        log.info("Model: %s; back end: %s", backend.model, backend.name)
        return backend
