"""The locked versions still satisfy pyproject.toml. When they do not, run `make lock`."""

import re

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts.lock import LOCKS, TARGETS, requirements
from tests.support.downloads import locked


@pytest.mark.parametrize(
    ("name", "python"), [(name, python) for name, target in TARGETS.items() for python in target.pythons]
)
def test_every_requirement_has_a_pin_that_fits(name, python):
    pins, unmet = locked(name, python), []
    machine = {"python_version": python, "platform_machine": TARGETS[name].platform.partition("-")[0]}
    for wanted in map(Requirement, requirements(TARGETS[name])):
        version = pins.get(canonicalize_name(wanted.name), "").partition("==")[2]
        applies = not wanted.marker or wanted.marker.evaluate(machine | {"sys_platform": "linux"})
        if applies and not (version and version in wanted.specifier):
            unmet.append(str(wanted))
    assert not unmet, "run `make lock`"


@pytest.mark.parametrize("name", TARGETS)
def test_a_lock_holds_only_versions_and_names_no_index_or_file(name):
    header, *lines = (LOCKS / f"{name}.txt").read_text().splitlines()
    assert "/" not in header
    assert [
        line for line in lines if not re.fullmatch(r"[\w-]+==[\w.]+(; python_version in '[\d. ]+')?", line)
    ] == []
