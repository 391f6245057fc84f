"""Lets a command clean up when it is asked to end."""

import signal


def interrupt_on_signals() -> None:
    """Treat SIGTERM and SIGHUP as Ctrl-C, unless they are ignored as under `nohup`."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
