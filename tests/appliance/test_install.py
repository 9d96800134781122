"""One machine's life under real systemd: install, run, hang, upgrade, uninstall.

The tests share the machine, and run in this order.
"""

import json
import re
import shutil
import subprocess

import pytest
from PIL import Image

from tests.appliance.image import SOURCE
from tests.support import require
from tests.support.downloads import PROJECT, RELEASED
from tests.support.mosquitto import wait_for
from tests.support.virtual_camera import VirtualCamera

pytestmark = pytest.mark.timeout(1800)  # the first test may have to build the system

INSTALL = "/src/install.sh --wheels /wheels"
QUICKLY = "PIP_COMPILE=0"  # byte-compiling every package takes half of an install's time
CONFIG = "/etc/deglare/deglare.toml"
CALIBRATE = """
from pathlib import Path
from deglare.calibration import Calibration
from deglare.control.client import request
calibration = Calibration(shape=(256, 320), black_level=0.004, defects=[(3, 5)], dpi=300)
request(Path("/run/deglare/control.sock"), "calibrate", calibration=calibration.model_dump(mode="json"))
"""
ACCOUNTS = ("kiosk", "frame-reader", "capture-reader", "operator")


@pytest.fixture(scope="module")
def installed(machine):
    """What install.sh printed."""
    return machine.output(f"umask 077; {INSTALL}")


@pytest.fixture(scope="module")
def unplugged(machine, tmp_path_factory):
    camera = VirtualCamera(tmp_path_factory.mktemp("camera"), shape=(256, 320))
    shutil.copytree(camera.folder, machine.path("/srv/camera"))
    return camera


@pytest.fixture(scope="module")
def camera(machine, installed, unplugged):
    plug_in(machine, unplugged)


def plug_in(machine, camera):
    # On a busy machine an upgrade outlasts the five minutes for which a capture is held by default.
    config = machine.path(CONFIG).read_text().replace("\n[outbox]\n", "\n[outbox]\nexpiry_s = 3600\n")
    for table in camera.toml(fps=5).replace(str(camera.folder), "/srv/camera").split("\n\n"):
        config = config.replace(f"\n{table.splitlines()[0]}\n", f"\n{table}\n")
    machine.path(CONFIG).write_text(config)
    machine.output("chmod -R a+rX /srv/camera; systemctl restart deglare")


def mosquitto(machine, program, account, arguments):
    login = f"-u {account} -P $(cat /etc/deglare/secrets/{account}.password)"
    return machine.run(f"mosquitto_{program} -V 5 {login} {arguments}").stdout


def status(machine):
    return json.loads(mosquitto(machine, "sub", "operator", "-t deglare/+/status -C 1 -W 60"))


def watch(machine, account, arguments):
    config = f"/etc/deglare/accounts/{account}.toml"
    output = machine.output(f"deglare watch --config {config} --json --timeout 120 {arguments} 2>/dev/null")
    return [json.loads(line) for line in output.splitlines()]


def listeners(machine):
    """Each listening TCP socket's address and port, in the kernel's hexadecimal."""
    rows = map(str.split, machine.output("cat /proc/net/tcp*").splitlines())
    return sorted(row[1] for row in rows if row[3] == "0A")


def release(machine):
    return machine.output("readlink /opt/deglare/current")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--brokr x", "unknown option"),
        ("--wheels", "needs a value"),
        ("--wheels=/nowhere", "not a folder"),
        ("--broker mqtts://kiosk:secret@localhost", "no name or password"),
        ("--verify /nowhere", "not a program"),
        ("--username kiosk", "need --broker"),
        ("--python /bin/false", "not Python 3.10 to 3.14"),
    ],
)
def test_a_mistake_is_named_before_anything_changes(machine, arguments, complaint):
    before = machine.output("ls /etc /opt")
    done = machine.run(f"/src/install.sh {arguments}")
    assert done.returncode == 1 and complaint in done.stdout and "secret" not in done.stdout
    assert machine.output("ls /etc /opt") == before


