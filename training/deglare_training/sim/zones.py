"""Machine-readable zones of all five layouts, for people and states that do not exist."""

import string

from numpy.random import Generator

from deglare.document.mrz.fields import check_digit
from deglare.mqtt.readings import ZoneType
from deglare_training.sim.fields import pick

_LETTERS = string.ascii_uppercase
_BOTH = _LETTERS + 3 * string.digits


def _some(rng: Generator, characters: str, fewest: int, most: int) -> str:
    return "".join(rng.choice(list(characters), rng.integers(fewest, most + 1)))


def _checked(field: str) -> str:
    return field + check_digit(field)


def _date(rng: Generator) -> str:
    return _checked(f"{rng.integers(100):02}{rng.integers(1, 13):02}{rng.integers(1, 29):02}")


def random_zone(rng: Generator, kind: ZoneType) -> list[str]:
    length = {"TD1": 30, "TD2": 36, "MRVB": 36}.get(kind, 44)
    code = {"TD3": "P", "MRVA": "V", "MRVB": "V"}.get(kind) or pick(rng, "IAC")
    start = code + pick(rng, "<<<" + "DPR") + _some(rng, _LETTERS, 3, 3)
    name = "<<".join(
        "<".join(_some(rng, _LETTERS, 2, 9) for _ in range(rng.integers(1, 3))) for _ in range(2)
    )
    number = _checked(_some(rng, _BOTH, 7, 9).ljust(9, "<"))
    born, sex, expires, nation = _date(rng), pick(rng, "FM<"), _date(rng), _some(rng, _LETTERS, 3, 3)

    def optional(room: int) -> str:
        return (_some(rng, _BOTH, 1, room) if rng.random() < 0.5 else "").ljust(room, "<")

    if kind == "TD1":
        first, second = optional(15), optional(11)
        total = check_digit(number + first + born + expires + second)
        return [
            start + number + first,
            born + sex + expires + nation + second + total,
            name[:30].ljust(30, "<"),
        ]
    rest = optional({"TD2": 7, "TD3": 14}.get(kind, length - 28))
    rest = _checked(rest) if kind == "TD3" else rest
    total = check_digit(number + born + expires + rest) if kind.startswith("TD") else ""
    return [(start + name)[:length].ljust(length, "<"), number + nation + born + sex + expires + rest + total]
