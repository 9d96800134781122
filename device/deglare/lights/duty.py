"""Keeps LEDs within their rated duty cycle."""


class DutyLimit:
    """A leaky bucket of lit time.

    Steady light fills it in `max_duty * window_s`, and the LEDs then rest for the remainder of the window.
    Light within the limit never fills it.
    """

    def __init__(self, max_duty: float, window_s: float) -> None:
        self._max_duty = max_duty
        self._capacity_s = max_duty * (1 - max_duty) * window_s
        self._excess_s = 0.0
        self.resting = False

    def account(self, elapsed_s: float, duty: float) -> None:
        """The LEDs were lit for the share `duty` of the last `elapsed_s`."""
        self._excess_s = max(0.0, self._excess_s + (duty - self._max_duty) * elapsed_s)
        self.resting = self._excess_s > (0 if self.resting else self._capacity_s)
