"""The kiosk's present faults. Any thread may report one."""

import logging
from collections.abc import Callable

from deglare.mqtt.messages import Event, Problem

log = logging.getLogger(__name__)


class Faults:
    def __init__(self, publish: Callable[[Event], None]) -> None:
        self._publish = publish
        self._by_source: dict[str, Problem] = {}

    @property
    def current(self) -> list[Problem]:
        return list(self._by_source.copy().values())

    def report(self, source: str, problem: Problem | None, logged: bool = True) -> None:
        """Say what is wrong with `source` now, if anything. Each change is logged, and is an event."""
        before = self._by_source.get(source)
        if problem:
            self._by_source[source] = problem
        else:
            self._by_source.pop(source, None)
        if (before and before.code) == (problem and problem.code):
            return
        if before:
            log.info("Recovered from %s", before.code)
            self._publish(Event(event="recovered", code=before.code))
        if problem:
            if logged:
                log.warning("%s: %s", problem.code, problem.message)
            self._publish(Event(event="fault", code=problem.code, message=problem.message))
