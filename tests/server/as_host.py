"""`as_host.py NAME ARGS...` runs torc as if on another host that shares TORC_HOME.

Like a filesystem that is mounted with local locks, the hosts share files, but no lock or socket.
"""

import socket
import sys

from torc.cli.main import main
from torc.server.folder import ServerFolder

host = sys.argv[1]
shared_init = ServerFolder.__init__


def init(folder, home):
    shared_init(folder, home)
    folder.change_lock = folder.path / f"{host}.change"
    folder.life_lock = folder.path / f"{host}.life"
    folder.socket = folder.socket.with_suffix(f".{host}")


socket.gethostname = lambda: host
ServerFolder.__init__ = init
sys.exit(main(sys.argv[2:]))
