"""How long a run is, and its learning rate at each step."""

import math

from deglare_training.recipe import Schedule

_WARM_UP = 100
_FALLING_SHARE = {"linear": 1, "plateau": 2 / 3}
_EPOCHS_PER_HALVING = 10
_LAST_HALVING_BELOW = 1e-5


def learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    rate = schedule.learning_rate
    if schedule.decay != "halving":
        falling = (steps - step) / (steps * _FALLING_SHARE[schedule.decay])
        return rate * min((step + 1) / min(_WARM_UP, steps / 4), 1, falling)
    for _ in range(step * schedule.epochs // steps // _EPOCHS_PER_HALVING):
        if rate >= _LAST_HALVING_BELOW:
            rate /= 2
    return rate


def rounds_to_int8(schedule: Schedule, step: int, steps: int) -> bool:
    """The steps between keep the exact graph, which has the same weights, as good as it was."""
    left = steps - step
    return left <= math.ceil(schedule.int8_share * steps) and left % 2 == 1
