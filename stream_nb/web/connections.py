"""HTTP connections with limits on time and header size. uvicorn's own connections have neither."""

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from stream_nb.web.problems import Problem

LONGEST_PAUSE_S = 10
LONGEST_TRANSFER_S = 60  # of a request, and again of its answer
MAX_HEADER_BYTES = 64 << 10


class TimedConnection(HttpToolsProtocol):
    """Time is counted in calls to `tick`, so requests need no timers, and a stalled server times no client out."""

    _paused_s = _taken_s = 0
    _header_bytes = 0  # since the last piece of a body, so that trailers count too
    _unsent_bytes = 0

    def data_received(self, data: bytes | memoryview) -> None:
        self._paused_s = 0
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > MAX_HEADER_BYTES:
            self._end(Problem("too_large", f"the headers exceed the limit of {MAX_HEADER_BYTES:,} bytes"))

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = self._taken_s = 0
        super().on_message_complete()

    def tick(self) -> None:
        """To be called every second."""
        if (unsent := self.transport.get_write_buffer_size()) != self._unsent_bytes:
            self._unsent_bytes, self._paused_s = unsent, 0
        # A subscriber's answer has no end, and its backlog has a limit of its own.
        if self._is_working() and (not unsent or self.cycle.chunked_encoding):
            self._paused_s = self._taken_s = 0
            return
        self._paused_s, self._taken_s = self._paused_s + 1, self._taken_s + 1
        if self._paused_s > LONGEST_PAUSE_S or self._taken_s > LONGEST_TRANSFER_S:
            limits = f"send it within {LONGEST_TRANSFER_S} s, with no pause of {LONGEST_PAUSE_S} s"
            self._end(Problem("too_slow", f"the request came too slowly: {limits}"))

    def _is_working(self) -> bool:
        """Whether a fully received request is still waiting for the end of its response."""
        cycle = self.cycle
        return bool(self.pipeline or (cycle and not cycle.more_body and not cycle.response_complete))

    def _end(self, problem: Problem) -> None:
        """Close the connection. Send `problem` only if a request has begun and no other response is due or sent."""
        answered = self.cycle and self.cycle.scope is self.scope and self.cycle.response_started
        if self.scope and not (answered or self._is_working() or self.transport.is_closing()):
            response = problem.response()
            headers = b"".join(b"%s: %s\r\n" % each for each in [*response.raw_headers, (b"connection", b"close")])
            self.transport.write(b"%s%s\r\n%s" % (STATUS_LINE[response.status_code], headers, response.body))
            self.transport.close()
        else:
            self.transport.abort()  # `close` would wait for the client to read
