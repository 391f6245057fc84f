"""A TCP proxy on loopback, between a test's clients and its Redis, that fails on request."""

import socket
import threading
import time
from contextlib import suppress

from torc.store.connection.scripts import script


def calls(request, name):
    """Whether a request runs torc's script of that name."""
    source, sha = script(name)
    return any(_bytes(form) in request for form in (sha, source))


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode()


class Proxy:
    def __init__(self, port, round_trip=0):
        self.round_trip = round_trip
        """The seconds that it adds to each call, half of them each way."""
        self.dropped = 0
        """How many replies were lost."""
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._links = set()
        self._flowing = threading.Event()
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.heal()
        _in_thread(self._accept)

    def heal(self):
        self._is_cut = False
        self._loses = lambda request: False
        self._flowing.set()

    def cut(self):
        """Close every connection, and each new one."""
        self._is_cut = True
        for link in list(self._links):
            link.close()

    def stall(self):
        """Hold all traffic. It arrives after `heal`, even if its sender has given up."""
        self._flowing.clear()

    def deafen(self):
        """Discard, for good, what is sent to those who are subscribed now. Returns their number."""
        subscribers = self.subscribers()
        for link in subscribers:
            link.is_deaf = True
        return len(subscribers)

    def subscribers(self):
        return [link for link in list(self._links) if link.has_subscribed and not link.is_deaf]

    def drop_replies(self, loses):
        """Ask `loses(request)` about each script that Redis has run, before its reply goes on.

        If it says so, the connection is closed instead. The client waits while it decides, so
        this is also the place to do harm at an exact step.
        """
        self._loses = loses

    def at_reply(self, name, harm, *, skip=0):
        """Call `harm` once, when that script has run. The reply is lost if it returns True."""
        countdown = iter([*[None] * skip, harm])

        def loses(request):
            due = calls(request, name) and next(countdown, None)
            return bool(due) and due() is True

        self.drop_replies(loses)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                _in_thread(self._serve, client)

    def _serve(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._port)) as redis,
        ):
            link = _Link(client, redis)
            self._links.add(link)
            if not self._is_cut:
                replies = _in_thread(self._carry_replies, link)
                self._carry_requests(link)
                replies.join()
            self._links.discard(link)

    def _carry_requests(self, link):
        with suppress(OSError):
            while data := link.client.recv(1 << 16):
                self._flowing.wait()
                if not link.request:
                    time.sleep(self.round_trip / 2)
                link.request += data
                link.redis.sendall(data)
        link.close()

    def _carry_replies(self, link):
        with suppress(OSError):
            while data := link.redis.recv(1 << 16):
                self._flowing.wait()
                request, link.request = link.request, bytearray()
                link.has_subscribed |= b"\r\nSUBSCRIBE\r\n" in request
                has_run = b"\r\nEVAL" in request[:20] and not data.startswith(b"-NOSCRIPT")
                if has_run and self._loses(bytes(request)):
                    self.dropped += 1
                    break
                if request or link.has_subscribed:
                    time.sleep(self.round_trip / 2)
                if not link.is_deaf:
                    link.client.sendall(data)
        link.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        self._flowing.set()


class _Link:
    def __init__(self, client, redis):
        self.client, self.redis = client, redis
        self.request = bytearray()
        self.has_subscribed = self.is_deaf = False
        for end in (client, redis):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        for end in (self.client, self.redis):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _in_thread(function, *args):
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread
