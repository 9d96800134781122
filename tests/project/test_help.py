import shlex
import subprocess
import sys

import pytest
import typer

from deglare.cli import build_app

HEAVY = {"numpy", "cv2", "torch", "onnxruntime", "paho", "harvesters"}


def commands(command=None, words=()):
    command = command or typer.main.get_command(build_app())
    yield words, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*words, name))


COMMANDS = dict(commands())


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_help_has_an_example_that_parses_and_loads_nothing_heavy(words):
    command = [sys.executable, "-X", "importtime", "-m", "deglare", *words, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Example: " in done.stdout
    assert not HEAVY & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    example = shlex.split(COMMANDS[words].help.rpartition("Example: ")[2].partition("deglare ")[2])
    name = max((each for each in COMMANDS if each == tuple(example[: len(each)])), key=len)
    assert name[: len(words)] == words
    COMMANDS[name].make_context("deglare", example[len(name) :])  # raises on an unknown or missing option
