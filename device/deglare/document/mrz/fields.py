"""The five layouts of ICAO 9303, and their check digits."""

import re

from deglare.mqtt.readings import Zone, ZoneType

UNSEEN = "?"
SIZES = ((3, 30), (2, 36), (2, 44))
"""Lines, and characters in each."""

_START = "document_code:2a issuer:3a"
_PERSON = "birth_date:6n birth_check:1n sex:1a expiry_date:6n expiry_check:1n"
_NUMBER = "number:9x number_check:1n"
_LAYOUTS: dict[ZoneType, str] = {
    "TD1": f"{_START} {_NUMBER} optional:15x {_PERSON} nationality:3a optional_2:11x total_check:1n name:30a",
    "TD2": f"{_START} name:31a {_NUMBER} nationality:3a {_PERSON} optional:7x total_check:1n",
    "TD3": f"{_START} name:39a {_NUMBER} nationality:3a {_PERSON} optional:14x optional_check:1n "
    "total_check:1n",
    "MRVA": f"{_START} name:39a {_NUMBER} nationality:3a {_PERSON} optional:16x",
    "MRVB": f"{_START} name:31a {_NUMBER} nationality:3a {_PERSON} optional:8x",
}
"""Each field's length, and whether it holds letters (a), digits (n) or both (x). Any may hold the filler."""
_ALLOWED = {"a": "[A-Z<]*", "n": "[0-9<]*", "x": "[A-Z0-9<]*"}
_OUTSIDE_THE_TOTAL = ("document_code", "issuer", "name", "nationality", "sex", "total_check")


def zone_type(lines: list[str]) -> ZoneType:
    """`lines` have one of `SIZES`."""
    if len(lines) == 3:
        return "TD1"
    if lines[0].startswith("V"):
        return "MRVA" if len(lines[0]) == 44 else "MRVB"
    return "TD3" if len(lines[0]) == 44 else "TD2"


def character_kinds(kind: ZoneType) -> str:
    """`a`, `n` or `x` for each character of the zone, line after line."""
    return "".join(holds * length for _, length, holds in _fields(kind))


def check_digit(text: str) -> str:
    values = (0 if character == "<" else int(character, 36) for character in text)
    return str(sum(value * (7, 3, 1)[place % 3] for place, value in enumerate(values)) % 10)


def parse(lines: list[str], sure: bool) -> Zone:
    """`sure` says that every character was read beyond doubt. No character is changed."""
    kind, text = zone_type(lines), "".join(lines)
    if UNSEEN in text:
        return Zone(type=kind, lines=lines, valid=False)
    parts, start, well_formed = {}, 0, True
    for name, length, holds in _fields(kind):
        parts[name], start = text[start : start + length], start + length
        well_formed &= bool(re.fullmatch(_ALLOWED[holds], parts[name]))
    well_formed &= parts["sex"] in "FMX<" and parts["document_code"][0] != "<"

    checked = [(parts[f"{each}_date"], parts[f"{each}_check"]) for each in ("birth", "expiry")]
    if "total_check" in parts:
        total = "".join(value for name, value in parts.items() if name not in _OUTSIDE_THE_TOTAL)
        checked.append((total, parts["total_check"]))
    # An empty personal number may have the filler for its check digit.
    if "optional_check" in parts and (parts["optional"] + parts["optional_check"]).strip("<"):
        checked.append((parts["optional"], parts["optional_check"]))
    number, number_check, optional = parts["number"], parts["number_check"], parts["optional"]
    if number_check == "<" and kind in ("TD1", "TD2"):  # A long number runs on into the optional data.
        rest, _, optional = optional.partition("<")
        number, number_check = number + rest[:-1], rest[-1:]
    checked.append((number, number_check))

    surname, _, given_names = parts["name"].partition("<<")
    plain = ("document_code", "issuer", "nationality", "sex")
    return Zone(
        type=kind,
        lines=lines,
        valid=sure and well_formed and all(check_digit(value) == digit for value, digit in checked),
        **{name: _words(parts[name]) for name in plain},
        surname=_words(surname),
        given_names=_words(given_names),
        number=_words(number),
        birth_date=parts["birth_date"],
        expiry_date=parts["expiry_date"],
        optional_data=[_words(each) for each in (optional, parts.get("optional_2")) if each is not None],
    )


def _fields(kind: ZoneType) -> list[tuple[str, int, str]]:
    return [
        (name, int(length), holds) for name, length, holds in re.findall(r"(\w+):(\d+)(\w)", _LAYOUTS[kind])
    ]


def _words(field: str) -> str:
    return " ".join(field.replace("<", " ").split())
