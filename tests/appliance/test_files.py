"""What can be checked of the installer and the unit without root."""

import re
import shutil
import subprocess

from tests.support import require
from tests.support.downloads import PROJECT


def test_the_scripts_pass_shellcheck():
    require(shutil.which("shellcheck"), "shellcheck")
    subprocess.run(["shellcheck", "install.sh", "tests/appliance/boot.sh"], cwd=PROJECT, check=True)


def test_the_unit_has_nothing_that_breaks_cuda_or_the_camera():
    """No machine without a GPU would notice these."""
    unit = (PROJECT / "firmware_config/deglare.service").read_text()
    keys = set(re.findall(r"^(\w+)=", unit, re.MULTILINE))
    devices = {"PrivateDevices", "DevicePolicy", "DeviceAllow", "ProtectClock", "DynamicUser"}
    assert not keys & {*devices, "ProcSubset", "MemoryDenyWriteExecute"}
    assert re.findall(r"^SystemCallFilter=(.*)", unit, re.MULTILINE) == ["@system-service"]
    assert re.search(r"^StartLimitIntervalSec=0$", unit.partition("[Service]")[0], re.MULTILINE)
