"""How long a run is, and its learning rate at each step."""

from deglare_training.recipe import Schedule

_WARM_UP = 100
_EPOCHS_PER_HALVING = 10
_LAST_HALVING_BELOW = 1e-5


def learning_rate(schedule: Schedule, step: int, steps: int) -> float:
    rate = schedule.learning_rate
    if schedule.decay == "linear":
        return rate * min((step + 1) / min(_WARM_UP, steps / 4), (steps - step) / steps)
    for _ in range(step * schedule.epochs // steps // _EPOCHS_PER_HALVING):
        if rate >= _LAST_HALVING_BELOW:
            rate /= 2
    return rate
