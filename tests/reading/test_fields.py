import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.document.mrz.characters import ALPHABET
from deglare.document.mrz.fields import SIZES, check_digit, parse
from deglare_training.sim.zones import random_zone
from tests.reading.identity_papers import KINDS

# The specimens of ICAO Doc 9303.
NAME = "ERIKSSON<<ANNA<MARIA"
SPECIMENS = {
    "TD1": ["I<UTOD231458907".ljust(30, "<"), "7408122F1204159UTO<<<<<<<<<<<6", NAME.ljust(30, "<")],
    "TD2": [f"I<UTO{NAME}".ljust(36, "<"), "D231458907UTO7408122F1204159<<<<<<<6"],
    "TD3": [f"P<UTO{NAME}".ljust(44, "<"), "L898902C36UTO7408122F1204159ZE184226B<<<<<10"],
    "MRVA": [f"V<UTO{NAME}".ljust(44, "<"), "L8988901C4XXX4009078F96121096ZE184226B<<<<<<"],
    "MRVB": [f"V<UTO{NAME}".ljust(36, "<"), "L8988901C4XXX4009078F9612109<<<<<<<<"],
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_standards_specimens_are_valid(kind):
    zone = parse(SPECIMENS[kind], sure=True)
    assert (zone.type, zone.valid, zone.issuer, zone.sex) == (kind, True, "UTO", "F")
    assert (zone.surname, zone.given_names) == ("ERIKSSON", "ANNA MARIA")
    assert not parse(SPECIMENS[kind], sure=False).valid


def test_a_passports_fields():
    zone = parse(SPECIMENS["TD3"], sure=True)
    assert (zone.document_code, zone.number, zone.nationality) == ("P", "L898902C3", "UTO")
    assert (zone.birth_date, zone.expiry_date, zone.optional_data) == ("740812", "120415", ["ZE184226B"])


def test_a_long_number_runs_on_into_the_optional_data():
    first = f"I<UTOD23145890<734{check_digit('D23145890734')}<AB".ljust(30, "<")
    second = "7408122F1204159UTO".ljust(29, "<")
    second += check_digit(first[5:] + second[:7] + second[8:15] + second[18:])
    zone = parse([first, second, SPECIMENS["TD1"][2]], sure=True)
    assert (zone.valid, zone.number, zone.optional_data) == (True, "D23145890734", ["AB", ""])


@given(st.integers(0, 10**6), st.sampled_from(KINDS), st.data())
def test_a_changed_digit_of_a_date_is_noticed_and_left_as_it_is(seed, kind, data):
    lines = random_zone(np.random.default_rng(seed), kind)
    assert parse(lines, sure=True).valid
    place = data.draw(st.integers(0, 6)) + (0 if kind == "TD1" else 13)
    other = data.draw(st.sampled_from("0123456789").filter(lambda digit: digit != lines[1][place]))
    lines[1] = lines[1][:place] + other + lines[1][place + 1 :]
    zone = parse(lines, sure=True)
    assert (zone.valid, zone.lines) == (False, lines)


@given(
    st.sampled_from(SIZES).flatmap(
        lambda size: st.lists(
            st.text(ALPHABET + "?", min_size=size[1], max_size=size[1]), min_size=size[0], max_size=size[0]
        )
    )
)
def test_any_characters_parse_and_show_in_no_repr(lines):
    zone = parse(lines, sure=True)
    assert zone.lines == lines
    assert (repr(zone), str(zone)) == ("Zone()", "")
    assert "?" not in "".join(lines) or (zone.valid, zone.surname) == (False, None)
