"""Two machines of a test's own: network and mount namespaces, joined by one cable.

`site` has the broker and sees the workflow's folder. `far` has an empty disk at that path. The
test's own process reaches the broker through a Unix socket, and is on neither network.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support import Torc, wait_until
from torc.server.programs import find_program

SITE_ADDRESS, FAR_ADDRESS = "192.0.2.1", "192.0.2.2"


def are_possible():
    has_programs = all(map(shutil.which, ("unshare", "nsenter", "ip", "tc")))
    return has_programs and subprocess.run(["unshare", "-nm", "true"]).returncode == 0


class Machine:
    def __init__(self):
        self._holder = subprocess.Popen(
            ["unshare", "-nm", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._holder.stdout.readline()
        self.pid = self._holder.pid
        self.entering = ["nsenter", f"--target={self.pid}", "--net", "--mount"]
        self.commands = Torc(None)
        self.commands.program = "nsenter"

    def __call__(self, line):
        subprocess.run([*self.entering, "sh", "-ec", line], check=True)

    def start(self, folder, *words, **env):
        """Start `torc` here."""
        inside = [*self.entering[1:], "env", "-C", folder, Torc.program]
        return self.commands.start(*inside, *words, env=env)

    def path(self, path):
        """Where the test finds what this machine has at a path."""
        return Path(f"/proc/{self.pid}/root{path}")

    def close(self):
        self.commands.close()
        self._holder.communicate()


class Machines:
    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="torc-machines-"))
        self.site, self.far = Machine(), Machine()
        self.site(f"ip link add cable type veth peer name cable netns {self.far.pid}")
        for machine, address in ((self.site, SITE_ADDRESS), (self.far, FAR_ADDRESS)):
            machine(f"ip address add {address}/30 dev cable; ip link set cable up")
        socket = self.folder / "socket"
        self.url, self.far_url = f"unix://{socket}", f"redis://{SITE_ADDRESS}:6379"
        options = ["--bind", SITE_ADDRESS, "--protected-mode", "no", "--unixsocket", socket]
        options += ["--dir", self.folder, "--appendonly", "yes", "--save", ""]
        self._redis = subprocess.Popen(
            [*self.site.entering, find_program(""), *options], stdout=subprocess.DEVNULL
        )
        wait_until(socket.exists)
        return self

    def throttle(self, rate):
        for machine in (self.site, self.far):
            machine(f"tc qdisc replace dev cable root tbf rate {rate} burst 256k latency 50ms")

    def __exit__(self, *error):
        with self._redis:
            self._redis.kill()
        self.far.close()
        self.site.close()
        shutil.rmtree(self.folder)
