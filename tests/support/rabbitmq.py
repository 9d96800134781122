"""A real RabbitMQ with its MQTT plug-in. It is private, and all its ports are on loopback."""

import os
import shutil
import signal
import subprocess

from tests.support import require
from tests.support.mosquitto import free_port, is_listening, wait_for

# Debian's wrapper in /usr/sbin would run the system's instance, so take the script behind it.
PROGRAM = os.environ.get("DEGLARE_TEST_RABBITMQ") or shutil.which(
    "rabbitmq-server", path="/usr/lib/rabbitmq/bin"
)


class RabbitMQ:
    def __init__(self, folder):
        require(PROGRAM and shutil.which("epmd"), "rabbitmq-server")
        self.port, self.folder = free_port(), folder
        self.url = f"mqtt://127.0.0.1:{self.port}"
        (folder / "plugins").write_text("[rabbitmq_mqtt].")
        (folder / "env.conf").touch()
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
        )
        self._env = os.environ | {
            "HOME": str(folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "env.conf"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none "
            "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        }

    def __enter__(self):
        with (self.folder / "output").open("w") as log:
            options = {"env": self._env, "cwd": self.folder, "stdout": log, "stderr": log}
            self._processes = [
                subprocess.Popen([program], start_new_session=True, **options)
                for program in ("epmd", PROGRAM)
            ]
        try:
            wait_for(self._listens, "RabbitMQ to listen", 300)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _listens(self):
        assert self._processes[-1].poll() is None, (self.folder / "output").read_text()
        return is_listening(self.port)

    def __exit__(self, *_):
        for process in reversed(self._processes):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
