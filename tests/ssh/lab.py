"""A real sshd on loopback, with keys of its own and an ssh configuration that names its hosts."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import suppress

import psutil

from tests.support import Torc, wait_until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")

_SERVER = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
PermitUserRC no
AllowStreamLocalForwarding no
AllowTcpForwarding local
PermitOpen 127.0.0.1:{port}
AcceptEnv LAB_*
SetEnv HOME={home} TORC_HOME={home}/state XDG_CONFIG_HOME={home}/config TMPDIR={folder}/tmp
"""
_CLIENT = """
Host down
    Port {closed_port}
Host b
    ProxyJump a
Host *
    HostName 127.0.0.1
    Port {port}
    User {user}
    IdentityFile {folder}/key
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile {folder}/known_hosts
    GlobalKnownHostsFile /dev/null
"""
_TORC = """#!/bin/sh
echo "Welcome to $LAB_HOST"
case $LAB_HOST in
bare) exec "$HOME/no-torc" ;;
old) echo torc 0.0.1; [ "$1" = --version ] ;;
away) exec unshare -rm sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$LAB_PROJECT" {torc} "$@" ;;
*) exec {torc} "$@" ;;
esac
"""


class Lab:
    """The hosts `a`, `b` (behind `a`), `away` (which does not see the project's folder), `old`,
    `bare` (without torc) and `down`. They share one home folder."""

    def __init__(self, folder, project):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir()
        (folder / "tmp").mkdir()
        self._closed = socket.socket()
        self._closed.bind(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        for key in ("host_key", "key"):
            subprocess.run(["ssh-keygen", "-qted25519", "-N", "", "-f", folder / key], check=True)
        known = f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}"
        values = {"folder": folder, "home": self.home, "port": port, "user": getpass.getuser()}
        names = "".join(
            f"Host {name}\n    SetEnv LAB_HOST={name} LAB_PROJECT={project}\n"
            for name in ("a", "b", "away", "old", "bare")
        )
        client = names + _CLIENT.format(**values, closed_port=self._closed.getsockname()[1])
        (folder / "known_hosts").write_text(known)
        (folder / "sshd_config").write_text(_SERVER.format(**values))
        (folder / "ssh_config").write_text(client)
        (folder / "torc").write_text(_TORC.format(torc=Torc.program))
        (folder / "torc").chmod(0o755)
        self.configure(torc_cmd=str(folder / "torc"))
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        command = [SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
        self._sshd = subprocess.Popen(command)
        log = folder / "sshd.log"
        wait_until(lambda: log.exists() and "Server listening" in log.read_text())

    def configure(self, **runner):
        runner["ssh"] = {"ssh_cmd": f"ssh -F {self.folder}/ssh_config"} | runner.get("ssh", {})
        (self.folder / "torc.yaml").write_text(json.dumps({"runner": runner}))

    def processes(self):
        """All that runs on the hosts, and every ssh that leads to them."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ssh = f"{self.folder}/ssh_config" in process.cmdline()
                if is_ssh or process.environ().get("HOME") == str(self.home):
                    found.append(process)
        return found

    def find(self, *words):
        return [each for each in self.processes() if set(words) <= set(_words_of(each))]

    def await_nothing_left(self):
        wait_until(lambda: not self.processes())

    def close(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        self._sshd.terminate()
        self._sshd.wait()
        self._closed.close()


def _words_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []
