"""`deglare watch` as a process that keeps running, and that a test can kill."""

import subprocess
import sys


class Watch:
    def __init__(self, url, folder, *arguments):
        self.folder, self._log = folder, folder.with_suffix(".log")
        self._command = [
            sys.executable,
            "-m",
            "deglare",
            "watch",
            "--broker",
            url,
            "-o",
            folder,
            *map(str, arguments),
        ]

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        self._starts = self.log.count("Waiting for") if self._log.exists() else 0
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def is_ready(self):
        assert self.process.poll() is None, self.log
        return self.log.count("Waiting for") > self._starts

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        print(*[line for line in self.log.splitlines() if "  capture " not in line][-10:], sep="\n")