@pytest.mark.parametrize("release", ["R35 (release), REVISION: 6.0", "R36 (release), REVISION: 3.0"])
def test_jetpack_5_and_6_0_are_refused_before_anything_changes(machine, release):
    before = machine.output("ls /etc /opt")
    machine.path("/etc/nv_tegra_release").write_text(f"# {release}, GCID: 36191598, BOARD: generic\n")
    done = machine.run(INSTALL)
    machine.path("/etc/nv_tegra_release").unlink()
    assert done.returncode == 1 and "(JetPack 6.1) or later" in done.stdout
    assert f"has Jetson Linux {release[:3]}.{release[-3]}," in done.stdout
    assert machine.output("ls /etc /opt") == before


def test_it_ends_with_the_service_running_and_waiting_for_a_camera(machine, installed):
    assert "deglare watch" in installed and "Spinnaker" in installed
    wait_for(
        lambda: status(machine)["state"] == "waiting" and status(machine)["faults"], "the camera's fault"
    )
    assert machine.property("deglare", "NRestarts") == "0"
    assert machine.output("systemctl is-enabled deglare deglare-broker").split() == ["enabled"] * 2
    assert machine.run("systemctl is-enabled mosquitto").stdout == "disabled\n"
    assert listeners(machine) == [f"0100007F:{1883:04X}"]
    assert "CODE_FILE=" in machine.output("journalctl -t deglare -o export")  # not just standard error


@pytest.mark.parametrize("unit", ["deglare.service", "deglare-broker.service"])
def test_the_units_are_sound_and_hardened(machine, installed, unit):
    assert machine.output(f"systemd-analyze verify --man=no --recursive-errors=no {unit}") == ""
    score = float(
        re.search(r"level for \S+: ([\d.]+)", machine.output(f"systemd-analyze security {unit}"))[1]
    )
    print(f"{unit}: exposure {score}")
    assert score <= 3.0
    limits = machine.output(f"cat /proc/{machine.property(unit, 'MainPID')}/limits")
    assert re.search(r"core file size\s+0\s+0", limits)


def test_frames_from_the_camera_reach_their_reader(machine, camera):
    frames = watch(machine, "frame-reader", "--frames --count 3 -o /root/frames")
    with Image.open(machine.path(frames[-1]["file"])) as frame:
        assert frame.size == (160, 128) and frame.getextrema()[0] > 50


def test_the_doctors_report_tries_the_model_in_the_units_sandbox(machine, camera):
    def findings():
        machine.run("deglare doctor --report /root/report.json")
        report = json.loads(machine.path("/root/report.json").read_text())
        return {each["name"]: f"{each['outcome']}: {each['detail']}" for each in report["findings"]}

    wait_for(lambda: status(machine)["state"] == "running", "the camera")
    found = findings()
    assert found["sandbox"].startswith("ok") and found["broker"].startswith("ok"), found
    secrets = machine.output("cat /etc/deglare/secrets/*").split()
    assert not any(secret in machine.path("/root/report.json").read_text() for secret in secrets)

    drop_in = machine.path("/run/systemd/system/deglare.service.d/blind.conf")
    drop_in.parent.mkdir()
    models = machine.output("echo /opt/deglare/releases/*/lib/*/site-packages/deglare/models")
    drop_in.write_text(f"[Service]\nInaccessiblePaths={models}\n")
    machine.output("systemctl daemon-reload")
    found = findings()
    shutil.rmtree(drop_in.parent)
    machine.output("systemctl daemon-reload")
    assert found["sandbox"].startswith("failed") and "mosaic.deglare" in found["sandbox"]


def test_each_account_may_do_only_its_own_work(machine, camera):
    assert "not authori" in machine.run("mosquitto_sub -t '#' -W 60").stdout.lower()
    allowed = {
        "kiosk": {"status", "capture/result"},
        "frame-reader": set(),
        "capture-reader": {"command/delivery"},
        "operator": {"command", "command/delivery"},
    }
    for account in ACCOUNTS:
        for name in ("status", "capture/result", "command", "command/delivery"):
            refusal = mosquitto(machine, "pub", account, f"-q 1 -t deglare/other/{name} -n")
            assert ("Not authorized" in refusal) != (name in allowed[account]), (account, name)

    names = ("frame", "frame/raw", "capture/image", "status")  # retained, so that nothing need be timed
    readable = {"kiosk": [], "frame-reader": [0, 3], "capture-reader": [2, 3], "operator": [0, 1, 2, 3]}
    for name in names:
        mosquitto(machine, "pub", "kiosk", f"-q 1 -r -t deglare/other/{name} -m secret")
    for account, which in readable.items():
        heard = mosquitto(machine, "sub", account, "-t 'deglare/other/#' -F %t -W 2")
        assert set(re.findall(r"deglare/other/(\S+)", heard)) == {names[index] for index in which}, account
    for name in names:
        mosquitto(machine, "pub", "kiosk", f"-q 1 -r -t deglare/other/{name} -n")


