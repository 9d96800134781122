"""A throw-away computer: real systemd as PID 1 of private namespaces, with no network but loopback."""

import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

import psutil

from tests.support.mosquitto import wait_for

BOOT = Path(__file__).with_name("boot.sh")
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}


def cgroup_tree():
    """Where version 2 of the control groups is mounted, if it is."""
    mounts = psutil.disk_partitions(all=True)
    return next((Path(mount.mountpoint) for mount in mounts if mount.fstype == "cgroup2"), None)


class Machine:
    def __init__(self, pid):
        self._pid = pid

    def path(self, name):
        """One of the machine's files. Absolute links would lead out of the machine: do not follow any."""
        return Path(f"/proc/{self._pid}/root{name}")

    def run(self, script):
        """Run shell commands as the machine's root. The result's `stdout` has the errors too."""
        return subprocess.run(
            ["nsenter", "--all", f"--target={self._pid}", "bash", "-euo", "pipefail", "-c", script],
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def output(self, script):
        done = self.run(script)
        assert done.returncode == 0, f"{done.stdout}\n{self.run('journalctl -n 60').stdout}"
        return done.stdout.strip()

    def property(self, unit, name):
        return self.output(f"systemctl show --value --property={name} {unit}")


def _systemd_under(unshare):
    assert unshare.poll() is None, "the machine did not boot"
    return next(
        (child for child in psutil.Process(unshare.pid).children() if child.name() == "systemd"), None
    )


def _remove(cgroup):
    wait_for(
        lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "the machine's processes to end"
    )
    for events in sorted(cgroup.rglob("cgroup.events"), key=lambda path: len(path.parts), reverse=True):
        events.parent.rmdir()


@contextmanager
def boot(root, scratch):
    """Boot a copy of `root` that lives in RAM, mounted on the empty folder `scratch`."""
    cgroup = Path(mkdtemp(prefix="deglare-test-", dir=cgroup_tree()))
    cgroup.chmod(0o755)
    namespaces = "--pid --mount --net --uts --ipc --cgroup"
    enter = f'echo $$ > "$0/cgroup.procs" && exec unshare {namespaces} --kill-child bash "$@"'
    unshare = subprocess.Popen(["sh", "-c", enter, cgroup, BOOT, root, scratch], stdin=subprocess.DEVNULL)
    try:
        machine = Machine(wait_for(lambda: _systemd_under(unshare), "systemd").pid)
        wait_for(lambda: machine.run("systemctl is-active basic.target").returncode == 0, "the boot")
        yield machine
    finally:
        unshare.kill()
        unshare.wait()
        _remove(cgroup)
