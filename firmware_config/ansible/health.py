"""Says whether this kiosk's daemon is well. The rollout runs it with the kiosk's own Python."""

import argparse
import sys
import time

from deglare.config.load import load_config
from deglare.control.client import request
from deglare.errors import DeglareError

STEADY_S = 5
"""A daemon that fails on its first frames is well for less than this."""


def ask(timeout_s: float) -> tuple[str, dict[str, str]]:
    """The daemon's state, and its faults' messages by code."""
    status = request(load_config().device.control_socket, "status", timeout_s=timeout_s)
    return status["state"], {fault["code"]: fault["message"] for fault in status["faults"]}


def problem(allowed: list[str]) -> str | None:
    try:
        state, faults = ask(STEADY_S)
    except DeglareError as error:
        return str(error)
    if new := [f"{code}: {message}" for code, message in faults.items() if code not in allowed]:
        return "; ".join(new)
    # A kiosk waits without a fault only while its camera opens.
    return (
        f"it is {state}" if state in ("starting", "stopped") or (state == "waiting" and not faults) else None
    )


def wait_until_well(allowed: list[str], wait_s: float) -> str | None:
    """What is still wrong when the time is up."""
    well_since = began = time.monotonic()
    while time.monotonic() - well_since < STEADY_S:
        if wrong := problem(allowed):
            well_since = time.monotonic()
            if well_since - began > wait_s:
                return f"the kiosk is not healthy: {wrong}"
        time.sleep(0.5)
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("allowed", nargs="*", help="codes of faults to overlook")
    parser.add_argument("--wait", type=float, default=120, help="seconds")
    parser.add_argument("--list", action="store_true", help="only print the codes of the present faults")
    arguments = parser.parse_args()
    if arguments.list:
        print(*ask(arguments.wait)[1], sep="\n")
    else:
        sys.exit(wait_until_well(arguments.allowed, arguments.wait))
