import pytest
from hypothesis import given
from hypothesis import strategies as st

from deglare.mqtt.parts import PartJoiner, split_image


@given(st.binary(min_size=1, max_size=50), st.integers(1, 99), st.integers(320, 999), st.randoms())
def test_parts_fit_and_join_in_any_order(pattern, repeats, limit, random):
    image, joiner = (b"\n" + pattern) * repeats, PartJoiner()
    parts = split_image(image, limit)
    assert max(map(len, parts)) <= limit
    random.shuffle(parts)
    assert not any(joiner.add(part) for part in parts[1:] * 2)
    assert joiner.add(parts[0]) == image


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff\n",
        b'{"sha256": "a", "part": 3, "parts": 2}\nx',
        b'{"sha256": "a", "part": 1, "parts": 9999}\n' + bytes(9999),
    ],
    ids=["empty", "no JSON", "past the end", "too large"],
)
def test_an_impossible_part_is_refused(payload):
    with pytest.raises(ValueError):
        PartJoiner().add(payload)
