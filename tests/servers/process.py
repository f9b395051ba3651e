"""What the servers share: finding a program, a free port, starting, stopping and waiting."""

import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache"


def program(name):
    folders = os.pathsep.join([str(CACHE / "tools/bin"), os.environ["PATH"]])
    if path := shutil.which(name, path=folders):
        return path
    raise RuntimeError(f"{name} is not installed; `make tools` installs it")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what="", seconds=120):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what or condition}")
        time.sleep(0.05)
    return value


class Process:
    """A child with its output in a file. It can be started again after it has ended."""

    def __init__(self, command, log, environment=None):
        self.command, self.log, self.environment = command, log, environment
        self.child = None

    def start(self):
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.environment
            )
        return self

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_until(self, condition, what=""):
        """Like `wait_for`, but gives up as soon as the process ends."""

        def check():
            running, value = self.running, condition()
            if not value and not running:
                raise RuntimeError(f"{self.command[0]} ended:\n{self.output()[-4000:]}")
            return value

        return wait_for(check, what)

    def stop(self):
        """Send SIGTERM and return the exit status."""
        self.child.terminate()
        return self.child.wait(120)

    def kill(self):
        if self.child:
            self.child.kill()
            self.child.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
