"""The Ansible playbook, against a machine with real systemd. The tests share it, and run in this order."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.inference.toy_bundles import toy_file

pytestmark = pytest.mark.timeout(1800)

STATUS = """
import json, pathlib
from deglare.control.client import request
print(json.dumps(request(pathlib.Path("/run/deglare/control.sock"), "status")))
"""


@pytest.fixture(scope="module")
def roll_out(machine, tmp_path_factory):
    """Runs the playbook from a clone of the source. Both kiosks of the inventory are the one machine."""
    folder = tmp_path_factory.mktemp("desk")
    clone = shutil.copytree(
        machine.path("/src"), folder / "clone", ignore=shutil.ignore_patterns("__pycache__")
    )
    git = ["git", "-C", clone, "-c", "user.name=Test", "-c", "user.email=test@localhost"]
    for command in ("init -q", "add -A", "commit -qm Test"):
        subprocess.run([*git, *command.split()], check=True)
    # The machine has no network, so this stands in for ssh. Its last argument is the command.
    pid = machine.path("").parent.name
    ssh = folder / "ssh"
    ssh.write_text(
        f"#!/bin/bash\nexec nsenter --all --target={pid} env -i LANG=C.UTF-8 HOME=/root PIP_COMPILE=0 "
        'PATH=/usr/local/bin:/usr/sbin:/usr/bin sh -c "${!#}"\n'
    )
    ssh.chmod(0o755)

    def roll_out(hosts=("first", "second"), **variables):
        variables |= {
            "ansible_user": "root",
            "ansible_ssh_executable": str(ssh),
            "ansible_ssh_transfer_method": "piped",
            "ansible_pipelining": True,
            "ansible_python_interpreter": "/usr/bin/python3",
            "deglare_install_options": ["--wheels", "/wheels"],
            "deglare_allowed_faults": ["no_producer"],
        }
        inventory = folder / "inventory.json"
        inventory.write_text(json.dumps({"kiosks": {"hosts": dict.fromkeys(hosts), "vars": variables}}))
        program = Path(sys.executable).with_name("ansible-playbook")
        return subprocess.run(
            [program, "-i", inventory, clone / "firmware_config/ansible/rollout.yml"],
            env=os.environ | {"ANSIBLE_HOME": str(folder), "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return roll_out


def status(machine):
    return json.loads(machine.output(f"/opt/deglare/current/bin/python -c '{STATUS}'"))


def test_it_installs_and_configures_and_a_second_pass_changes_nothing(machine, roll_out, tmp_path):
    done = roll_out(
        deglare_settings={"capture": {"still_s": 0.4}}, deglare_model=str(toy_file(tmp_path, "good"))
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert status(machine)["model"].startswith("good@")
    assert "\nstill_s = 0.4\n" in machine.path("/etc/deglare/deglare.toml").read_text()
    assert "ok: [second]" in done.stdout and "changed: [second" not in done.stdout


def test_a_broken_model_stops_the_rollout_and_the_old_one_runs_on(machine, roll_out, tmp_path):
    config, run = (
        machine.path("/etc/deglare/deglare.toml").read_text(),
        machine.property("deglare", "InvocationID"),
    )
    broken = toy_file(tmp_path, "broken", wrong=("fp32", "fp16", "cpu"))
    done = roll_out(deglare_settings={"capture": {"still_s": 0.9}}, deglare_model=str(broken))
    assert done.returncode and "self-test" in done.stdout and "[second]" not in done.stdout
    assert status(machine)["model"].startswith("good@")
    assert machine.path("/etc/deglare/deglare.toml").read_text() == config
    assert machine.property("deglare", "InvocationID") == run


def test_a_kiosk_that_does_not_come_back_healthy_is_rolled_back(machine, roll_out, tmp_path):
    settings = {"mqtt": {"broker": "mqtt://127.0.0.1:9"}}
    done = roll_out(
        deglare_settings=settings, deglare_model=str(toy_file(tmp_path, "next")), deglare_wait_s=6
    )
    assert done.returncode and "no_broker" in done.stdout and "[second]" not in done.stdout
    machine.output("/opt/deglare/current/bin/python /var/lib/deglare-rollout/health.py no_producer")
    assert status(machine)["model"].startswith("good@")
