"""Invented text, and the fonts to set it in."""

from functools import cache, lru_cache
from pathlib import Path

from numpy.random import Generator
from PIL import ImageFont

from deglare_training.sim.fields import pick

WORDS = """
account address after agreement amount annual applicant approved arrival article assessment attached
authority balance bank batch before begin between birth board branch budget building business cargo carrier
category certificate change charge check city claim class clerk code collection company condition contact
contract copy country coverage credit current customer daily date declare delivery department deposit
description details district document driver due during each effective employer enclosed entry equipment
estimate every exchange expiry export family fee figure filed final following form freight from general
given goods gross group height holder hospital identity import include income inspection insurance invoice
issued item journey keep kindly label laboratory legal length letter licence limit local making manager
material meeting member method monthly must name national notice number office only order original other
over owner package page parcel passenger patient payment period permit person place please policy postal
price product property provide public purchase quality quantity question quarter receipt record reference
region register renewal report request required resident result return review sample schedule section serial
service shall shipping signature size standard statement station storage street subject supply system table
terms than that the their this through ticket total transfer type under unit until valid value vehicle
visitor volume warranty weight which will with within work year your zone and for of to in is by on we are
"""
_WORDS = WORDS.split()
_FONT_FAMILIES = ("DejaVuS", "Liberation", "Nimbus", "C059", "P052", "URW", "Z003")
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@cache
def _font_files() -> dict[str, str]:
    return {path.stem: str(path) for path in sorted(Path("/usr/share/fonts").rglob("*.[ot]tf"))}


def random_face(rng: Generator, plain: bool = False) -> str:
    """The name of an installed font. `plain` leaves out slanted, narrow and hairline faces."""
    fancy = ("Ita", "Obl", "Narrow", "Light", "Z003") if plain else ()
    names = [
        name
        for name in _font_files()
        if name.startswith(_FONT_FAMILIES) and not any(mark in name for mark in fancy)
    ]
    return pick(rng, names or ["built-in"])


@lru_cache(maxsize=256)
def load_font(face: str, pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own face stands in for one that is not installed, so that the demo needs no fonts."""
    if path := _font_files().get(face):
        return ImageFont.truetype(path, pixels, layout_engine=ImageFont.Layout.BASIC)
    return ImageFont.load_default(pixels)


def digits(rng: Generator, count: int) -> str:
    return "".join(str(digit) for digit in rng.integers(10, size=count))


def date(rng: Generator) -> str:
    return f"{rng.integers(1, 29):02}.{rng.integers(1, 13):02}.{rng.integers(1960, 2035)}"


def name(rng: Generator) -> str:
    """Pronounceable, and nobody's."""
    syllables = (pick(rng, "BDFGHKLMNPRSTVZ") + pick(rng, "AEIOU") for _ in range(rng.integers(2, 5)))
    return "".join(syllables)


def phrase(rng: Generator, count: int, numbers: float = 0.1) -> str:
    words = (
        digits(rng, int(rng.integers(2, 9))) if rng.random() < numbers else pick(rng, _WORDS)
        for _ in range(count)
    )
    return " ".join(words).capitalize()


def checked(field: str) -> str:
    """`field` followed by its ICAO 9303 check digit."""
    values = (0 if char == "<" else int(char, 36) for char in field)
    return field + str(sum(value * (7, 3, 1)[i % 3] for i, value in enumerate(values)) % 10)


def machine_readable_zone(rng: Generator, surname: str, given: str, card: bool) -> list[str]:
    """Three lines of 30 for a card or two of 44 for a passport, from the specimen state of Utopia."""
    number = checked(pick(rng, _LETTERS) + digits(rng, 8))
    born, expires = (
        checked(f"{digits(rng, 2)}{rng.integers(1, 13):02}{rng.integers(1, 29):02}") for _ in range(2)
    )
    sex, holder = pick(rng, "FM"), f"{surname}<<{given}"
    total = checked(number + born + expires)[-1]
    if card:
        lines = [f"I<UTO{number}", f"{born}{sex}{expires}UTO".ljust(29, "<") + total, holder]
        return [line.ljust(30, "<") for line in lines]
    return [f"P<UTO{holder}".ljust(44, "<"), f"{number}UTO{born}{sex}{expires}".ljust(43, "<") + total]