def test_an_account_can_be_added_as_the_manual_says(machine, installed):
    machine.output("""
        runuser -u deglare-broker -- mosquitto_passwd -b /etc/deglare/broker/passwords guest welcome
        printf 'user guest\\ntopic read deglare/+/availability\\n' >> /etc/deglare/broker/acl
        systemctl reload deglare-broker
    """)
    wait_for(lambda: machine.run("mosquitto_sub -u guest -P welcome -t '#' -C 1 -W 5").stdout == "online\n")


def test_passwords_differ_and_stay_secret(machine, installed):
    passwords = {machine.output(f"cat /etc/deglare/secrets/{account}.password") for account in ACCOUNTS}
    assert len(passwords) == 4
    public = installed + machine.output("journalctl -o export; cat /proc/[0-9]*/cmdline || true")
    public += machine.run("runuser -u nobody -- grep -r '' /etc/deglare").stdout
    public += machine.path("/etc/deglare/broker/passwords").read_text()
    assert not any(password in public for password in passwords)
    assert machine.run("runuser -u deglare -- cat /etc/deglare/secrets/operator.password").returncode


def test_a_hung_daemon_is_restarted_and_keeps_its_captures(machine, camera):
    (taken,) = watch(machine, "operator", "--capture")
    drop_in = machine.path("/run/systemd/system/deglare.service.d")
    drop_in.mkdir()
    (drop_in / "quick.conf").write_text("[Service]\nWatchdogSec=8\nTimeoutAbortSec=1\n")
    machine.output("systemctl daemon-reload; systemctl restart deglare")
    hung = machine.property("deglare", "MainPID")
    machine.output(f"kill -STOP {hung}")
    wait_for(lambda: machine.property("deglare", "MainPID") not in (hung, "0"), "a restart")
    assert "Watchdog timeout" in machine.output("journalctl -u deglare")
    (drop_in / "quick.conf").unlink()
    machine.output("systemctl daemon-reload; systemctl restart deglare")

    saved = watch(machine, "capture-reader", "--count 1 -o /root/inbox")
    while saved[-1]["id"] != taken["id"]:  # the camera may have captured by itself too
        saved = watch(machine, "capture-reader", "--count 1 -o /root/inbox")
    wait_for(lambda: taken["sequence"] not in status(machine)["held"], "the acknowledgement")


def test_a_failed_upgrade_leaves_the_old_version_running(machine, camera):
    old, run = release(machine), machine.property("deglare", "InvocationID")
    assert machine.run("mkdir /empty; /src/install.sh --wheels /empty").returncode == 1
    assert machine.property("deglare", "InvocationID") == run

    machine.output("cp -r /src /broken; echo 'raise SystemExit(1)' > /broken/device/deglare/daemon/start.py")
    machine.output("echo '# broken' >> /broken/firmware_config/deglare.service")
    failed = machine.run(f"{QUICKLY} /broken/install.sh --wheels /wheels")
    assert failed.returncode == 1 and "does not stay up" in failed.stdout
    assert release(machine) == old == machine.output("echo /opt/deglare/releases/*")
    assert "broken" not in machine.output("systemctl cat deglare")
    assert watch(machine, "frame-reader", "--frames --count 1")


