"""Turns the signals that ask a process to end into a call."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# SIGUSR2 is how LSF announces the run limit, and SIGBREAK how Windows stops a service.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR2", "SIGBREAK")


def numbers_of(*names: str) -> list[int]:
    """Return the numbers of those of the named signals that this platform has."""
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


@contextmanager
def stop_signals(on_signal: Callable[[int], None]) -> Iterator[None]:
    """Call `on_signal` for each signal that asks the process to end.

    It does nothing off the main thread. A SIGHUP that `nohup` ignores stays ignored.
    """
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in numbers_of(*_NAMES):
            if not (number in numbers_of("SIGHUP") and signal.getsignal(number) == signal.SIG_IGN):
                previous[number] = signal.signal(number, lambda number, _: on_signal(number))
        # With an ignored SIGCHLD, which is inherited, the kernel throws exit codes away.
        for number in numbers_of("SIGCHLD"):
            if signal.getsignal(number) == signal.SIG_IGN:
                previous[number] = signal.signal(number, signal.SIG_DFL)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
