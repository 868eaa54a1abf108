"""A loopback relay between this process's kafka-python clients and a test's broker, for outages of their own."""

import socket
from collections import Counter
from contextlib import suppress
from threading import Condition, Thread

PRODUCE, FETCH, METADATA, OFFSET_FETCH, JOIN_GROUP, API_VERSIONS, END_TXN = 0, 1, 3, 9, 11, 18, 26


class Relay:
    """Passes requests on one at a time, so that it can count, hold or cut them by their API key."""

    def __init__(self, bootstrap):
        self.seen, self.refused, self.largest = Counter(), 0, 0
        self._resolve = socket.getaddrinfo
        host, port = bootstrap.rsplit(":", 1)
        self._broker = self._resolve(host, int(port), socket.AF_INET)[0][4]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._changed, self._held, self._unanswered = Condition(), set(), set()
        self._sockets, self._down = set(), False
        Thread(target=self._accept, daemon=True).start()

    def getaddrinfo(self, host, port, *options, **more):
        """To stand in for the socket module's: clients go to the address that the broker advertises."""
        address = self._listener.getsockname() if port == self._broker[1] else (host, port)
        return self._resolve(*address, *options, **more)

    def hold(self, api):
        self._held.add(api)

    def lose_one_answer(self, api):
        """The broker acts on the next such request, but the connection breaks in place of its answer."""
        self._unanswered.add(api)

    def cut(self):
        """Break every connection, drop what is held, and refuse new connections."""
        with self._changed:
            self._down = True
            _break(*self._sockets)
            self._changed.notify_all()

    def mend(self):
        with self._changed:
            self._down = False
            self._held.clear()
            self._changed.notify_all()

    def close(self):
        self.cut()
        _break(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with client, socket.socket() as broker, suppress(OSError):
            with self._changed:
                if self._down:
                    self.refused += 1
                    return
                self._sockets.add(client)
            try:
                broker.connect(self._broker)
                with client.makefile("rb") as requests, broker.makefile("rb") as answers:
                    while True:
                        api = self._admit(request := _frame(requests))
                        broker.sendall(request)
                        answer = _frame(answers)
                        if api in self._unanswered:
                            self._unanswered.remove(api)
                            return
                        client.sendall(answer)
            finally:
                with self._changed:
                    self._sockets.remove(client)

    def _admit(self, request):
        api = int.from_bytes(request[4:6])
        with self._changed:
            self.seen[api] += 1
            self.largest = max(self.largest, len(request))
            self._changed.wait_for(lambda: self._down or api not in self._held)
            if self._down:
                raise ConnectionError
        return api


def _frame(stream):
    size = stream.read(4)
    body = stream.read(int.from_bytes(size))
    if not body or len(body) < int.from_bytes(size):
        raise ConnectionError
    return size + body


def _break(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