def test_an_upgrade_keeps_what_the_kiosk_has(machine, camera):
    machine.output("mkdir -p /var/lib/deglare/models; echo kept > /var/lib/deglare/models/note")
    files = "find /etc/deglare /var/lib/deglare/models -type f -exec sha256sum {} + | sort"
    before = machine.output(files)
    (taken,) = watch(machine, "operator", "--capture")
    machine.output("""sed -i 's/^version = .*/version = "99.0"/' /src/pyproject.toml""")
    assert "Deglare 99.0 is running" in machine.output(f"{QUICKLY} {INSTALL} --verify /bin/true")
    wait_for(lambda: status(machine)["version"] == "99.0", "the new version's status")
    assert taken["sequence"] in status(machine)["held"]
    assert machine.output(files) == before
    assert release(machine) == machine.output("echo /opt/deglare/releases/*")
    assert watch(machine, "frame-reader", "--frames --count 1")


def test_uninstalling_keeps_the_settings_and_purging_leaves_nothing(machine, installed):
    machine.output("/src/install.sh --uninstall")
    assert listeners(machine) == [] and "deglare" not in machine.output("systemctl list-units --all")
    left = "find /etc /opt /usr/local /var/lib /run -name '*deglare*' ! -name '*.lock' -prune | sort"
    assert machine.output(f"rm -rf /run/systemd/system/*; {left}").split() == [
        "/etc/deglare",
        "/var/lib/deglare",
    ]
    machine.output("/src/install.sh --purge")
    assert machine.output(left) == "" and "deglare" not in machine.output("getent passwd; getent group")


def test_an_installation_of_the_first_release_upgrades_whole(machine, unplugged):
    source = subprocess.run(["git", "archive", RELEASED, *SOURCE], cwd=PROJECT, capture_output=True)
    require(source.returncode == 0, "the project's history")
    machine.path("/root/released.tar").write_bytes(source.stdout)
    machine.output("/src/install.sh --purge; mkdir /released; tar -xf /root/released.tar -C /released")
    machine.output(f"{QUICKLY} /released/install.sh --wheels /wheels")
    plug_in(machine, unplugged)
    wait_for(lambda: status(machine)["state"] == "running", "the camera")
    machine.output(f"""
        /opt/deglare/current/bin/python -c '{CALIBRATE}'
        deglare model install /released/device/deglare/models/mosaic.deglare
        systemctl restart deglare
    """)
    wait_for(lambda: status(machine)["state"] == "running", "the camera")
    (taken,) = watch(machine, "operator", "--capture")
    kept = "find /etc/deglare /var/lib/deglare/{models,calibration.json} -type f ! -name acl"
    files = f"{kept} -exec sha256sum {{}} + | sort"
    before, model = machine.output(files), status(machine)["model"]
    acl = machine.path("/etc/deglare/broker/acl").read_text()

    machine.output(f"{QUICKLY} {INSTALL}")
    now = wait_for(lambda: (now := status(machine))["state"] == "running" and "platen" in now and now)
    assert (now["model"], now["faults"], machine.output(files)) == (model, [], before)
    assert taken["sequence"] in now["held"] and now["sequence"] >= taken["sequence"]
    assert machine.path("/etc/deglare/broker/acl").read_text().startswith(acl)
    doctor = machine.run("deglare doctor").stdout
    assert re.search("^ok +calibration", doctor, re.M) and re.search("^ok +broker", doctor, re.M), doctor
    saved = watch(machine, "capture-reader", f"--count {len(now['held'])} -o /root/upgraded")
    assert taken["id"] in [each["id"] for each in saved]
    wait_for(lambda: taken["sequence"] not in status(machine)["held"], "the acknowledgement")


def test_a_broker_that_was_there_is_left_alone(machine, installed):
    machine.output("/src/install.sh --purge; systemctl enable --now mosquitto")
    theirs = "systemctl show -p InvocationID mosquitto; find /etc/mosquitto -type f -exec sha256sum {} +"
    before = machine.output(theirs)
    assert "mqtt://127.0.0.1:1884" in machine.output(f"{QUICKLY} {INSTALL}")
    assert "Waiting for" in machine.output("deglare watch --timeout 0")  # it finds the port by itself
    machine.output("/src/install.sh --purge")
    assert machine.output(theirs) == before

    machine.output("echo secret > /root/password")
    machine.output(
        f"{QUICKLY} {INSTALL} --broker mqtt://localhost --username k --password-file /root/password"
    )
    assert machine.output("mosquitto_sub -t deglare/+/availability -C 1 -W 60") == "online"
    assert machine.run("systemctl cat deglare-broker").returncode and machine.output(theirs) == before
